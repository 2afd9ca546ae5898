// What the store says of the fleet now. Nothing here writes to it.
import type { Blackout } from '../../contract/values.js';
import { fleetSettings, statedBy } from '../../engine/lease/fleet-settings.js';
import type { FleetDocuments, WorkerReport } from '../../engine/lease/lease.js';
import { ceilingOf, type Rollout } from '../../engine/lease/rollout.js';
import type { Pace } from '../../policy/governor.js';
import { quotaInForce } from '../../policy/quota.js';
import { listWorkers, type WorkerRow } from '../../store/fleet/workers.js';
import { type Controls, readDocuments, readPace } from '../../store/scope.js';
import type { Conditions } from '../campaigns/schedule.js';
import type { Context } from '../context.js';

export interface FleetState {
  /** On the store's clock. */
  nowMs: number;
  /** Those whose leases have not run out. */
  workers: WorkerRow<WorkerReport>[];
  controls: Controls;
  rollout: Rollout | undefined;
  /** As it was last left, which may be long ago. */
  pace: Pace | undefined;
  /** This process's, those set while running, and those of every live worker. */
  blackouts: Blackout[];
}

export async function readFleetState({ scope, settings }: Context): Promise<FleetState> {
  const { sql } = scope.db;
  const nowMs = await scope.db.readClock(sql);
  const workers = (await listWorkers<WorkerReport>(sql, scope)).filter(({ expiresAt }) => expiresAt >= nowMs);
  const { controls = {}, rollout } = (await readDocuments(sql, scope)) as FleetDocuments;
  const pace = await readPace(scope);
  const all = [
    ...settings.blackouts,
    ...(controls.blackouts ?? []),
    ...workers.flatMap(({ report }) => report.blackouts),
  ];
  const unique = new Map(all.map((blackout) => [JSON.stringify(blackout), blackout]));
  return { nowMs, workers, controls, rollout: rollout ?? undefined, pace, blackouts: [...unique.values()] };
}

/** What a campaign started by this process would meet. */
export async function readConditions(context: Context): Promise<Conditions> {
  const { nowMs, pace, blackouts, rollout, workers, controls } = await readFleetState(context);
  const { quotaPerMinute, rampMs } = fleetSettings(
    [...workers.map(({ report }) => report), statedBy(context.settings)],
    controls,
  );
  return {
    nowMs,
    settings: { ...context.settings, ramp: rampMs.value },
    blackouts,
    rolloutCeiling: ceilingOf(rollout),
    quotaPerMinute: pace ? quotaInForce(pace.quota, quotaPerMinute.value, nowMs) : quotaPerMinute.value,
  };
}
