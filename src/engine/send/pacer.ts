import type { Settings } from '../../contract/settings.js';
import type { Blackout } from '../../contract/values.js';
import { fanoutBurst } from '../../policy/forecast.js';
import { Gate } from '../../policy/gate.js';
import { fastestRoute } from '../../policy/governor.js';
import { isolatedPerSecond } from '../../policy/isolation.js';
import { type ByClass, bulkLane, minShares, urgentLane } from '../../policy/lanes.js';
import { blackoutAt, quietUntilMs } from '../../policy/quiet.js';
import { maxCredit } from '../../policy/ramp.js';
import { Scheduler } from '../../policy/scheduler.js';
import type { LocalQueue } from '../claim/local-queue.js';
import type { Grant } from '../lease/lease.js';
import { ceilingOf } from '../lease/rollout.js';

const forgetLimitMs = 60_000;
/** Urgent single sends may go this far ahead of the gate, which covers the wait for its next pass. */
const overdraftSeconds = 0.02;
const minOverdraft = 2;
/** They may also borrow this much of other workers' shares, which the room between the ceiling and the quota covers. */
const borrowedSeconds = 0.05;
/** The most of a rollout's ceiling that urgent sends use up, so that the other lanes keep their minimum shares of it. */
const maxUrgentShare = 1 - minShares.normalSingles - minShares.normalCampaigns - minShares.bulk;

/**
 * Turns a grant into this process's gate, and says what else stops or slows each queue.
 *
 * Some queues must also keep to a rate limit, such as a campaign's own. It has a name, by which the workers
 * that send under it share it, and a gate of its own in each of them.
 */
export class Pacer {
  /** The one gate that every request passes. */
  readonly gate = new Gate();
  /** Decides whose requests pass it. */
  readonly scheduler = new Scheduler();
  /** The monotonic time from which nothing may be written. */
  notAfterMs = 0;
  #grant: Grant | undefined;
  #probing = false;
  #blackouts: Blackout[] = [];
  readonly #rateLimits = new Map<string, { gate: Gate; usedAtMs: number }>();
  /** Meters how much urgent traffic is charged to a rollout's ceiling. */
  readonly #urgentCharges = new Gate();
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Every route is failing, so the requests that go are probes. */
  get probing(): boolean {
    return this.#probing;
  }

  /** The part of this process's requests that each class is sure of. */
  get guaranteed(): ByClass<number> {
    return this.#grant?.guaranteed ?? minShares;
  }

  /** The requests that urgent single sends may take beyond the gate's credit. The other classes then wait for it. */
  get overdraft(): number {
    const grant = this.#grant;
    if (!grant || this.#probing || this.gate.ratePerSecond === 0) return 0;
    const borrowers = 1 + grant.others.filter(({ report }) => report.demand.urgentSingles > 0).length;
    const seconds = overdraftSeconds * grant.share + (borrowedSeconds * (1 - grant.share)) / borrowers;
    return Math.max(minOverdraft, Math.floor(grant.pace.rate * seconds));
  }

  grant(grant: Grant, monotonicMs: number): void {
    const { rate, ceiling } = grant.pace;
    const mine = rate * grant.share;
    this.#grant = grant;
    this.#probing = fastestRoute(grant.pace).throttle.outage;
    this.#blackouts = [
      ...this.#settings.blackouts,
      ...(grant.controls.blackouts ?? []),
      ...grant.others.flatMap(({ report }) => report.blackouts),
    ];
    if (rate === 0) this.shut(monotonicMs);
    else this.gate.set(mine, maxCredit(this.#probing ? 0 : ceiling * grant.share, mine), monotonicMs);
    for (const [name, { usedAtMs }] of this.#rateLimits)
      if (monotonicMs - usedAtMs > forgetLimitMs) this.#rateLimits.delete(name);
  }

  /** Shuts the gate until the next grant. */
  shut(monotonicMs: number): void {
    this.gate.set(0, 0, monotonicMs);
  }

  /** The rate limits that it has lately sent under, with the part of each that it used since the last call. */
  takeLimitsUsed(sinceMs: number, monotonicMs: number): Record<string, number> {
    const inUse = [...this.#rateLimits].filter(([, { usedAtMs }]) => usedAtMs >= sinceMs);
    return Object.fromEntries(inUse.map(([name, { gate }]) => [name, gate.takeUtilisation(monotonicMs)]));
  }

  /** The rates that a queue must keep to now besides the gate's, or `undefined` if it must send nothing. */
  limitsFor(queue: LocalQueue, nowMs: number, monotonicMs: number): Gate[] | undefined {
    const grant = this.#grant;
    const { campaign, lane } = queue;
    const blackout = lane === bulkLane ? blackoutAt(this.#blackouts, nowMs) : undefined;
    const quiet = lane === bulkLane && campaign.spec?.quietWindows === true && quietUntilMs(nowMs) !== undefined;
    if (!grant || grant.controls.paused || quiet || blackout?.share === 0) return undefined;
    const rateLimits: Gate[] = [];
    if (queue.size === 0 && !queue.moreInStore) return rateLimits;

    const limit = (name: string, fleetRate: number, fleetBurst = 0) => {
      const share =
        grant.rateLimits[name]?.share ?? 1 / (grant.others.filter(({ report }) => report.rateLimits[name]).length + 1);
      const gate = this.#rateLimits.get(name)?.gate ?? new Gate();
      this.#rateLimits.set(name, { gate, usedAtMs: monotonicMs });
      const rate = fleetRate * share;
      gate.set(rate, Math.max(fleetBurst * share, maxCredit(rate, rate)), monotonicMs);
      rateLimits.push(gate);
    };
    if (campaign.rate !== null) limit(`campaign ${campaign.id}`, campaign.rate);
    if (campaign.isolation?.isolated) limit(`isolated ${campaign.id}`, isolatedPerSecond);
    if (blackout) limit('blackout', grant.pace.ceiling * blackout.share);
    if (queue.fanout) limit('fanout', this.#settings.fanoutsPerSecond, fanoutBurst);
    const rolloutCeiling = lane === urgentLane ? undefined : ceilingOf(grant.rollout);
    if (rolloutCeiling !== undefined) limit('rollout', rolloutCeiling);
    return rateLimits;
  }

  /** Charges a queue's requests to its rate limits. The gate itself is charged by whoever took its credit. */
  spendLimits(queue: LocalQueue, requests: number, monotonicMs: number): void {
    for (const limit of queue.rateLimits) limit.spend(requests);
    const rollout = queue.lane === urgentLane ? this.#rateLimits.get('rollout')?.gate : undefined;
    if (!rollout) return;
    // Urgent sends never wait for a rollout's ceiling, but they leave less of it for the rest.
    const chargeRate = rollout.ratePerSecond * maxUrgentShare;
    this.#urgentCharges.set(chargeRate, 1 + chargeRate, monotonicMs);
    const charged = Math.min(requests, this.#urgentCharges.available(monotonicMs));
    this.#urgentCharges.spend(charged);
    rollout.available(monotonicMs);
    rollout.spend(charged);
  }
}
