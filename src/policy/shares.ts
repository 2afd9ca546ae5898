import { lanes, leastLaneShare } from './lanes.js';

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
    const level = waterLevel(wantedIn(lane), left - keptForLower * leastLaneShare);
    fair += Math.min(me.demand[lane] ?? 0, level);
    left -= wantedIn(lane).reduce((sum, want) => sum + Math.min(want, level), 0);
  });
  fair += left / all.length;
  const free = others.reduce((rest, { share }) => rest - share, 1);
  return Math.max(standing, Math.min(fair, free));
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
