// Whether a process is sending a campaign. One that was killed leaves it `running`, so its state does not say.
import type { WorkerReport } from '../../engine/lease/lease.js';
import { holdingProcess } from '../../runtime/clock.js';
import type { CampaignRecord } from '../../store/campaigns/campaigns.js';
import { listWorkers, type WorkerRow } from '../../store/fleet/workers.js';
import type { Scope } from '../../store/scope.js';
import type { Context } from '../context.js';

type Worker = WorkerRow<WorkerReport>;

const pollMs = 200;

export async function listLiveWorkers(scope: Scope): Promise<Worker[]> {
  const workers = await listWorkers<WorkerReport>(scope.db.sql, scope);
  return workers.filter(({ expiresAt }) => expiresAt > scope.db.now());
}

export const sendersOf = ({ id }: CampaignRecord, workers: readonly Worker[]): Worker[] =>
  workers.filter(({ report }) => (report.only ?? id) === id);

/** A lease outlives its process by a few seconds, so this waits until one is renewed or all have run out. */
export async function isBeingSent({ scope, clock, engine }: Context, campaign: CampaignRecord): Promise<boolean> {
  const askedAtMs = scope.db.now();
  const launchedAtMs = campaign.header.resumedAtMs ?? campaign.createdAtMs;
  for (;;) {
    const senders = sendersOf(campaign, await listLiveWorkers(scope));
    // A program that is restarted after a kill has taken up its old campaign before it asks for it again.
    if (senders.some(({ id, report }) => id === engine?.worker && report.startedAtMs <= launchedAtMs)) return true;
    const others = senders.filter(({ id }) => id !== engine?.worker);
    if (others.length === 0) return false;
    if (others.some(({ report }) => report.atMs > askedAtMs)) return true;
    await holdingProcess(new Promise<void>((resolve) => clock.after(pollMs, resolve)));
  }
}
