// A restored backup knows nothing of what its original went on to do. These steps assume the worst of that.
import { sql } from 'kysely';
import { type CampaignState, unfinishedStates } from '../../contract/states.js';
import { moveCampaign } from '../campaigns/controls.js';
import type { Database, Sql } from '../database.js';
import { mark } from '../queue/marks.js';
import { blockSize } from '../rows/row.js';
import type { Scope } from '../scope.js';

/** The time of the last thing that the store recorded. */
export async function readLastActivityMs(trx: Sql): Promise<number> {
  const latest = sql<{ at: number | null }>`select max(at) as at from (
    select max(at) as at from ${sql.table('audit')} union all select max(active_at) from ${sql.table('progress')}
  ) as times`;
  return (await latest.execute(trx)).rows[0]?.at ?? 0;
}

/** A campaign that has not ended, or a project's single sends. */
export interface Unfinished {
  campaign: number;
  /** Empty for single sends. */
  name: string;
  project: string;
  destination: string;
  state: CampaignState;
  pending: number;
}

export function listUnfinished(trx: Sql): Promise<Unfinished[]> {
  return trx
    .selectFrom('progress')
    .innerJoin('campaigns', 'campaigns.id', 'progress.campaign')
    .innerJoin('scopes', 'scopes.id', 'progress.scope')
    .select(['campaign', 'name', 'project', 'destination', 'state', 'pending'])
    .where('state', 'in', unfinishedStates)
    .where('pending', '>', 0)
    .orderBy('campaign')
    .execute();
}

/**
 * Gives an intent to each of the campaign's rows that has fallen due, so that it is treated as after a crash. Its state
 * is no guide, since it may have been resumed or approved. Returns how many rows that is. End all leases first.
 */
export async function markAsMaybeSent(trx: Sql, campaign: number, nowMs: number): Promise<number> {
  const char = (code: number) => sql.lit(String.fromCharCode(code));
  const allWaiting = sql.lit(String.fromCharCode(mark.waiting).repeat(blockSize));
  const marks = sql`case when marks = '' then substr(${allWaiting}, 1, remaining) else marks end`;
  const intent = sql`case when route = 'new' then ${char(mark.intended + 1)} else ${char(mark.intended)} end`;
  const isDue = sql<boolean>`campaign = ${campaign} and holder is null and due_at <= ${nowMs}`;
  await trx
    .updateTable('chunks')
    .set({
      marks: sql`replace(${marks}, ${char(mark.waiting)}, ${intent})`,
      version: trx.selectFrom('progress').select('version').where('campaign', '=', campaign),
    })
    .where(isDue)
    .execute();
  const { rows } = await trx
    .selectFrom('chunks')
    .select(({ fn }) => fn.sum<number | null>('remaining').as('rows'))
    .where(isDue)
    .executeTakeFirstOrThrow();
  return rows ?? 0;
}

/** As a person pauses one, so that no rerun resumes it. Returns false for one that awaits approval, and so stays as it is. */
export async function pauseWithCause(trx: Sql, scope: Scope, campaign: number, cause: string): Promise<boolean> {
  if (!(await moveCampaign(trx, scope, campaign, 'paused'))) return false;
  await trx.updateTable('progress').set({ cause }).where('campaign', '=', campaign).execute();
  return true;
}

/** Their numbers leave the store: in the ids of single sends, in the tags of notifications, and in the audit log. */
const publicIds = ['blocks', 'campaigns', 'audit'];
/** Over three months of a thousand a second. */
const minSkippedIds = 10_000_000_000;

/** Skips the ids that may have been given out since. The skip varies, since one backup may be restored twice. */
export async function skipGivenIds(trx: Sql, { dialect }: Database): Promise<void> {
  const lastIds = await dialect.tables.lastIds(trx);
  const skip = Math.floor(minSkippedIds * (1 + 9 * Math.random()));
  for (const table of publicIds) await dialect.tables.setLastId(trx, table, (lastIds.get(table) ?? 0) + skip);
}

/** A draft may have been launched since, and a ticket used. Retention removes the drafts' audiences. */
export async function forgetUnlaunched(trx: Sql): Promise<void> {
  for (const table of ['drafts', 'tickets', 'uploads', 'upload_pieces'] as const) await trx.deleteFrom(table).execute();
}
