// Which campaigns wait for a second person, and how they come to.
import { hasEnded } from '../../contract/states.js';
import { versionOf } from '../../store/campaigns/amendments.js';
import { awaitApproval } from '../../store/campaigns/approvals.js';
import { type CampaignRecord, listCampaigns, readSpec } from '../../store/campaigns/campaigns.js';
import { lockCampaign } from '../../store/campaigns/controls.js';
import type { Sql } from '../../store/database.js';
import { kindOfQueue } from '../../store/queue/queues.js';
import { setUnapproved } from '../../store/replace/keys.js';
import type { Scope } from '../../store/scope.js';
import type { Actor } from '../access/callers.js';
import type { Context } from '../context.js';

interface Reach {
  /** The rows that are not skipped as it is launched. Opt-outs are among them, since those can be taken back. */
  recipients: number;
  /** A topic or a condition may reach any number of devices. */
  hasTopics: boolean;
  dryRun: boolean;
}

export function needsApproval({ approveAbove }: Context, { recipients, hasTopics, dryRun }: Reach): boolean {
  return approveAbove !== undefined && !dryRun && (hasTopics || recipients > approveAbove);
}

/** Whoever has the store itself is a person apart from every key. */
export const personOf = (context: Context): Actor =>
  context.caller() ?? { name: context.actor(), owner: context.actor() };

export async function readLocked(trx: Sql, scope: Scope, id: number): Promise<CampaignRecord> {
  await lockCampaign(trx, scope, id);
  return (await listCampaigns(trx, scope, { id }))[0] as CampaignRecord;
}

export async function hasTopics(sql: Sql, scope: Scope, id: number): Promise<boolean> {
  const { cohorts = [] } = await readSpec(scope, id, sql);
  return cohorts.some(({ queue }) => kindOfQueue(queue).fanout);
}

/** A correction takes its campaign's message to the same audience, so it counts as that campaign does. */
export async function isLarge(sql: Sql, context: Context, campaign: CampaignRecord): Promise<boolean> {
  const { scope } = context;
  const { corrects } = campaign.header;
  const [{ id, recipients, header } = campaign] =
    corrects === undefined ? [] : await listCampaigns(sql, scope, { name: corrects });
  return needsApproval(context, { recipients, hasTopics: await hasTopics(sql, scope, id), dryRun: header.dryRun });
}

/** Call it in the transaction that gives a campaign a message: its first, or a new one. */
export async function holdIfLarge(trx: Sql, context: Context, id: number): Promise<void> {
  if (context.approveAbove === undefined) return;
  const { scope } = context;
  const campaign = await readLocked(trx, scope, id);
  const { state, header } = campaign;
  // One that a server with a lower limit is holding must also learn who has changed it.
  const before = state === 'awaiting-approval' ? header.approval : undefined;
  if (hasEnded(campaign) || !(before || (await isLarge(trx, context, campaign)))) return;
  const person = personOf(context);
  const others = before?.askedBy.filter(({ name, owner }) => name !== person.name || owner !== person.owner) ?? [];
  const isPaused = before?.isPaused ?? state !== 'running';
  await awaitApproval(trx, scope, campaign, { askedBy: [...others, person], isPaused });
  if (versionOf(await readSpec(scope, id, trx)) === 0) await setUnapproved(trx, id, true);
}

/** A pause outlasts an approval. Returns false if the campaign awaits none. */
export async function pauseAfterApproval(trx: Sql, scope: Scope, id: number): Promise<boolean> {
  const campaign = await readLocked(trx, scope, id);
  const { approval } = campaign.header;
  if (campaign.state !== 'awaiting-approval' || !approval) return false;
  await awaitApproval(trx, scope, campaign, { ...approval, isPaused: true });
  return true;
}
