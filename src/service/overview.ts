// The whole scope as it stands, read from the store, and the settings that change while it runs.

import { defaultQuotaPerMinute, readQuota } from '../contract/settings.js';
import { type Blackout, type BlackoutInput, blackouts, checkKeys, flag, optional } from '../contract/values.js';
import { ceilingOf, type Rollout, type WorkerReport } from '../engine/lease.js';
import { bulkLane, type Lane, lanes } from '../policy/lanes.js';
import { quietUntilMs } from '../policy/quiet.js';
import { quotaInForce } from '../policy/quota.js';
import { envelopeOf } from '../policy/ramp.js';
import { listCampaigns } from '../store/campaigns.js';
import { backlog } from '../store/chunks.js';
import { noCounts } from '../store/progress.js';
import { kindOfQueue } from '../store/rows.js';
import type { Counts } from '../store/schema.js';
import { type Controls, changeDocument, readDocuments, readPace } from '../store/scope.js';
import { listWorkers } from '../store/workers.js';
import type { Conditions } from './campaigns/schedule.js';
import type { Context } from './context.js';
import { type Phase, phaseOf } from './phase.js';
import { type RolloutView, rolloutView } from './rollouts.js';

export interface WorkerView
  extends Pick<
    WorkerReport,
    'host' | 'pid' | 'region' | 'startedAtMs' | 'atMs' | 'share' | 'sentPerSecond' | 'halt' | 'unreachable' | 'totals'
  > {
  id: string;
  /** It is this process. */
  self: boolean;
}

export interface Overview {
  project: string;
  destination: string;
  /** On the store's clock. */
  nowMs: number;
  phase: Phase;
  quotaPerMinute: number;
  /** In requests a second, across all workers: where the ramp ends, where it is now, and what is being sent. */
  ceiling: number;
  allowedPerSecond: number;
  sentPerSecond: number;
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
  blackouts?: (BlackoutInput | Blackout)[];
}

const controlsView = ({ paused = false, quota, blackouts = [] }: Controls): ControlsView => ({
  paused,
  quotaPerMinute: quota?.perMinute ?? null,
  blackouts,
});

async function readState({ scope, settings }: Context) {
  const { sql } = scope.db;
  const nowMs = await scope.db.readClock(sql);
  const workers = (await listWorkers<WorkerReport>(sql, scope)).filter(({ expiresAt }) => expiresAt >= nowMs);
  const { controls = {}, rollout } = (await readDocuments(sql, scope)) as {
    controls?: Controls;
    rollout?: Rollout | null;
  };
  const pace = await readPace(scope);
  const all = [
    ...settings.blackouts,
    ...(controls.blackouts ?? []),
    ...workers.flatMap(({ report }) => report.blackouts),
  ];
  const unique = new Map(all.map((blackout) => [JSON.stringify(blackout), blackout]));
  return { nowMs, workers, controls, rollout, pace, blackouts: [...unique.values()] };
}

/** What a campaign started by this process would meet. */
export async function readConditions(context: Context): Promise<Conditions> {
  const { settings, engine } = context;
  const { nowMs, workers, controls, pace, blackouts, rollout } = await readState(context);
  const own = Math.min(
    settings.quotaPerMinute ?? controls.quota?.perMinute ?? defaultQuotaPerMinute,
    controls.quota?.perMinute ?? Number.POSITIVE_INFINITY,
  );
  const stated = Math.min(
    ...workers.map(({ report }) => report.quotaPerMinute),
    ...(engine && workers.length > 0 ? [] : [own]),
  );
  return {
    nowMs,
    settings,
    blackouts,
    rolloutCeiling: ceilingOf(rollout),
    quotaPerMinute: pace ? quotaInForce(pace.quota, stated, nowMs) : stated,
  };
}

export function overviewOperations(context: Context) {
  const { scope, project, destination, settings } = context;
  return {
    async overview(): Promise<Overview> {
      const { nowMs, workers, controls, rollout, pace: stored, blackouts } = await readState(context);
      const pace = workers.length > 0 ? stored : undefined;
      const queues = await backlog(scope);
      const [singles] = await listCampaigns(scope.db.sql, scope, { id: scope.singles });
      const running = await listCampaigns(scope.db.sql, scope, { states: ['running'], limit: 1000 });
      const live = queues.filter(
        ({ campaign }) => campaign === scope.singles || running.some(({ id }) => id === campaign),
      );
      const bulk = live.filter(
        ({ queue, dueAt }) => kindOfQueue(queue).lane === bulkLane && dueAt <= (quietUntilMs(nowMs) ?? nowMs),
      );
      const dueMs = Math.min(...live.map(({ dueAt }) => dueAt));
      const quotaPerMinute = pace?.quotaPerMinute ?? (await readConditions(context)).quotaPerMinute;
      const inLane = (lane: number) =>
        queues.reduce((sum, { queue, rows }) => sum + (kindOfQueue(queue).lane === lane ? rows : 0), 0);
      return {
        project,
        destination,
        nowMs,
        phase: phaseOf({
          nowMs,
          pace,
          blackouts,
          workers: workers.map(({ report }) => report),
          paused: controls.paused === true,
          pending: live.length > 0 || workers.some(({ report }) => report.sentPerSecond > 0),
          bulkPending: bulk.length > 0,
          quietPending: bulk.some(({ campaign }) => running.find(({ id }) => id === campaign)?.header.quietWindows),
          nextDueMs: live.length > 0 && dueMs > nowMs ? dueMs : undefined,
        }),
        quotaPerMinute,
        ceiling: pace?.ceiling ?? envelopeOf(quotaPerMinute, settings.ramp).ceiling,
        allowedPerSecond: pace?.rate ?? 0,
        sentPerSecond: workers.reduce((sum, { report }) => sum + report.sentPerSecond, 0),
        backlog: Object.fromEntries(lanes.map((name, lane) => [name, inLane(lane)])) as Record<Lane, number>,
        singles: singles?.counts ?? noCounts(),
        workers: workers.map(
          ({
            id,
            report: { host, pid, region, startedAtMs, atMs, share, sentPerSecond, halt, unreachable, totals },
          }) => ({
            id,
            self: id === context.engine?.worker,
            host,
            pid,
            region,
            startedAtMs,
            atMs,
            share,
            sentPerSecond,
            halt,
            unreachable,
            totals,
          }),
        ),
        controls: controlsView(controls),
        blackouts,
        rollout: rollout ? rolloutView(rollout) : undefined,
      };
    },

    /** Every process on the store follows within two seconds. */
    async setControls(change: ControlsChange): Promise<ControlsView> {
      checkKeys('a setting that can change while running', change, ['paused', 'quotaPerMinute', 'blackouts']);
      const controls = await changeDocument<Controls>(scope, 'controls', (before = {}, nowMs) => {
        const perMinute = optional('quotaPerMinute', change.quotaPerMinute, readQuota);
        return {
          paused: optional('paused', change.paused, flag) ?? before.paused,
          blackouts: optional('blackouts', change.blackouts, blackouts) ?? before.blackouts,
          quota:
            perMinute !== undefined
              ? { perMinute, setAtMs: nowMs }
              : change.quotaPerMinute === null
                ? undefined
                : before.quota,
        };
      });
      context.engine?.wake();
      return controlsView(controls);
    },

    store: async () => ({
      kind: scope.db.dialect.kind,
      label: scope.db.dialect.label,
      sizeBytes: await scope.db.dialect.sizeBytes(),
      capBytes: settings.maxStoreGigabytes * 1e9,
    }),
  };
}
