// Rows never expire unless someone gave an expiry. So that a forgotten campaign does not go out weeks late instead, no
// worker picks one up by itself.

import { listIdleCampaigns, pauseIdleCampaign } from '../../store/campaign-controls.js';
import { type CampaignRecord, readSpec } from '../../store/campaigns.js';
import { type Controls, readDocuments } from '../../store/scope.js';
import { listWorkers } from '../../store/workers.js';
import type { Context } from '../context.js';
import { readConditions } from '../fleet-state.js';

export const abandonedAfterMs = 24 * 60 * 60_000;

/** For a campaign with no expiry: whether a day has passed since both its planned end and its last progress. */
export const isAbandoned = ({ header, activeAtMs }: CampaignRecord, nowMs: number): boolean =>
  nowMs - Math.max(header.plannedEndMs, activeAtMs) > abandonedAfterMs;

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
  const abandoned = idle.filter((campaign) => isAbandoned(campaign, nowMs));
  if (abandoned.length === 0 || (await mayHaveBeenHeld(context, nowMs))) return;
  for (const campaign of abandoned) {
    const { expires } = await readSpec(scope, campaign.id);
    if (!expires) await pauseIdleCampaign(scope, campaign, 'Nothing had sent it for over a day');
  }
}
