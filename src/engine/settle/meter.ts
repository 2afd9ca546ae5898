import type { Totals } from '../../contract/overview.js';
import type { Refusal, Verdict } from '../../fcm/transport.js';
import { routeNames } from '../../policy/governor.js';
import { emptyHistogram, record } from '../../policy/histogram.js';
import { byClass, singleClasses, type TrafficClass } from '../../policy/lanes.js';
import { askedWaitMs } from '../../policy/retry.js';
import { emptySample } from '../../policy/throttle.js';
import type { Clock } from '../../runtime/clock.js';
import type { QueuedRow } from '../claim/queued-row.js';
import type { Activity, Grant } from '../lease/lease.js';
import { nameOfRoute } from '../send/routing.js';
import type { Meaning } from './answer-meanings.js';

const noActivity = (): Activity => ({
  sent: 0,
  creditUsed: byClass(() => 0),
  gated: new Set(),
  samples: { old: emptySample(), new: emptySample() },
  figures: { requests: 0, errors: 0, latency: emptyHistogram() },
});

/** Reasons come from FCM's answers, so their number is not ours to trust. */
const maxReasons = 50;
const maxThrottledTargets = 5000;
const forgetThrottledMs = 30_000;
/** A 429 is a stray if this many of the requests behind it are accepted: more than could overtake it on other connections. */
const minAcceptedBehindStray = 20;
const acceptedPerStray = 4;
/** A row that has failed this often says more about itself than about the rate. */
const maxTellingAttempts = 2;
/** More of a new route's refusals in a row than this are no longer a few bad tokens. */
const maxSuspectsInARow = 20;

/**
 * Counts this worker's requests and their answers: the totals since it started, which the status shows, and the activity
 * since its last renewal, from which the fleet's rate and a rollout's guards are moved on.
 */
