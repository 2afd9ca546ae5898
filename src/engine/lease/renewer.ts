import { DemandEstimate } from '../../policy/demand.js';
import { byClass } from '../../policy/lanes.js';
import { RecentRate } from '../../policy/recent-rate.js';
import type { EngineOptions } from '../options.js';
import type { Parts } from '../parts.js';
import type { SendLoop } from '../send/send-loop.js';
import { changesBetween, changesOnJoining, statedBy } from './fleet-settings.js';
import type { Activity } from './lease.js';
import { type Grant, type Renewal, renew, staleAfterRenewals, type WorkerReport } from './lease.js';

/** With more workers than this, renewals come half as often, since they take turns on one row. */
const largeFleet = 8;
/** A short stall loses credit. So a worker that the gate held back, and that used this much of it, wants it all. */
const minUtilisationWhenGated = 0.8;
/** A worker sends for this part of its lease, so that it has stopped before its share is given to another. */
const usableLease = 0.8;
/** The least time between renewals that are made early for the sake of single sends. */
const earlyRenewalMs = 100;

/** The part of a renewal that is about the work held, and not about the rate. */
export type HeldWork = Omit<Renewal, 'report' | 'limitsUsed' | 'activity'>;

/** This worker's half of a renewal: it reports what it has sent and could send, and applies the rate and routes granted. */
export class Renewer {
  #grant: Grant | undefined;
  /** When the latest renewal began, and when the latest that succeeded did. */
  #askedAtMs = 0;
  #renewedAtMs = 0;
  readonly #demand = new DemandEstimate();
  readonly #sendingRate = new RecentRate();
  #reportedSinglesGated = false;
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

  /** Whether single sends are waiting for a larger share, which a renewal now could ask for or collect. */
  isDueEarly(monotonicMs: number): boolean {
    const grant = this.#grant;
    if (!grant || grant.others.length === 0 || monotonicMs - this.#askedAtMs < earlyRenewalMs) return false;
    if (this.#reportedSinglesGated) return grant.awaitsMore;
    return this.#parts.meter.singlesAreGated;
  }

  async renew(work: HeldWork, done: Pick<WorkerReport, 'erasures' | 'capsAsOfMs'>): Promise<Grant> {
    const { scope, settings, clock, timing } = this.#options;
    const { pacer, meter } = this.#parts;
    const askedAtMs = clock.monotonic();
    this.#askedAtMs = askedAtMs;
    this.#reportedSinglesGated = meter.singlesAreGated;
    const activity = meter.takeActivity(askedAtMs, this.#sendLoop.inFlight === 0);
    const grant = await renew(scope, settings, timing, {
      ...work,
      activity,
      limitsUsed: pacer.takeLimitsUsed(askedAtMs - timing.renewMs * staleAfterRenewals, askedAtMs),
      report: { ...this.#report(activity, askedAtMs), ...done },
    }).catch((error: unknown) => {
      meter.keepUnreported(activity);
      throw error;
    });
    const previous = this.#grant;
    this.#apply(grant, askedAtMs);
    this.#tellListener(grant, previous);
    return grant;
  }

  /** Lets the worker send under its latest renewal. */
  extendSending(): void {
    this.#parts.pacer.notAfterMs = this.#renewedAtMs + this.#options.timing.leaseMs * usableLease;
  }

  #report({ sent, creditUsed, gated }: Activity, askedAtMs: number): Renewal['report'] {
    const { pacer, meter, routing } = this.#parts;
    const seconds = Math.max(1, askedAtMs - this.#renewedAtMs) / 1000;
    const grant = this.#grant;
    const fleetCredit = grant ? grant.pace.rate * seconds : 0;
    const evenShare = grant ? 1 / (grant.others.length + 1) : 1;
    const creditKept = pacer.gate.takeUtilisation(askedAtMs);
    // An empty gate loses no credit while it fills, which at a low rate takes seconds. That must not raise the ramp.
    const utilisation = sent > 0 || gated.size > 0 ? creditKept : 0;
    const used = byClass(({ name }) => (fleetCredit > 0 ? creditUsed[name] / fleetCredit : 0));
    return {
      startedAtMs: this.#startedAtMs,
      only: this.#options.only,
      demand: this.#demand.update({ seconds, used, gated, evenShare, awaitedMore: grant?.awaitsMore === true }),
      utilisation: gated.size > 0 && utilisation >= minUtilisationWhenGated ? 1 : utilisation,
      sentPerSecond: this.#sendingRate.add({ fromMs: this.#renewedAtMs, toMs: askedAtMs, count: sent }),
      halt: routing.usual.halt,
      unreachable: routing.usual.trouble?.detail,
      totals: meter.totals,
    };
  }

  #apply(grant: Grant, askedAtMs: number): void {
    const { clock } = this.#options;
    const { pacer, meter, routing } = this.#parts;
    this.#grant = grant;
    this.#renewedAtMs = askedAtMs;
    meter.noteGrant(grant, this.#sendLoop.nextId);
    pacer.grant(grant, clock.monotonic());
    // The quota ran out while this renewal was under way.
    if (meter.quotaExceeded && grant.pace.rate > 0) pacer.shut(clock.monotonic());
    routing.update(grant);
  }

  #tellListener(grant: Grant, previous: Grant | undefined): void {
    const { listener, settings } = this.#options;
    const others = grant.others.map(({ report }) => report);
    const changes = previous
      ? changesBetween(previous.settings, grant.settings)
      : changesOnJoining(statedBy(settings), others, grant.controls);
    for (const change of changes) listener.settingChanged(change);
    if (grant.throttled) listener.throttled(grant.throttled);
    for (const event of grant.rolloutEvents) listener.rolloutMoved(event);
  }
}
