import { lanes, minLaneShare } from './lanes.js';

export interface Claimant {
  /** The part of the rate that it holds now. */
  share: number;
  /** The part of the rate that it could use, by lane. */
  demand: readonly number[];
}

/** Split between all workers whatever their demand, so that an idle one can send an urgent message at once. */
const standingShare = 0.02;

/**
 * The part of the rate that `me` may take now: its fair part, lane by lane, but none that another still holds. Only
 * the standing share is granted unasked, out of the room between the ceiling and the quota.
 */
export function shareFor(me: Pick<Claimant, 'demand'>, others: readonly Claimant[]): number {
  const all = [me, ...others];
  const standing = standingShare / all.length;
  const wantedIn = (lane: number) => all.map(({ demand }) => demand[lane] ?? 0);
  let left = 1 - standingShare;
  let fair = standing;
  lanes.forEach((_, lane) => {
    const keptForLower = lanes.filter((_, lower) => lower > lane && wantedIn(lower).some((want) => want > 0)).length;
    const level = waterLevel(wantedIn(lane), left - keptForLower * minLaneShare);
    fair += Math.min(me.demand[lane] ?? 0, level);
    left -= wantedIn(lane).reduce((sum, want) => sum + Math.min(want, level), 0);
  });
  fair += left / all.length;
  const free = others.reduce((rest, { share }) => rest - share, 1);
  return Math.max(standing, Math.min(fair, free));
}

/** A worker's part of a cap that the fleet shares, such as a campaign's own rate. */
export interface CapShare extends Claimant {
  /** It used all that it had, so this cap is what holds it. */
  full: boolean;
}

/** `utilisation` is of the share that it had `before`, or of an even one. */
export function capShareFor(utilisation: number, before: CapShare | undefined, others: readonly CapShare[]): CapShare {
  const even = 1 / (others.length + 1);
  const [full, used] = [utilisation >= 0.95, (before?.share ?? even) * utilisation];
  const demand = [used * (full ? 2 : 1.25)];
  return { full, demand, share: shareFor({ demand }, others) };
}

/** How much of the fleet's rate its workers are using. */
export function useOf(workers: readonly { share: number; utilisation: number }[]) {
  return {
    usedShare: workers.reduce((sum, { share, utilisation }) => sum + share * utilisation, 0),
    someoneWaits: workers.some(({ utilisation }) => utilisation >= 1),
  };
}

/** The most that any one may have, when those who want less get all that they want. */
function waterLevel(wants: readonly number[], supply: number): number {
  let left = Math.max(0, supply);
  const sorted = wants.toSorted((a, b) => a - b);
  for (const [index, want] of sorted.entries()) {
    const even = left / (sorted.length - index);
    if (want >= even) return even;
    left -= want;
  }
  return Number.POSITIVE_INFINITY;
}
