// A renewal: under the scope's lock, move the shared rate and the rollout on, and take this worker's part of them.

import { defaultQuotaPerMinute, type Settings } from '../contract/settings.js';
import { govern, type Pace } from '../policy/governor.js';
import {
  ceilingRps,
  eventsSince,
  isActive,
  type RolloutEvent,
  type RolloutPlan,
  type RolloutState,
  tick,
} from '../policy/rollout/index.js';
import { type CapShare, capShareFor, shareFor, useOf } from '../policy/shares.js';
import { type Fleet, withFleet } from '../store/fleet.js';
import { listRunning, type Running, type Selection } from '../store/running.js';
import { type Controls, type Scope, writeDocument } from '../store/scope.js';
import { addRolloutEvents } from '../store/webhook-outbox.js';
import { checkLease, freeChunks, renewWorker, type Stamp, type WorkerRow } from '../store/workers.js';
import type { Totals, Window } from './meter.js';
import type { Halt, Throttled, Timing } from './options.js';

export interface Rollout {
  plan: RolloutPlan;
  state: RolloutState;
  salt: string;
}

/** The ceiling that a rollout sets on all but urgent sends. One that is done sets none. */
export function ceilingOf(rollout: Rollout | null | undefined): number | undefined {
  const growing = rollout?.plan.use === 'grow' && rollout.state.position.phase !== 'done';
  return growing ? ceilingRps(rollout.state, rollout.plan) : undefined;
}

/** What a worker tells the others, and whoever asks for the status. */
export interface WorkerReport {
  atMs: number;
  startedAtMs: number;
  host: string;
  pid: number;
  region?: string;
  /** The one campaign that it works on. */
  only?: number;
  quotaPerMinute: number;
  rampMs: number;
  blackouts: Settings['blackouts'];
  share: number;
  /** The part of the rate that it could use, by lane. */
  demand: number[];
  /** The part of its share that it used. */
  utilisation: number;
  sentPerSecond: number;
  /** The caps that it is sending under, which it shares with all who name them. */
  caps: Record<string, CapShare>;
  halt?: Halt;
  unreachable?: string;
  totals: Totals;
}

export interface Renewal {
  stamp: Stamp;
  /** The campaigns to list. */
  selection: Selection;
  report: Omit<WorkerReport, 'atMs' | 'share' | 'quotaPerMinute' | 'rampMs' | 'blackouts' | 'region' | 'caps'>;
  /** The part of each cap in use that it used. */
  capsUsed: Record<string, number>;
  window: Window;
  /** Given after a store error: the chunks that it knows itself to hold. */
  holding?: number[];
}

export interface Grant {
  pace: Pace;
  share: number;
  caps: Record<string, CapShare>;
  others: WorkerRow<WorkerReport>[];
  controls: Controls;
  rollout?: Rollout;
  /** During a move between regions, the path that this worker sends, and whether the other has a worker too. */
  side?: { path: number; split: boolean };
  /** Another worker could send what this one holds. */
  relief: boolean;
  /** The chunk routes that it may claim. */
  routes: string[];
  running: Running[];
  /** What this renewal itself decided. */
  throttled?: Throttled;
  rolloutEvents: RolloutEvent[];
}

export const routeOfPath = (path: number) => (path === 1 ? 'new' : 'old');

/** A quota set while running replaces those of the processes then alive. One started later may still state less. */
function statedQuota({ quotaPerMinute }: Settings, { quota }: Controls, startedAtMs: number): number {
  if (!quota) return quotaPerMinute ?? defaultQuotaPerMinute;
  return quota.setAtMs >= startedAtMs ? quota.perMinute : Math.min(quota.perMinute, quotaPerMinute ?? quota.perMinute);
}

