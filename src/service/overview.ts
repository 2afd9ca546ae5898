// The whole scope as it stands, read from the store, and the settings that change while it runs.

import { isDeepStrictEqual } from 'node:util';
import type { ControlsChange, ControlsView, Overview, WorkerView } from '../contract/overview.js';
import { readQuota } from '../contract/settings.js';
import { blackouts, checkKeys, flag, optional } from '../contract/values.js';
import { fleetSettings } from '../engine/fleet-settings.js';
import type { WorkerReport } from '../engine/lease.js';
import { bulkLane, type Lane, lanes } from '../policy/lanes.js';
import { quietUntilMs } from '../policy/quiet.js';
import { envelopeOf } from '../policy/ramp.js';
import { listCampaigns } from '../store/campaigns.js';
import { backlog } from '../store/chunks.js';
import { noCounts } from '../store/progress.js';
import { readKeepResultsMs } from '../store/retention.js';
import { kindOfQueue } from '../store/rows.js';
import { type Controls, changeDocument } from '../store/scope.js';
import type { WorkerRow } from '../store/workers.js';
import type { Context } from './context.js';
import { readConditions, readFleetState } from './fleet-state.js';
import { phaseOf } from './phase.js';
import { rolloutView } from './rollouts.js';

const controlsView = ({ paused = false, quota, blackouts = [] }: Controls): ControlsView => ({
  paused,
  quotaPerMinute: quota?.perMinute ?? null,
  blackouts,
});

/** The new value of each setting that differs. */
function changedControls(before: Controls, after: Controls): Partial<ControlsView> {
  const old = controlsView(before);
  const entries = Object.entries(controlsView(after));
  return Object.fromEntries(
    entries.filter(([name, value]) => !isDeepStrictEqual(value, old[name as keyof ControlsView])),
  );
}

function workerView({ id, report }: WorkerRow<WorkerReport>, self: boolean): WorkerView {
  const { host, pid, region, startedAtMs, atMs, share, sentPerSecond, halt, unreachable, totals } = report;
  return { id, self, host, pid, region, startedAtMs, atMs, share, sentPerSecond, halt, unreachable, totals };
}

/** Null unsets the quota, and `undefined` leaves it as it is. */
function quotaAfter(
  given: ControlsChange['quotaPerMinute'],
  before: Controls['quota'],
  nowMs: number,
): Controls['quota'] {
  if (given === null) return undefined;
  const perMinute = optional('quotaPerMinute', given, readQuota);
  return perMinute === undefined ? before : { perMinute, setAtMs: nowMs };
}

export function overviewOperations(context: Context) {
  const { scope, project, destination, settings } = context;
  return {
    async overview(): Promise<Overview> {
      const { nowMs, workers, controls, rollout, pace: stored, blackouts } = await readFleetState(context);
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
      const reports = workers.map(({ report }) => report);
      const { quotaPerMinute, rampMs } = pace
        ? { quotaPerMinute: pace.quotaPerMinute, rampMs: fleetSettings(reports, controls).rampMs.value }
        : await readConditions(context).then(({ quotaPerMinute, settings }) => ({
            quotaPerMinute,
            rampMs: settings.ramp,
          }));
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
          workers: reports,
          paused: controls.paused === true,
          pending: live.length > 0 || workers.some(({ report }) => report.sentPerSecond > 0),
          bulkPending: bulk.length > 0,
          quietPending: bulk.some(({ campaign }) => running.find(({ id }) => id === campaign)?.header.quietWindows),
          nextDueMs: live.length > 0 && dueMs > nowMs ? dueMs : undefined,
        }),
        quotaPerMinute,
        rampMs,
        ceiling: pace?.ceiling ?? envelopeOf(quotaPerMinute, rampMs).ceiling,
        allowedPerSecond: pace?.rate ?? 0,
        sentPerSecond: workers.reduce((sum, { report }) => sum + report.sentPerSecond, 0),
        backlog: Object.fromEntries(lanes.map((name, lane) => [name, inLane(lane)])) as Record<Lane, number>,
        singles: singles?.counts ?? noCounts(),
        workers: workers.map((worker) => workerView(worker, worker.id === context.engine?.worker)),
        controls: controlsView(controls),
        blackouts,
        rollout: rollout ? rolloutView(rollout) : undefined,
      };
    },

    /** Every process on the store follows within two seconds. */
    async setControls(change: ControlsChange): Promise<ControlsView> {
      checkKeys('a setting that can change while running', change, ['paused', 'quotaPerMinute', 'blackouts']);
      const controls = await changeDocument<Controls>(scope, 'controls', async (before = {}, nowMs, trx) => {
        const after = {
          paused: optional('paused', change.paused, flag) ?? before.paused,
          blackouts: optional('blackouts', change.blackouts, blackouts) ?? before.blackouts,
          quota: quotaAfter(change.quotaPerMinute, before.quota, nowMs),
        };
        await context.audit(trx, { action: 'setControls', subject: project, details: changedControls(before, after) });
        return after;
      });
      context.engine?.wake();
      return controlsView(controls);
    },

    store: async () => ({
      kind: scope.db.dialect.kind,
      label: scope.db.dialect.label,
      sizeBytes: await scope.db.dialect.sizeBytes(),
      capBytes: settings.maxStoreGigabytes * 1e9,
      keepResultsMs: await readKeepResultsMs(scope.db.sql, scope),
    }),
  };
}
