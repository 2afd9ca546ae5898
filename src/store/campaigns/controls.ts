// Changes to a launched campaign that do not come from sending it.
import { type CampaignState, unfinishedStates } from '../../contract/states.js';
import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';
import { type CampaignRecord, campaignRecord, selectCampaigns } from './campaigns.js';

/**
 * What can be done to a campaign from outside, and from which states. `halted` and `finished` are entered by a commit.
 * For `awaiting-approval`, see approvals.ts.
 */
const moves = {
  running: { state: 'running', from: ['running', 'paused', 'halted'] },
  /** A person's pause also takes over an interruption or a halt, both of which running the job again would lift. */
  paused: { state: 'paused', from: ['running', 'paused', 'halted'] },
  interrupted: { state: 'paused', from: ['running'] },
  cancelled: { state: 'cancelled', from: unfinishedStates },
} satisfies Record<string, { state: CampaignState; from: CampaignState[] }>;

export type CampaignMove = keyof typeof moves;

/** Does nothing from a state that cannot lead there, and then returns false. */
export async function moveCampaign(
  trx: Sql,
  scope: Scope,
  campaign: number,
  move: CampaignMove,
  forced = false,
): Promise<boolean> {
  const { state, from } = moves[move];
  const interrupted = move === 'interrupted' ? 1 : 0;
  const moved = await trx
    .updateTable('progress')
    .set({ state, interrupted, cause: null, active_at: scope.db.now(), ...(forced && { forced: 1 }) })
    .where('campaign', '=', campaign)
    .where('state', 'in', from)
    .returning('campaign')
    .executeTakeFirst();
  return moved !== undefined;
}

/** Keeps the campaign's state as it is until the transaction ends. */
export async function lockCampaign(trx: Sql, scope: Scope, campaign: number): Promise<void> {
  await scope.db.dialect.lock(trx.selectFrom('progress').select('campaign').where('campaign', '=', campaign)).execute();
}

/** For a later run of its job. The rate that the job always asks for must not undo one that a person has set since. */
export async function resumeAsJob(
  trx: Sql,
  scope: Scope,
  { id, header }: CampaignRecord,
  rate?: number,
): Promise<void> {
  const askedRate = rate ?? header.askedRate;
  await moveCampaign(trx, scope, id, 'running');
  await trx
    .updateTable('campaigns')
    .set({ header: JSON.stringify({ ...header, askedRate, resumedAtMs: scope.db.now() }) })
    .where('id', '=', id)
    .execute();
  if (askedRate !== header.askedRate) await setCampaignRate(trx, id, askedRate ?? null);
}

/** The running campaigns to which nothing has happened since `sinceMs`. */
export async function listIdleCampaigns(scope: Scope, sinceMs: number): Promise<CampaignRecord[]> {
  const rows = await selectCampaigns(scope.db.sql)
    .where('progress.scope', '=', scope.id)
    .where('state', '=', 'running')
    .where('active_at', '<', sinceMs)
    .where('id', '<>', scope.singles)
    .execute();
  return rows.map(campaignRecord);
}

/** Pauses it as interrupted, unless something has happened to it since it was read. It stays as idle as it was. */
export async function pauseIdleCampaign(
  scope: Scope,
  { id, activeAtMs }: CampaignRecord,
  cause: string,
): Promise<void> {
  await scope.db.write((trx) =>
    trx
      .updateTable('progress')
      .set({ state: 'paused', interrupted: 1, cause })
      .where('campaign', '=', id)
      .where('state', '=', 'running')
      .where('active_at', '=', activeAtMs)
      .execute(),
  );
}

export async function setCampaignRate(trx: Sql, campaign: number, rate: number | null): Promise<void> {
  await trx.updateTable('progress').set({ rate }).where('campaign', '=', campaign).execute();
}