export function renew(
  scope: Scope,
  settings: Settings,
  timing: Timing,
  { stamp, selection, report: told, capsUsed, window, holding }: Renewal,
): Promise<Grant> {
  const { worker, sequence } = stamp;
  const joined = stamp.confirmed > 0;
  return withFleet(scope, worker, async (trx, { pace: storedPace, nowMs, workers, documents }: Fleet<WorkerReport>) => {
    const before = workers.find(({ id }) => id === worker);
    checkLease(before?.sequence, stamp);
    if (holding) await freeChunks(trx, worker, holding);
    const others = workers.filter(({ id }) => id !== worker);
    const { controls = {}, rollout } = documents as {
      controls?: Controls;
      rollout?: Rollout | null;
    };

    const share = shareFor(
      told,
      others.map(({ report }) => report),
    );
    const caps = Object.fromEntries(
      Object.entries(capsUsed).map(([name, used]) => [
        name,
        capShareFor(
          used,
          before?.report.caps[name],
          others.flatMap(({ report }) => report.caps[name] ?? []),
        ),
      ]),
    );
    const { ramp: rampMs, blackouts, region } = settings;
    const report = {
      ...told,
      atMs: nowMs,
      share,
      caps,
      rampMs,
      blackouts,
      region,
      quotaPerMinute: statedQuota(settings, controls, told.startedAtMs),
    };
    const reports = [report, ...others.map((other) => other.report)];
    const heard = others.filter((other) => nowMs - other.report.atMs < timing.renewMs * 3).map((other) => other.report);
    const previous: Pace | undefined = storedPace ? JSON.parse(storedPace) : undefined;
    const was = { held: (previous?.quota.holdUntilMs ?? 0) > nowMs, outage: previous?.throttle.outage };
    const pace = govern(previous, {
      nowMs,
      quotaPerMinute: Math.min(...reports.map(({ quotaPerMinute }) => quotaPerMinute)),
      rampMs: Math.max(...reports.map(({ rampMs }) => rampMs)),
      ...useOf([...heard, { share: before?.report.share ?? 0, utilisation: told.utilisation }]),
      sample: window.sample,
      refusal: window.refusal,
      strayRefusal: window.strayRefusal,
      leaseMs: timing.leaseMs,
      alone: !joined && others.length === 0,
    });
    pace.joins = (previous?.joins ?? 0) + (joined ? 0 : 1);
    await trx
      .updateTable('scopes')
      .set({ pace: JSON.stringify(pace) })
      .where('id', '=', scope.id)
      .execute();
    await renewWorker(trx, scope, { id: worker, sequence, expiresAt: nowMs + timing.leaseMs, report });

    let rolloutEvents: RolloutEvent[] = [];
    if (rollout && isActive(rollout.state)) {
      const lastSeq = rollout.state.history.at(-1)?.seq ?? 0;
      rollout.state = tick(rollout.state, rollout.plan, { nowMs, figures: window.figures, maxGapMs: timing.leaseMs });
      rolloutEvents = eventsSince(rollout.state, lastSeq);
      await writeDocument(trx, scope, 'rollout', rollout);
      await addRolloutEvents(trx, scope, rolloutEvents);
    }

    const side = rollout ? sideOf(rollout, report, reports) : undefined;
    const routes = side?.split ? ['', routeOfPath(side.path)] : ['', 'old', 'new'];
    // Last, since the commit goes out with it.
    const running = await listRunning(trx, scope, routes, nowMs, selection);
    return {
      pace,
      share,
      caps,
      others,
      controls,
      rollout: rollout ?? undefined,
      side,
      relief: others.some((other) => canStandIn(other.report, report)),
      routes,
      running,
      throttled: throttling(pace, was, nowMs),
      rolloutEvents,
    };
  });
}

/** A worker that is tied to one campaign cannot be relied on for the rows of another. */
const canStandIn = ({ halt, unreachable, only }: WorkerReport, me: WorkerReport) =>
  !halt && !unreachable && (only === undefined || only === me.only);

function sideOf({ plan, state }: Rollout, me: WorkerReport, all: WorkerReport[]): Grant['side'] {
  const region = plan.use === 'move' && state.position.phase !== 'aborted' ? plan.route?.region : undefined;
  if (region === undefined) return undefined;
  const pathOf = (report: WorkerReport) => (report.region === region ? 1 : 0);
  return { path: pathOf(me), split: all.some((other) => canStandIn(other, me) && pathOf(other) !== pathOf(me)) };
}

function throttling(
  { rate: ratePerSecond, quota, throttle, lastCut }: Pace,
  was: { held: boolean; outage?: boolean },
  nowMs: number,
): Throttled | undefined {
  if (!was.held && quota.holdUntilMs > nowMs) return { cause: 'quota', ratePerSecond, untilMs: quota.holdUntilMs };
  if (!was.outage && throttle.outage) return { cause: 'outage', ratePerSecond };
  return lastCut?.atMs === nowMs ? { cause: lastCut.cause, ratePerSecond } : undefined;
}
