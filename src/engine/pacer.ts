import type { Settings } from '../contract/settings.js';
import type { Blackout } from '../contract/values.js';
import { fanoutBurst } from '../policy/forecast.js';
import { Gate } from '../policy/gate.js';
import { isolatedPerSecond } from '../policy/isolation.js';
import { bulkLane, urgentLane } from '../policy/lanes.js';
import { blackoutAt, quietUntilMs } from '../policy/quiet.js';
import { creditCap } from '../policy/ramp.js';
import { ceilingOf, type Grant } from './lease.js';
import type { LocalQueue } from './local-queue.js';

/** Turns a grant into this process's gate, and says what else holds or slows each queue. */
export class Pacer {
  /** The one gate that every request passes. */
  readonly gate = new Gate();
  /** The monotonic time from which nothing may be written. */
  notAfterMs = 0;
  #grant: Grant | undefined;
  #blackouts: Blackout[] = [];
  readonly #caps = new Map<string, { gate: Gate; usedAtMs: number }>();
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  get probing(): boolean {
    return this.#grant?.pace.throttle.outage ?? false;
  }

  grant(grant: Grant, notAfterMs: number, monotonicMs: number): void {
    const { rate, ceiling } = grant.pace;
    const mine = rate * grant.share;
    this.#grant = grant;
    this.notAfterMs = notAfterMs;
    this.#blackouts = [
      ...this.#settings.blackouts,
      ...(grant.controls.blackouts ?? []),
      ...grant.others.flatMap(({ report }) => report.blackouts),
    ];
    this.gate.set(mine, rate === 0 ? 0 : creditCap(this.probing ? 0 : ceiling * grant.share, mine), monotonicMs);
    for (const [name, { usedAtMs }] of this.#caps) if (monotonicMs - usedAtMs > 60_000) this.#caps.delete(name);
  }

  /** Shuts the gate until the next grant. */
  shut(monotonicMs: number): void {
    this.gate.set(0, 0, monotonicMs);
  }

  /** The caps that it has lately sent under, with the part of each that it used since the last call. */
  takeCapsUsed(sinceMs: number, monotonicMs: number): Record<string, number> {
    const inUse = [...this.#caps].filter(([, { usedAtMs }]) => usedAtMs >= sinceMs);
    return Object.fromEntries(inUse.map(([name, { gate }]) => [name, gate.takeUtilisation(monotonicMs)]));
  }

  /** The rates that a queue must keep to now besides the gate's, or `undefined` if it must send nothing. */
  capsFor(queue: LocalQueue, nowMs: number, monotonicMs: number): Gate[] | undefined {
    const grant = this.#grant;
    const { campaign, lane } = queue;
    const blackout = lane === bulkLane ? blackoutAt(this.#blackouts, nowMs) : undefined;
    const quiet = lane === bulkLane && campaign.spec?.quietWindows === true && quietUntilMs(nowMs) !== undefined;
    if (!grant || grant.controls.paused || quiet || blackout?.share === 0) return undefined;
    const caps: Gate[] = [];
    if (queue.size === 0 && !queue.moreInStore) return caps;

    const cap = (name: string, fleetRate: number, burst?: number) => {
      const share = grant.caps[name]?.share ?? 1 / (grant.others.filter(({ report }) => report.caps[name]).length + 1);
      const { gate } = this.#caps.get(name) ?? { gate: new Gate() };
      this.#caps.set(name, { gate, usedAtMs: monotonicMs });
      const rate = fleetRate * share;
      gate.set(rate, Math.max((burst ?? 0) * share, creditCap(rate, rate)), monotonicMs);
      caps.push(gate);
    };
    if (campaign.rate !== null) cap(`campaign ${campaign.id}`, campaign.rate);
    if (campaign.isolation?.isolated) cap(`isolated ${campaign.id}`, isolatedPerSecond);
    if (blackout) cap('blackout', grant.pace.ceiling * blackout.share);
    if (queue.fanout) cap('fanout', this.#settings.fanoutsPerSecond, fanoutBurst);
    const rolloutCeiling = lane === urgentLane ? undefined : ceilingOf(grant.rollout);
    if (rolloutCeiling !== undefined) cap('rollout', rolloutCeiling);
    return caps;
  }

  /** Urgent sends are never held by a rollout's ceiling, but they leave less of it for the rest. */
  spend(queue: LocalQueue, requests: number, monotonicMs: number): void {
    this.gate.spend(requests);
    for (const cap of queue.caps) cap.spend(requests);
    const rollout = queue.lane === urgentLane ? this.#caps.get('rollout')?.gate : undefined;
    if (rollout && rollout.available(monotonicMs) > -rollout.ratePerSecond) rollout.spend(requests);
  }
}
