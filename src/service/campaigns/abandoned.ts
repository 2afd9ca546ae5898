// Rows never expire unless someone gave an expiry. So that a forgotten campaign does not go out weeks late instead, or
// beside the next day's run of its job, no worker picks one up by itself.

import { readDueTimes } from '../../store/campaigns/campaigns.js';
import { listIdleCampaigns, pauseIdleCampaign } from '../../store/campaigns/controls.js';
import { type Controls, readDocuments } from '../../store/scope.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet/fleet-state.js';
import { listLiveWorkers, sendersOf } from './senders.js';

/** How long work that is due must have stood still. Until then, running its job again resumes it. */
export const abandonedAfterMs = 12 * 60 * 60_000;

/** Whether running campaigns may have stood still for a reason other than that nothing was there to send them. */
async function mayHaveBeenHeld(context: Context, nowMs: number): Promise<boolean> {
  const { scope } = context;
  const controls = (await readDocuments(scope.db.sql, scope)).controls as Controls | undefined;
  const { blackouts } = await readConditions(context);
  return (
    controls?.paused === true || blackouts.some(({ fromMs, toMs }) => fromMs < nowMs && toMs > nowMs - abandonedAfterMs)
  );
}

/** Call it before this process begins to take any work in the store. */
export async function pauseAbandonedCampaigns(context: Context): Promise<void> {
  const { scope } = context;
  const nowMs = scope.db.now();
  const idle = await listIdleCampaigns(scope, nowMs - abandonedAfterMs);
  if (idle.length === 0 || (await mayHaveBeenHeld(context, nowMs))) return;
  const workers = await listLiveWorkers(scope);
  const ids = idle.map(({ id }) => id);
  const dueTimes = await readDueTimes(scope.db.sql, ids, nowMs);
  for (const campaign of idle) {
    const isOverdue = nowMs - (dueTimes.get(campaign.id) ?? nowMs) >= abandonedAfterMs;
    if (isOverdue && sendersOf(campaign, workers).length === 0)
      await pauseIdleCampaign(scope, campaign, 'Nothing had sent it for 12 hours');
  }
}
