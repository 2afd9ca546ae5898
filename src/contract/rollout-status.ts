import type { Guards, RolloutUse } from './rollout-plan.js';

type RolloutPhase = 'rising' | 'soaking' | 'paused' | 'rolled-back' | 'done' | 'aborted';

export type GuardName = 'latency' | 'errors';

export interface Reading {
  requests: number;
  errorPercent: number;
  p95Ms: number;
}

/** The guards' last window as a whole. */
export interface GuardWindow {
  requests: number;
  errorPercent: number;
  /** Over 5 means that p95 is over its limit. */
  slowPercent: number;
  enoughTraffic: boolean;
  normal: boolean;
}

export interface RolloutEvent {
  /** Rises by one with each event, from one rollout to the next too. */
  seq: number;
  atMs: number;
  type:
    | 'started'
    | 'advanced'
    | 'soaking'
    | 'held'
    | 'recovered'
    | 'rolled-back'
    | 'paused'
    | 'resumed'
    | 'done'
    | 'aborted';
  by: 'person' | 'pushpace';
  /** The share just after the event. */
  percent: number;
  message: string;
}

/** Why a rise or a finished soak is not moving on. `unsettled`: no breach now, but the window as a whole is over. */
export type Hold = 'breach' | 'too-little-traffic' | 'unsettled';

export interface RolloutStatus {
  use: RolloutUse;
  phase: RolloutPhase;
  /** Counted from 1; 0 is before the first step. */
  step: number;
  stepCount: number;
  percent: number;
  stepPercent: number;
  /** Null unless the use is `grow`, and once it is done. */
  ceilingRps: number | null;
  hold: Hold | null;
  /** Running time left in this rise or soak. */
  remainingMs: number | null;
  description: string;
  startedAtMs: number;
  tickedAtMs: number;
  guards: {
    limits: Guards;
    latest: Reading | null;
    window: GuardWindow;
    breached: GuardName[];
    breachedForMs: number;
    /** During a breach: what it is for, what would end it, and how far off that is. */
    explanation: string | null;
  };
  history: RolloutEvent[];
}
