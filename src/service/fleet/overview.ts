// The whole scope as it stands, read from the store.

import type { Overview, WorkerView } from '../../contract/overview.js';
import { type Lane, lanes } from '../../contract/states.js';
import type { WorkerReport } from '../../engine/lease/lease.js';
import { bulkLane } from '../../policy/lanes.js';
import { quietUntilMs } from '../../policy/quiet.js';
import { listCampaigns } from '../../store/campaigns/campaigns.js';
import { noCounts } from '../../store/campaigns/progress.js';
import { sumCampaignOutcomes } from '../../store/campaigns/totals.js';
import type { WorkerRow } from '../../store/fleet/workers.js';
import { backlog } from '../../store/queue/chunks.js';
import { kindOfQueue } from '../../store/queue/queues.js';
import { readKeepResultsMs } from '../../store/retention.js';
import type { Context } from '../context.js';
import { ceilingView } from './ceiling.js';
import { controlOperations, controlsView } from './controls.js';
import { readFleetState } from './fleet-state.js';
import { phaseOf } from './phase.js';
import { rolloutView } from './rollouts.js';

function workerView({ id, report }: WorkerRow<WorkerReport>, self: boolean): WorkerView {
  const { host, pid, region, startedAtMs, atMs, share, sentPerSecond, halt, unreachable, totals } = report;
  return { id, self, host, pid, region, startedAtMs, atMs, share, sentPerSecond, halt, unreachable, totals };
}

export function overviewOperations(context: Context) {
  const { scope, project, destination, settings } = context;
  return {
    async overview(): Promise<Overview> {
      const fleet = await readFleetState(context);
      const { nowMs, workers, controls, rollout, blackouts } = fleet;
      const pace = workers.length > 0 ? fleet.pace : undefined;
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
      const paused =
        live.length < queues.length
          ? await listCampaigns(scope.db.sql, scope, { states: ['awaiting-approval', 'paused', 'halted'], limit: 1000 })
          : [];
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
          retryPending: live.some(({ queue }) => kindOfQueue(queue).retry),
          pausedRows: paused.reduce((sum, { counts }) => sum + counts.pending, 0),
        }),
        ...ceilingView(fleet, settings),
        allowedPerSecond: pace?.rate ?? 0,
        sentPerSecond: workers.reduce((sum, { report }) => sum + report.sentPerSecond, 0),
        backlog: Object.fromEntries(lanes.map((name, lane) => [name, inLane(lane)])) as Record<Lane, number>,
        singles: singles?.counts ?? noCounts(),
        workers: workers.map((worker) => workerView(worker, worker.id === context.engine?.worker)),
        controls: controlsView(controls),
        blackouts,
        rollout: rollout ? rolloutView(rollout, workers) : undefined,
      };
    },

    /** For the metrics. */
    campaignOutcomes: () => sumCampaignOutcomes(scope),

    ...controlOperations(context),

    store: async () => ({
      kind: scope.db.dialect.kind,
      label: scope.db.dialect.label,
      sizeBytes: await scope.db.dialect.sizeBytes(),
      capBytes: settings.maxStoreGigabytes * 1e9,
      keepResultsMs: await readKeepResultsMs(scope.db.sql, scope),
    }),
  };
}
