/** `grow` raises the ceiling, `move` shifts recipients to another route, `adopt` takes them over from another sender. */
export type RolloutUse = 'grow' | 'move' | 'adopt';

interface RolloutStep {
  percent: number;
  fromRps: number;
  toRps: number;
  rampHours: number;
  soakHours: number;
}

export interface Guards {
  p95Ms: number;
  errorPercent: number;
  /** How long a breach lasts before the rollout goes back a step. */
  windowHours: number;
  /** The fewest requests in a window that can show the new path to be healthy. */
  minRequests: number;
}

export interface RolloutRoute {
  endpoint?: string;
  proxy?: string;
  /** The path of a key file, never the key: a plan is stored and shared. */
  credentials?: string;
  region?: string;
}

export interface RolloutPlan {
  use: RolloutUse;
  /** Absent only in a `grow` plan that takes its start from recent traffic, and has not been given it yet. */
  fromRps?: number;
  targetRps: number;
  /** The project's quota today. Only the advice depends on it. */
  quotaPerMinute: number;
  route?: RolloutRoute;
  steps: RolloutStep[];
  guards: Guards;
  /** Permits coarser steps and shorter times than Google's guide does. */
  allowUnsafe: boolean;
  advice: string[];
}

export interface PlanOptions {
  targetRps: number;
  /** Today's rate, for `grow`. The busiest recent minute's, unless given. */
  fromRps?: number;
  use?: RolloutUse;
  /** Percentages, rising to 100. */
  steps?: readonly number[];
  /** The same rise for every step, in place of the guide's one to six hours. */
  rampHours?: number;
  soakHours?: number;
  guards?: Partial<Guards>;
  route?: RolloutRoute;
  quotaPerMinute?: number;
  allowUnsafe?: boolean;
}
