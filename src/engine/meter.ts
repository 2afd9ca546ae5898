import type { Clock } from '../clock.js';
import type { Refusal, Verdict } from '../fcm/transport.js';
import { emptyHistogram, type Histogram, record } from '../policy/histogram.js';
import { lanes } from '../policy/lanes.js';
import type { QuotaRefusal } from '../policy/quota.js';
import { askedWaitMs } from '../policy/retry.js';
import { emptySample, type Sample } from '../policy/throttle.js';
import { meaningOf } from './answer-meanings.js';
import type { QueuedRow } from './queued-row.js';

/** What one worker's requests have met since it started. */
export interface Totals {
  requests: number;
  accepted: number;
  /** By reason, such as `UNREGISTERED` or `TIMEOUT`. */
  refusals: Record<string, number>;
  /** Of the refusals, the 429s. */
  throttled: number;
  latency: Histogram;
  latencySumMs: number;
}

/** What has happened since the last renewal. */
export interface Window {
  sentByLane: number[];
  /** The lanes that the gate itself has held back. */
  gatedLanes: Set<number>;
  sample: Sample;
  refusal?: QuotaRefusal;
  strayRefusal?: boolean;
  /** For a rollout's guards. */
  figures: { requests: number; errors: number; latency: Histogram };
}

const newWindow = (): Window => ({
  sentByLane: lanes.map(() => 0),
  gatedLanes: new Set(),
  sample: emptySample(),
  figures: { requests: 0, errors: 0, latency: emptyHistogram() },
});

/** Reasons come from FCM's answers, so their number is not ours to trust. */
const maxReasons = 50;
const maxThrottledTargets = 5000;
const forgetThrottledMs = 30_000;
/** More than could overtake a refused request on other connections. */
const acceptedBehindStray = 20;

export class Meter {
  readonly totals: Totals = {
    requests: 0,
    accepted: 0,
    refusals: {},
    throttled: 0,
    latency: emptyHistogram(),
    latencySumMs: 0,
  };
  window = newWindow();
  /** The other workers' `totals.accepted`, as last heard. */
  acceptedByOthers = 0;
  /** Requests with a lower id were sent before the throttle last acted. */
  currentFromId = 0;
  /** The first of the latest quota refusals, and what became of the requests that were sent after it. */
  #behindRefusal: { id: number; accepted: number; refused: number } | undefined;
  #throttledTargets = new Set<string>();
  #throttledSinceMs = 0;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  countSent(lane: number, requests: number): void {
    const { sentByLane } = this.window;
    sentByLane[lane] = (sentByLane[lane] ?? 0) + requests;
  }

  noteGated(lane: number): void {
    this.window.gatedLanes.add(lane);
  }

  /** Counts, against a rollout's new route, a row that had to take the usual one. */
  countDetour(): void {
    this.window.figures.requests++;
    this.window.figures.errors++;
  }

  /** Counts a request that reached FCM, or may have. `watched` is whether a rollout's guards judge it. */
  count(id: number, { row, campaign }: QueuedRow, verdict: Verdict, latencyMs: number, watched: boolean): void {
    const { totals, window } = this;
    const { target, attempts = 0 } = row;
    const { isolation } = campaign;
    totals.requests++;
    totals.latencySumMs += latencyMs;
    record(totals.latency, latencyMs);
    const { rate, routeError } = meaningOf(verdict);
    if (typeof verdict === 'string') totals.accepted++;
    else this.#countRefusal(verdict);

    const current = id >= this.currentFromId;
    const sample = current ? window.sample : window.sample.aside;
    if (rate === 'quota') {
      this.#behindRefusal ??= { id, accepted: 0, refused: 0 };
      this.#behindRefusal.refused++;
    } else if (rate === 'failing' || (rate === 'overload' && this.#newlyThrottled(target))) {
      isolation?.failed(totals.accepted + this.acceptedByOthers, this.#clock.monotonic());
      (attempts < 2 && !isolation?.isolated ? sample : window.sample.aside).failed++;
    } else if (rate === 'healthy') {
      isolation?.answered();
      sample.answered++;
      if (current) window.sample.latencyMs += latencyMs;
      if (this.#behindRefusal && id > this.#behindRefusal.id) this.#behindRefusal.accepted++;
    }
    if (!watched) return;
    window.figures.requests++;
    record(window.figures.latency, latencyMs);
    if (routeError) window.figures.errors++;
  }

  #countRefusal(refusal: Refusal): void {
    const { refusals } = this.totals;
    const known = Object.hasOwn(refusals, refusal.reason);
    const reason =
      known || (/^[A-Z]/.test(refusal.reason) && Object.keys(refusals).length < maxReasons) ? refusal.reason : 'OTHER';
    refusals[reason] = (refusals[reason] ?? 0) + 1;
    if (refusal.status === 429) this.totals.throttled++;
    if (refusal.kind !== 'quota') return;
    const waitMs = Math.max(askedWaitMs(refusal), this.window.refusal?.waitMs ?? 0);
    this.window.refusal = { waitMs, quotaPerMinute: refusal.quotaPerMinute };
  }

  /** A 429 that does not say whom it is about is congestion only if it comes for many targets. */
  #newlyThrottled(target: string): boolean {
    const targets = this.#throttledTargets;
    if (targets.has(target)) return false;
    if (targets.size < maxThrottledTargets) targets.add(target);
    return true;
  }

  /** `drained` means that no request is in flight. */
  takeWindow(nowMs: number, drained: boolean): Window {
    if (nowMs - this.#throttledSinceMs > forgetThrottledMs)
      [this.#throttledTargets, this.#throttledSinceMs] = [new Set(), nowMs];
    const { window } = this;
    if (this.#behindRefusal && drained) {
      const { accepted, refused } = this.#behindRefusal;
      window.strayRefusal = accepted >= Math.max(acceptedBehindStray, 4 * refused);
      this.#behindRefusal = undefined;
    }
    this.window = newWindow();
    return window;
  }
}
