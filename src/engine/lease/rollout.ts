// What the rollout in the store means for sending: a ceiling on the rate, or a share of the traffic on a new route.

import type { RolloutPlan, RolloutRoute } from '../../contract/rollout-plan.js';
import type { RouteName } from '../../policy/governor.js';
import { ceilingRps, type RolloutState, shareOf } from '../../policy/rollout/index.js';

export interface Rollout {
  plan: RolloutPlan;
  state: RolloutState;
  /** Mixed into the hash that picks recipients, so that each rollout picks different ones. */
  salt: string;
}

export interface Move {
  route: RolloutRoute;
  salt: string;
  /** The part of the recipients that is on the new route. */
  share: number;
}

/** The ceiling that a rollout sets on all but urgent sends. */
export function ceilingOf(rollout: Rollout | undefined): number | undefined {
  return rollout && ceilingRps(rollout.state, rollout.plan);
}

/** The move to a new route that is in force. One that is done stays in force until it is cleared. */
export function moveOf(rollout: Rollout | undefined): Move | undefined {
  if (rollout?.plan.use !== 'move' || rollout.state.position.phase === 'aborted') return undefined;
  const { plan, state, salt } = rollout;
  return { route: plan.route ?? {}, salt, share: shareOf(state, plan) };
}

/** In a move between regions, the route that the workers of a region send. */
export function routeOfRegion(move: Move | undefined, region: string | undefined): RouteName | undefined {
  if (move?.route.region === undefined) return undefined;
  return region === move.route.region ? 'new' : 'old';
}

/** The routes that carry traffic, given the regions that have workers. There is always at least one. */
export function routesInUse(move: Move | undefined, regions: (string | undefined)[]): RouteName[] {
  const staffed = new Set(regions.flatMap((region) => routeOfRegion(move, region) ?? []));
  if (staffed.size === 1) return [...staffed];
  if (!move || move.share === 0) return ['old'];
  return move.share === 1 ? ['new'] : ['old', 'new'];
}