export class Meter {
  readonly #totals: Totals = {
    requests: 0,
    accepted: 0,
    refusals: {},
    throttled: 0,
    clientErrors: 0,
    latency: emptyHistogram(),
    latencySumMs: 0,
  };
  #activity = noActivity();
  /** The other workers' `totals.accepted`, as last heard. */
  #acceptedByOthers = 0;
  /** For each route, how often its throttle has acted, and the id of the first request that was sent after that. */
  readonly #throttles = { old: { actions: 0, fromId: 0 }, new: { actions: 0, fromId: 0 } };
  /** The first of the latest 429s for the quota, and what became of the requests that were sent after it. */
  #behindQuota429: { id: number; accepted: number; refused: number } | undefined;
  readonly #throttledTargets = new Set<string>();
  #throttledSinceMs = 0;
  #suspectsInARow = 0;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get totals(): Readonly<Totals> {
    return this.#totals;
  }

  /** FCM has said that the quota is used up, and the fleet has not been told yet. */
  get quotaExceeded(): boolean {
    return this.#activity.quotaExceeded !== undefined;
  }

  get singlesAreGated(): boolean {
    return singleClasses.some((name) => this.#activity.gated.has(name));
  }

  countSent(trafficClass: TrafficClass, requests: number, creditUsed: number): void {
    this.#activity.sent += requests;
    this.#activity.creditUsed[trafficClass] += creditUsed;
  }

  noteGated(trafficClass: TrafficClass): void {
    this.#activity.gated.add(trafficClass);
  }

  /** Counts, against a rollout's new route, a row that had to take the old one. */
  countDetour(): void {
    this.#activity.figures.requests++;
    this.#activity.figures.errors++;
  }

  /** Counts a request that reached FCM, or may have. */
  count(id: number, verdict: Verdict, latencyMs: number): void {
    const totals = this.#totals;
    totals.requests++;
    totals.latencySumMs += latencyMs;
    record(totals.latency, latencyMs);
    if (typeof verdict === 'string') totals.accepted++;
    else this.#countRefusal(id, verdict);
  }

  /** Adds a counted request to what the throttle of its route will judge. `suspect` is a refusal that may be the route's doing. */
  sample(
    id: number,
    { row, campaign, attempts, route }: QueuedRow,
    said: Meaning['rate'] | 'suspect',
    latencyMs: number,
  ): void {
    const name = nameOfRoute(route);
    if (said === 'suspect') this.#suspectsInARow++;
    else if (name === 'new') this.#suspectsInARow = 0;
    const suspectMeans = this.#suspectsInARow > maxSuspectsInARow ? 'failing' : 'healthy';
    const meaning = said === 'suspect' ? suspectMeans : said;
    const sample = this.#activity.samples[name];
    const isCurrent = id >= this.#throttles[name].fromId;
    const { isolation } = campaign;
    if (meaning === 'healthy') {
      isolation?.answered();
      if (isCurrent) {
        sample.answered++;
        sample.latencyMs += latencyMs;
      } else sample.aside.answered++;
      if (this.#behindQuota429 && id > this.#behindQuota429.id) this.#behindQuota429.accepted++;
    } else if (meaning === 'failing' || (meaning === 'overload' && this.#isNewlyThrottled(row.target))) {
      isolation?.failed(this.#totals.accepted + this.#acceptedByOthers, this.#clock.monotonic());
      if (isCurrent && attempts < maxTellingAttempts && !isolation?.isolated) sample.failed++;
      else sample.aside.failed++;
    }
  }

  /** Adds a counted request to what a rollout's guards will judge. */
  countForGuards({ routeError }: Meaning, latencyMs: number): void {
    const { figures } = this.#activity;
    figures.requests++;
    record(figures.latency, latencyMs);
    if (routeError) figures.errors++;
  }

  /** Returns the activity so far, and starts afresh. `drained` means that no request is in flight. */
  takeActivity(monotonicMs: number, drained: boolean): Activity {
    if (monotonicMs - this.#throttledSinceMs > forgetThrottledMs) {
      this.#throttledTargets.clear();
      this.#throttledSinceMs = monotonicMs;
    }
    const activity = this.#activity;
    if (this.#behindQuota429 && drained) {
      const { accepted, refused } = this.#behindQuota429;
      activity.wasStray = accepted >= Math.max(minAcceptedBehindStray, acceptedPerStray * refused);
      this.#behindQuota429 = undefined;
    }
    this.#activity = noActivity();
    return activity;
  }

  /** After a renewal has failed, keeps what the fleet must still hear of: the quota's state, and our use of it. */
  keepUnreported({ sent, quotaExceeded }: Activity): void {
    this.#activity.sent += sent;
    if (!this.quotaExceeded) this.#activity.quotaExceeded = quotaExceeded;
  }

  /** `nextId` is the id that the next request will have. */
  noteGrant({ others, pace }: Grant, nextId: number): void {
    this.#acceptedByOthers = others.reduce((sum, { report }) => sum + report.totals.accepted, 0);
    for (const name of routeNames) {
      const actions = pace.routes[name]?.throttle.actions;
      if (actions !== undefined && actions !== this.#throttles[name].actions)
        this.#throttles[name] = { actions, fromId: nextId };
    }
  }

  #countRefusal(id: number, refusal: Refusal): void {
    const { refusals } = this.#totals;
    const isKnown = Object.hasOwn(refusals, refusal.reason);
    const fits = /^[A-Z]/.test(refusal.reason) && Object.keys(refusals).length < maxReasons;
    const reason = isKnown || fits ? refusal.reason : 'OTHER';
    refusals[reason] = (refusals[reason] ?? 0) + 1;
    const { status } = refusal;
    if (status === 429) this.#totals.throttled++;
    else if (status !== undefined && status >= 400 && status < 500) this.#totals.clientErrors++;
    if (refusal.kind !== 'quota') return;

    const waitMs = Math.max(askedWaitMs(refusal), this.#activity.quotaExceeded?.waitMs ?? 0);
    this.#activity.quotaExceeded = { waitMs, quotaPerMinute: refusal.quotaPerMinute };
    if (!this.#behindQuota429) this.#behindQuota429 = { id, accepted: 0, refused: 0 };
    this.#behindQuota429.refused++;
  }

  /** A 429 that does not say whom it is about is congestion only if it comes for many targets. */
  #isNewlyThrottled(target: string): boolean {
    const targets = this.#throttledTargets;
    if (targets.has(target)) return false;
    if (targets.size < maxThrottledTargets) targets.add(target);
    return true;
  }
}
