// How the workers of a fleet divide the rate between them. Every share and demand here is a part of the whole rate.
import { type ByClass, byClass, minShares, trafficClasses } from './lanes.js';

export interface Claimant {
  /** What it has now. */
  share: number;
  /** What it could use. */
  demand: ByClass<number>;
}

export interface Allotment {
  share: number;
  /** More is due to it, once the others have given it up. */
  awaitsMore: boolean;
  /** The part of that share which each class is sure of. It is more than usual for a worker that has most of a class. */
  guaranteed: ByClass<number>;
}

/** Split between all workers whatever their demand, so that an idle one can send an urgent message at once. */
const standingShare = 0.02;
/** A worker asks for more than it used, so that its traffic can grow: a little, or double if it ran short. */
const headroom = 1.25;
const growthWhenShort = 2;
/** Timers lose a little credit, so this much use of a rate limit counts as all of it. */
const fullUtilisation = 0.95;
const ranks = [...new Set(trafficClasses.map(({ rank }) => rank))];
const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

export const demandAfter = (used: number, ranShort: boolean): number => used * (ranShort ? growthWhenShort : headroom);

/** Gives each class its minimum, and then the rest by rank. Within each step, workers share evenly. */
export function allot(demand: ByClass<number>, others: readonly Claimant[]): Allotment {
  const demands = [demand, ...others.map((other) => other.demand)];
  const minimumLevels = byClass(({ name, minShare }) =>
    waterLevel(
      demands.map((each) => each[name]),
      minShare,
    ),
  );
  const minimumsOf = (each: ByClass<number>) => byClass(({ name }) => Math.min(each[name], minimumLevels[name]));
  const mine = minimumsOf(demand);
  let fair = sum(Object.values(mine));
  let left = 1 - standingShare - sum(demands.flatMap((each) => Object.values(minimumsOf(each))));
  for (const rank of ranks) {
    const classes = trafficClasses.filter((entry) => entry.rank === rank);
    const unmet = (each: ByClass<number>) =>
      sum(classes.map(({ name }) => Math.max(0, each[name] - minimumLevels[name])));
    const level = waterLevel(demands.map(unmet), left);
    fair += Math.min(unmet(demand), level);
    left -= sum(demands.map((each) => Math.min(unmet(each), level)));
  }
  fair += (left + standingShare) / demands.length;
  const guaranteed = byClass(({ name }) => Math.max(minShares[name], mine[name] / fair));
  const share = takeable(fair, others);
  return { share, awaitsMore: share < fair * fullUtilisation, guaranteed };
}

/** A worker's part of a rate limit that the fleet shares, such as a campaign's own rate. */
export interface LimitShare {
  share: number;
  demand: number;
  /** It used all that it had, so this is what holds it back. */
  full: boolean;
}

/** `utilisation` is of the share that it had `before`, or of an even one. */
export function limitShareFor(
  utilisation: number,
  before: LimitShare | undefined,
  others: readonly LimitShare[],
): LimitShare {
  const workers = others.length + 1;
  const full = utilisation >= fullUtilisation;
  const demand = demandAfter((before?.share ?? 1 / workers) * utilisation, full);
  const demands = [demand, ...others.map((other) => other.demand)];
  const level = waterLevel(demands, 1 - standingShare);
  const left = 1 - sum(demands.map((each) => Math.min(each, level)));
  return { full, demand, share: takeable(Math.min(demand, level) + left / workers, others) };
}

/** How much of the fleet's rate its workers are using. */
export function useOf(workers: readonly { share: number; utilisation: number }[]) {
  return {
    usedShare: sum(workers.map(({ share, utilisation }) => share * utilisation)),
    someoneWaits: workers.some(({ utilisation }) => utilisation >= 1),
  };
}

/**
 * A worker may take its fair share, but none that another still has. Only the standing share is granted regardless, out
 * of the room between the ceiling and the quota.
 */
function takeable(fair: number, others: readonly { share: number }[]): number {
  const free = 1 - sum(others.map(({ share }) => share));
  return Math.max(standingShare / (others.length + 1), Math.min(fair, free));
}

/** The most that any one may have, when those who want less get all that they want. This is max-min fairness. */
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
