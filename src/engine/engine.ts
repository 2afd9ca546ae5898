// claim → record intent → gate → send → settle → commit. One store operation runs at a time; the gate runs between.
import { Alarm } from '../clock.js';
import { PushpaceError } from '../contract/errors.js';
import { type Placement, type Single, type Withdrawal, withdraw } from '../store/singles.js';
import { LeaseLost } from '../store/workers.js';
import { ClaimedChunks } from './claimed-chunks.js';
import { CommitBuffer } from './commit-buffer.js';
import type { Grant } from './lease.js';
import type { LocalQueue } from './local-queue.js';
import { Meter } from './meter.js';
import type { EngineOptions, Halt } from './options.js';
import { Pacer } from './pacer.js';
import { Routing } from './routing.js';
import { type Parts, SendLoop } from './send-loop.js';
import { Settler } from './settle.js';
import { StoreSync } from './store-sync.js';

const storeRetryMs = 250;

export class Engine {
  readonly #parts: Parts;
  readonly #claimedChunks: ClaimedChunks;
  readonly #sendLoop: SendLoop;
  readonly #storeSync: StoreSync;
  readonly #nextPass: Alarm;
  readonly #nextStep: Alarm;
  /** After a store error, no step is tried before this monotonic time. */
  #retryAtMs = 0;
  #stepping = false;
  #toldHalt: Halt | undefined;
  #stop: { done: Promise<void>; finish(): void; giveUpAtMs: number } | undefined;
  readonly #options: EngineOptions;

