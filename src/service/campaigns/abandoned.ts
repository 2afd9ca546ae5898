// Rows never expire unless someone gave an expiry. So that a forgotten campaign does not go out weeks late instead, or
// just before the next day's run of its job, no worker picks one up by itself.

import { firstDueAtMs, readSpec } from '../../store/campaigns/campaigns.js';
import { listIdleCampaigns, pauseIdleCampaign } from '../../store/campaigns/controls.js';
import { listWorkers } from '../../store/fleet/workers.js';
import { type Controls, readDocuments } from '../../store/scope.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet/fleet-state.js';
import { nextDayMs } from './rerun-rule.js';

/** How long work that is due must have stood still. */
const abandonedAfterMs = nextDayMs;

/** Whether running campaigns may have stood still for a reason other than that nothing was there to send them. */
async function mayHaveBeenHeld(context: Context, nowMs: number): Promise<boolean> {
  const { scope } = context;
  const workers = await listWorkers(scope.db.sql, scope);
  const controls = (await readDocuments(scope.db.sql, scope)).controls as Controls | undefined;
  const { blackouts } = await readConditions(context);
  return (
    workers.some(({ expiresAt }) => expiresAt > nowMs) ||
    controls?.paused === true ||
    blackouts.some(({ fromMs, toMs }) => fromMs < nowMs && toMs > nowMs - abandonedAfterMs)
  );
}

/** Call it before this process begins to take any work in the store. */
export async function pauseAbandonedCampaigns(context: Context): Promise<void> {
  const { scope } = context;
  const nowMs = scope.db.now();
  const idle = await listIdleCampaigns(scope, nowMs - abandonedAfterMs);
  if (idle.length === 0 || (await mayHaveBeenHeld(context, nowMs))) return;
  for (const campaign of idle) {
    const { expires } = await readSpec(scope, campaign.id);
    const isOverdue = nowMs - (await firstDueAtMs(scope.db.sql, campaign.id)) >= abandonedAfterMs;
    if (!expires && isOverdue) await pauseIdleCampaign(scope, campaign, 'Nothing had sent it for 22 hours');
  }
}
