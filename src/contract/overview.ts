// A project as it stands, and the settings that change while it runs.

import { type Field, operation } from './declare.js';
import * as kinds from './kinds.js';
import type { RolloutView } from './rollouts.js';
import type { Counts, Halt, Lane } from './states.js';
import type { Blackout, BlackoutInput } from './values.js';

/** Why the rate is what it is. */
export interface Phase {
  kind:
    | 'stopped'
    | 'halted'
    | 'paused'
    | 'unreachable'
    | 'quota-hold'
    | 'outage'
    | 'idle'
    | 'quiet'
    | 'blackout'
    | 'waiting'
    | 'slowed'
    // Held by a rate limit. It has nothing to do with frequency caps.
    | 'capped'
    | 'ramping'
    | 'sharing-quota'
    | 'full-rate'
    | 'keeping-up';
  /** One plain sentence. It names no time: that is `untilMs`, to be shown in the reader's own zone. */
  why: string;
  untilMs?: number;
  /** When idle: the rows of paused and halted campaigns, which wait for a person. Absent if there are none. */
  pausedRows?: number;
}

/** What one process has done since it started. */
export interface Totals {
  requests: number;
  accepted: number;
  /** By reason, such as `UNREGISTERED` or `TIMEOUT`. */
  refusals: Record<string, number>;
  /** Of the refusals, the 429s. */
  throttled: number;
  /** Of the refusals, the others from 400 to 499. */
  clientErrors: number;
  latency: number[];
  latencySumMs: number;
}

export interface WorkerView {
  id: string;
  /** It is this process. */
  self: boolean;
  host: string;
  pid: number;
  region?: string;
  startedAtMs: number;
  /** When it last reported. */
  atMs: number;
  /** Its part of the rate. */
  share: number;
  /** Requests written, answered or not, over the last three seconds. */
  sentPerSecond: number;
  halt?: Halt;
  /** Why it cannot reach FCM. */
  unreachable?: string;
  totals: Totals;
}

export interface Overview {
  project: string;
  destination: string;
  /** On the store's clock. */
  nowMs: number;
  phase: Phase;
  quotaPerMinute: number;
  /** Who decided the quota in force, such as `the default` or `stated by FCM`. */
  quotaSource: string;
  /** What would be in force without `controls.quotaPerMinute`. Absent when that is not set. */
  ifQuotaUnset?: { quotaPerMinute: number; quotaSource: string; ceiling: number };
  /** The time from idle to the ceiling. */
  rampMs: number;
  /** In requests a second, across all workers: where the ramp ends, where it is now, and what is being sent. */
  ceiling: number;
  allowedPerSecond: number;
  sentPerSecond: number;
  /** Why less may be sent than the quota that was set would allow, in sentences. Absent when nothing lowers it. */
  ceilingWhy?: string;
  /** Pending rows, those of paused campaigns included. */
  backlog: Record<Lane, number>;
  singles: Counts;
  workers: WorkerView[];
  controls: ControlsView;
  /** Those set while running, and those of every live process. */
  blackouts: Blackout[];
  rollout?: RolloutView;
}

export interface ControlsView {
  paused: boolean;
  /** Null while each process's own setting stands. */
  quotaPerMinute: number | null;
  blackouts: Blackout[];
}

/** What is left out stays as it is. */
export interface ControlsChange {
  paused?: boolean;
  quotaPerMinute?: number | null;
  /** The whole list. To change it without undoing another's change, use the next two. */
  blackouts?: (BlackoutInput | Blackout)[];
  addBlackouts?: (BlackoutInput | Blackout)[];
  /** Each removes the blackout with the same name, times and share. */
  removeBlackouts?: (BlackoutInput | Blackout)[];
}

export interface StoreInfo {
  kind: 'memory' | 'sqlite' | 'postgres';
  label: string;
  sizeBytes: number;
  capBytes: number;
  /** How long an ended campaign's rows and results are kept, unless it has a time of its own. */
  keepResultsMs: number;
}

const number = { type: 'number' };
const details = { name: { type: 'string', maxLength: 200 }, share: number };
const blackoutSchemas = [
  kinds.objectSchema({ ...details, from: kinds.instant.schema, to: kinds.instant.schema }, ['from', 'to']),
  kinds.objectSchema({ ...details, fromMs: number, toMs: number }, ['name', 'share', 'fromMs', 'toMs']),
];
const blackoutsField: Field = {
  schema: {
    type: 'array',
    items: { anyOf: blackoutSchemas, description: '{ from, to, name, share }, or a blackout as the settings give it' },
  },
  toJson: (list: (BlackoutInput | Blackout)[]) =>
    list.map((one) => ('fromMs' in one ? one : { ...one, from: kinds.isoTime(one.from), to: kinds.isoTime(one.to) })),
};

export const overviewOperations = {
  /** The rate and why it is what it is, the backlog, and every process on the store. */
  overview: operation<() => Promise<Overview>>({
    route: 'GET /api/overview',
    summary: 'The rate and why, backlog and workers',
    scope: ['read', 'campaigns'],
    changes: false,
  }),
  store: operation<() => Promise<StoreInfo>>({
    route: 'GET /api/store',
    summary: "The store's size and limit",
    scope: 'read',
    changes: false,
  }),
  /** Pauses everything, or changes the quota or the blackouts. Every process on the store follows within two seconds. */
  setControls: operation<(change: ControlsChange) => Promise<ControlsView>>({
    route: 'PATCH /api/settings',
    summary: 'Change settings, for every process on the store',
    scope: 'admin',
    changes: true,
    options: {
      paused: kinds.flag,
      quotaPerMinute: { schema: { type: ['number', 'null'] }, help: "null returns to each process's own setting" },
      blackouts: { ...blackoutsField, help: 'replaces the whole list' },
      addBlackouts: blackoutsField,
      removeBlackouts: blackoutsField,
    },
  }),
};