  constructor(options: EngineOptions) {
    this.#options = options;
    const { scope, clock, settings, timing } = options;
    const commitBuffer = new CommitBuffer(clock, options.random);
    const meter = new Meter(clock);
    const pacer = new Pacer(settings);
    const routing = new Routing(options.connect, clock, {
      changed: () => this.#nextPass.by(0),
      answers: (answers) => {
        this.#sendLoop.answers(answers);
        if (meter.window.refusal && pacer.gate.ratePerSecond > 0) {
          pacer.shut(clock.monotonic());
          this.wake();
        }
        if (this.#sendLoop.shortOfStreams || this.#sendLoop.inFlight.size === 0) this.#nextPass.by(0);
        else this.#nextPass.by(clock.monotonic() + (commitBuffer.hurried ? 0 : timing.tickMs));
      },
    });
    this.#parts = {
      commitBuffer,
      meter,
      pacer,
      routing,
      settler: new Settler(commitBuffer, options.project, () => scope.db.now()),
    };
    this.#claimedChunks = new ClaimedChunks(this.#parts, timing);
    this.#sendLoop = new SendLoop(this.#parts, options.only === undefined);
    this.#nextPass = new Alarm(clock, () => this.#pass());
    this.#nextStep = new Alarm(clock, () => {
      const step = this.#step();
      clock.standStill?.(step);
    });
    this.#storeSync = new StoreSync(options, this.#parts, this.#claimedChunks, this.#sendLoop, this.#regulate);
    this.wake();
  }

  /** The id of its lease. */
  get worker(): string {
    return this.#storeSync.worker;
  }

  get grant(): Grant | undefined {
    return this.#storeSync.grant;
  }

  get halt(): Halt | undefined {
    return this.#parts.routing.usual.halt;
  }

  /** Single sends that have been handed over and have not settled. */
  get pendingSingles(): number {
    return this.#storeSync.backlog + this.#storeSync.submissions.size;
  }

  /** Looks at the store now, as after a change made in this process. */
  wake(): void {
    this.#storeSync.at.renewal = 0;
    this.#nextStep.by(0);
  }

  /** Resolves once they are in the store. */
  submit(singles: Single[]): Promise<Placement[]> {
    if (this.#stop) throw new PushpaceError('closed', 'The sender is closed');
    const stored = this.#storeSync.submissions.add(singles);
    this.#nextStep.by(this.#storeSync.at.submitted + this.#options.timing.groupMs);
    return stored;
  }

  /** Returns those that may go out all the same, or have already. */
  async withdraw(withdrawals: Withdrawal[]): Promise<Withdrawal[]> {
    const { scope } = this.#options;
    const singles = this.#claimedChunks.jobs.get(scope.singles);
    const stopped = singles && this.#claimedChunks.withdraw(singles, withdrawals);
    this.#nextPass.by(0);
    const settled = new Set(await scope.db.write((trx) => withdraw(trx, scope, withdrawals)));
    this.wake();
    // One that is not held here is safely in the store, unless another worker may have it.
    const alone = this.grant?.others.length === 0;
    return withdrawals.filter((one) => !(stopped?.get(one) ?? (alone && !settled.has(one))));
  }

  /** Sends no more, waits for the requests in flight, records them and gives everything else back. */
  stop(): Promise<void> {
    if (!this.#stop) {
      let finish = () => {};
      const drained = new Promise<void>((resolve) => {
        finish = resolve;
      });
      const { clock, settings, timing } = this.#options;
      this.#stop = {
        finish,
        giveUpAtMs: clock.monotonic() + settings.timeout + timing.leaseMs,
        done: drained.then(() => this.#parts.routing.close()),
      };
      this.#nextPass.by(0);
      this.#nextStep.by(0);
    }
    return this.#stop.done;
  }

  #regulate = (flow: LocalQueue): void => {
    const { scope, clock } = this.#options;
    this.#parts.pacer.regulate(flow, scope.db.now(), clock.monotonic());
    const relieved = this.#parts.routing.usual.trouble !== undefined && this.grant?.relief;
    if (this.#stop || this.halt || relieved) flow.open = false;
  };

  /** One pass of the gate, and then the alarms for whatever comes next. */
  #pass(): void {
    const { scope, clock, timing, listener } = this.#options;
    const { commitBuffer, pacer, settler } = this.#parts;
    const monotonicMs = clock.monotonic();
    const { flows, jobs } = this.#claimedChunks;
    for (const flow of flows) {
      this.#regulate(flow);
      if (!flow.open) this.#claimedChunks.release(flow.chunks);
    }
    const unrecordedMs = monotonicMs - (this.#storeSync.unconfirmed?.sinceMs ?? commitBuffer.sinceMs ?? monotonicMs);
    const busy = flows.filter(({ size }) => size > 0);
    const allowed = monotonicMs < pacer.notAfterMs && unrecordedMs < timing.maxUnrecordedMs;
    this.#sendLoop.pass(allowed ? busy : [], scope.db.now(), monotonicMs);

    for (const job of jobs.values()) {
      if (!job.dry) continue;
      settler.closeGuard(job);
      if (job.holdsChunks && commitBuffer.sinceMs !== undefined) commitBuffer.hurried = true;
    }
    if (this.halt !== this.#toldHalt && (!this.halt || this.#drained)) {
      this.#toldHalt = this.halt;
      listener.halted(this.halt);
      this.wake();
    }
    // A shut gate only opens with a grant, which brings a pass of its own.
    if (busy.length > 0 && pacer.gate.ratePerSecond > 0) {
      const capWaitMs = Math.min(...busy.map(({ caps }) => Math.max(0, ...caps.map((cap) => cap.waitMs()))));
      this.#nextPass.by(monotonicMs + Math.max(timing.tickMs, pacer.gate.waitMs(), capWaitMs));
    }
    if (!this.#stepping)
      this.#nextStep.by(Math.max(this.#retryAtMs, Math.min(...Object.values(this.#due(monotonicMs).at))));
  }

  get #drained(): boolean {
    return (
      this.#sendLoop.inFlight.size === 0 &&
      this.#parts.commitBuffer.sinceMs === undefined &&
      !this.#storeSync.unconfirmed
    );
  }

  /** When each store operation is next due. */
  #due(monotonicMs: number) {
    const { groupMs, flushMs } = this.#options.timing;
    const { commitBuffer } = this.#parts;
    const never = Number.POSITIVE_INFINITY;
    const { wants, intent } = this.#claimedChunks.needs(monotonicMs);
    const stopping = this.#stop !== undefined;
    const at = {
      renew: this.#storeSync.at.renewal,
      submit: this.#storeSync.submissions.any ? this.#storeSync.at.submitted + groupMs : never,
      claim: wants.length > 0 && !stopping ? 0 : never,
      commit: this.#storeSync.unconfirmed
        ? 0
        : intent || commitBuffer.hurried
          ? this.#storeSync.at.committed + groupMs
          : (commitBuffer.sinceMs ?? never) + flushMs,
      leave:
        stopping && this.#drained && !this.#storeSync.submissions.any && this.#claimedChunks.chunks.length === 0
          ? 0
          : never,
    };
    return { at, wants };
  }

  async #step(): Promise<void> {
    if (this.#stepping) return;
    this.#stepping = true;
    const { scope, clock, listener } = this.#options;
    const isDue = (step: 'renew' | 'submit' | 'claim' | 'commit' | 'leave') => {
      // Timers count whole milliseconds, and may ring within one of the time asked.
      const monotonicMs = clock.monotonic();
      return this.#due(monotonicMs).at[step] <= monotonicMs + 1;
    };
    try {
      if (this.#storeSync.unconfirmed) await this.#storeSync.commit();
      if (isDue('leave')) return await this.#storeSync.leave().then(() => this.#end());
      if (isDue('renew')) await this.#storeSync.renew();
      if (isDue('submit')) await this.#storeSync.submit().then(() => this.#pass());
      if (isDue('claim')) await this.#storeSync.claim(this.#due(clock.monotonic()).wants);
      if (isDue('commit')) await this.#storeSync.commit();
    } catch (error) {
      if (error instanceof LeaseLost) this.#storeSync.rejoin();
      else {
        const failure = scope.db.failure(error);
        const passing = scope.db.dialect.passing(failure.cause);
        this.#storeSync.failed = true;
        this.#storeSync.at.renewal = 0;
        this.#retryAtMs = clock.monotonic() + storeRetryMs;
        this.#storeSync.submissions.rejectAll(failure);
        listener.storeFailed(failure, passing);
        // What cannot be recorded is left to the lease, as after a crash.
        if (this.#stop && (!passing || clock.monotonic() > this.#stop.giveUpAtMs)) return this.#end();
      }
    }
    this.#stepping = false;
    this.#pass();
  }

  /** `#stepping` stays set, so no step follows. */
  #end(): void {
    this.#nextPass.clear();
    this.#nextStep.clear();
    this.#stop?.finish();
  }
}
