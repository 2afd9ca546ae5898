import type { RolloutPlan } from '../../contract/rollout-plan.js';
import type { RolloutEvent } from '../../contract/rollout-status.js';
import type { GuardMemory } from './guards.js';

/** `step` indexes the plan's steps; -1 is before the first, at 0%. */
export type Position =
  | Rising
  | Soaking
  | { phase: 'paused'; step: number; was: Rising | Soaking }
  | RolledBack
  | { phase: 'done'; step: number }
  | { phase: 'aborted'; step: -1 };

export interface Rising {
  phase: 'rising';
  step: number;
  fromPercent: number;
  elapsedMs: number;
  durationMs: number;
  /** False for a rise a person asked for, the first included: at 0% there is no traffic to wait for. */
  needsTraffic: boolean;
}

export interface Soaking {
  phase: 'soaking';
  step: number;
  elapsedMs: number;
  requests: number;
}

export interface RolledBack {
  phase: 'rolled-back';
  step: number;
  reason: string;
  /** How many steps it passed on the way, because an early advance had left their shares unreached. */
  passed?: number;
}

/** Plain JSON, never changed in place. */
export interface RolloutState {
  position: Position;
  startedAtMs: number;
  tickedAtMs: number;
  watch: GuardMemory;
  /** The latest events, oldest first. */
  history: RolloutEvent[];
}

/** A ceiling of zero would stop all sending, and leave the guards nothing to judge. */
const minCeilingRps = 1;

export function percentAt(position: Position, plan: RolloutPlan): number {
  if (position.phase === 'paused') return percentAt(position.was, plan);
  const percent = stepPercent(plan, position.step);
  if (position.phase !== 'rising' || position.durationMs === 0) return percent;
  return position.fromPercent + ((percent - position.fromPercent) * position.elapsedMs) / position.durationMs;
}

export function stepPercent(plan: RolloutPlan, step: number): number {
  return plan.steps[step]?.percent ?? 0;
}

/** How much is on the new route, from 0 to 1. */
export function shareOf(state: RolloutState, plan: RolloutPlan): number {
  return percentAt(state.position, plan) / 100;
}

/** The rate that a `grow` rollout allows, at least 1 a second. Being done lifts it, and being aborted does not. */
export function ceilingRps(state: RolloutState, plan: RolloutPlan): number | undefined {
  if (plan.use !== 'grow' || state.position.phase === 'done') return undefined;
  const { fromRps = 0, targetRps } = plan;
  return Math.max(minCeilingRps, fromRps + (targetRps - fromRps) * shareOf(state, plan));
}

/** False once it is done or aborted, when ticks change nothing. */
export function isActive({ position }: RolloutState): boolean {
  return position.phase !== 'done' && position.phase !== 'aborted';
}

export function eventsSince(state: RolloutState, seq: number): RolloutEvent[] {
  return state.history.filter((event) => event.seq > seq);
}
