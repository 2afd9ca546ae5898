import { hostname } from 'node:os';
import { type Grant, type Renewal, renew } from './lease.js';
import type { EngineOptions } from './options.js';
import type { Parts } from './parts.js';
import type { SendLoop } from './send-loop.js';

/** With more workers than this, renewals come half as often, since they take turns on one row. */
const largeFleet = 8;

/** The part of a renewal that is about the work held, and not about the rate. */
export type HeldWork = Omit<Renewal, 'report' | 'capsUsed' | 'window'>;

/** This worker's side of a renewal: it reports what it has sent and could send, and applies the rate and routes granted. */
export class Renewer {
  #grant: Grant | undefined;
  #renewedAtMs = 0;
  readonly #startedAtMs: number;
  readonly #options: EngineOptions;
  readonly #parts: Parts;
  readonly #sendLoop: SendLoop;

  constructor(options: EngineOptions, parts: Parts, sendLoop: SendLoop) {
    this.#options = options;
    this.#parts = parts;
    this.#sendLoop = sendLoop;
    this.#startedAtMs = options.scope.db.now();
  }

  get grant(): Grant | undefined {
    return this.#grant;
  }

  /** How long after one renewal began the next is due. */
  intervalMs(busy: boolean): number {
    const smallFleet = !this.#grant || this.#grant.others.length < largeFleet;
    return this.#options.timing.renewMs * (busy && smallFleet ? 1 : 2);
  }

  async renew(work: HeldWork): Promise<Grant> {
    const { scope, settings, clock, timing, only } = this.#options;
    const { pacer, meter, routing } = this.#parts;
    const askedAtMs = clock.monotonic();
    const seconds = Math.max(1, askedAtMs - this.#renewedAtMs) / 1000;
    const window = meter.takeWindow(askedAtMs, this.#sendLoop.inFlight === 0);
    const { gatedLanes } = window;
    const utilisation = pacer.gate.takeUtilisation(askedAtMs);
    const evenShare = 1 / ((this.#grant?.others.length ?? 0) + 1);
    const demand = window.sentByLane.map((sent, lane) => {
      const share = sent / seconds / (this.#grant?.pace.rate || Number.POSITIVE_INFINITY);
      return gatedLanes.has(lane) ? Math.max(2 * share, evenShare) : 1.25 * share;
    });
    const grant = await renew(scope, settings, timing, {
      ...work,
      window,
      capsUsed: pacer.takeCapsUsed(askedAtMs - timing.renewMs * 3, askedAtMs),
      report: {
        startedAtMs: this.#startedAtMs,
        host: hostname(),
        pid: process.pid,
        only,
        demand,
        // A short stall loses credit, and is no sign that the rate is unwanted.
        utilisation: gatedLanes.size > 0 && utilisation >= 0.8 ? 1 : utilisation,
        sentPerSecond: window.sentByLane.reduce((sum, sent) => sum + sent) / seconds,
        halt: routing.usual.halt,
        unreachable: routing.usual.trouble?.detail,
        totals: meter.totals,
      },
    }).catch((error: unknown) => {
      meter.window.refusal ??= window.refusal;
      throw error;
    });
    this.#apply(grant, askedAtMs);
    return grant;
  }

  #apply(grant: Grant, askedAtMs: number): void {
    const { clock, timing, listener } = this.#options;
    const { pacer, meter, routing } = this.#parts;
    meter.acceptedByOthers = grant.others.reduce((sum, { report }) => sum + report.totals.accepted, 0);
    if (grant.pace.throttle.actions !== this.#grant?.pace.throttle.actions) meter.currentFromId = this.#sendLoop.nextId;
    this.#grant = grant;
    this.#renewedAtMs = askedAtMs;
    // Counted from before it asked, and a fifth short, so that it has stopped before its share is lent again.
    pacer.grant(grant, askedAtMs + timing.leaseMs * 0.8, clock.monotonic());
    if (meter.window.refusal && grant.pace.rate > 0) pacer.shut(clock.monotonic());
    routing.update(grant);
    if (grant.throttled) listener.throttled(grant.throttled);
    for (const event of grant.rolloutEvents) listener.rolloutMoved(event);
  }
}
