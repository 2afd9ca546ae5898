import { randomBytes } from 'node:crypto';
import type { RequestCounts, UsageMinute } from '../../contract/usage.js';
import type { Engine } from '../../engine/engine.js';
import type { Timing } from '../../engine/options.js';
import { Alarm } from '../../runtime/clock.js';
import { writeUsage } from '../../store/fleet/usage.js';
import type { Context } from '../context.js';
import { fcmQuotaOf } from './fcm-quota.js';

const minuteMs = 60_000;
/** It divides a minute, so that a reading falls on each minute's end. A process that is killed loses this much. */
const readEveryMs = 5000;
/** The simulator lengthens the engine's timers to play days quickly, and the writes keep in step with them. */
const renewalsPerWrite = 8;
/** Counts that could not be written are given up after this long, well before retention adds up their minute. */
const maxUnwrittenMs = 6 * 60 * minuteMs;
const countNames = ['requests', 'clientErrors', 'throttled'] as const;

/**
 * Keeps this process's part of the usage history. Every few seconds it reads the engine's totals, and adds what is new
 * to the minute in which it was answered. The engine does nothing for it, so it costs nothing for each request.
 */
export class UsageRecorder {
  /** Names this process's rows. */
  readonly #writer = randomBytes(9).toString('base64url');
  #counted: RequestCounts = { requests: 0, clientErrors: 0, throttled: 0 };
  /** The minute that the next reading belongs to. Its counts are replaced, never changed, so a write can hold them. */
  #minute: UsageMinute;
  readonly #unwritten = new Map<number, UsageMinute>();
  #writes = Promise.resolve();
  #isWriting = false;
  #wroteAtMs = 0;
  readonly #context: Context;
  readonly #engine: Engine;
  readonly #timing: Timing;
  readonly #alarm: Alarm;

  constructor(context: Context, engine: Engine, timing: Timing) {
    this.#context = context;
    this.#engine = engine;
    this.#timing = timing;
    this.#minute = emptyMinute(context.scope.db.now());
    this.#alarm = new Alarm(context.clock, () => this.#tick());
    this.#setAlarm();
  }

  /** Writes all that has been counted, for a process that may be about to end. It never throws. */
  flush(): Promise<void> {
    this.#read();
    this.#writes = this.#writes.then(() => this.#write());
    return this.#writes;
  }

  stop(): Promise<void> {
    this.#alarm.clear();
    return this.flush();
  }

  #tick(): void {
    const sinceWriteMs = this.#context.clock.monotonic() - this.#wroteAtMs;
    const canWaitForNextTick = sinceWriteMs + readEveryMs <= this.#timing.renewMs * renewalsPerWrite;
    if (this.#isWriting || canWaitForNextTick) this.#read();
    else void this.flush();
    this.#setAlarm();
  }

  #setAlarm(): void {
    const { scope, clock } = this.#context;
    const everyMs = this.#timing.renewMs > readEveryMs ? minuteMs : readEveryMs;
    this.#alarm.by(clock.monotonic() + everyMs - (scope.db.now() % everyMs));
  }

  #read(): void {
    const nowMs = this.#context.scope.db.now();
    const { totals, grant } = this.#engine;
    if (grant && totals.requests > this.#counted.requests) {
      const quota = fcmQuotaOf({ ...grant, workers: grant.others, nowMs }, this.#context.settings);
      const minute = { ...this.#minute, quotaPerMinute: quota.perMinute };
      for (const name of countNames) minute[name] += totals[name] - this.#counted[name];
      this.#counted = { requests: totals.requests, clientErrors: totals.clientErrors, throttled: totals.throttled };
      this.#minute = minute;
      this.#unwritten.set(minute.atMs, minute);
    }
    if (nowMs >= this.#minute.atMs + minuteMs) this.#minute = emptyMinute(nowMs);
  }

  async #write(): Promise<void> {
    const { scope, clock } = this.#context;
    for (const atMs of this.#unwritten.keys()) if (atMs < scope.db.now() - maxUnwrittenMs) this.#unwritten.delete(atMs);
    const minutes = [...this.#unwritten.values()];
    if (minutes.length === 0) return;
    this.#isWriting = true;
    try {
      await writeUsage(scope, this.#writer, minutes);
      for (const minute of minutes)
        if (this.#unwritten.get(minute.atMs) === minute) this.#unwritten.delete(minute.atMs);
    } catch {
      // The engine reports a failing store, and the next write carries these minutes too.
    }
    this.#isWriting = false;
    this.#wroteAtMs = clock.monotonic();
  }
}

function emptyMinute(nowMs: number): UsageMinute {
  return { atMs: nowMs - (nowMs % minuteMs), requests: 0, clientErrors: 0, throttled: 0, quotaPerMinute: 0 };
}
