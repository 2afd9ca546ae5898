import { sql } from 'kysely';
import { type CampaignState, type Counts, type Outcome, outcomes } from '../contract/states.js';
import type { Database, Sql } from './database.js';
import { last } from './hints.js';

export const noCounts = (): Counts => ({
  total: 0,
  accepted: 0,
  dead: 0,
  failed: 0,
  expired: 0,
  unknown: 0,
  skipped: 0,
  cancelled: 0,
  pending: 0,
});

/** Rows newly taken or newly settled. */
export type Tally = Partial<Record<Outcome | 'taken' | 'maybeSent', number>>;

/**
 * Adds to a campaign's counts, and finishes it when that leaves nothing pending. Single sends never finish. `haltFor`
 * halts a running campaign, with that cause. With `isLast`, no statement may follow in the transaction.
 */
export async function addProgress(
  trx: Sql,
  { db, singles }: { db: Database; singles: number },
  campaign: number,
  tally: Tally & { haltFor?: string },
  isLast = false,
): Promise<{ state: CampaignState; pending: number }> {
  const { taken = 0, maybeSent = 0, haltFor } = tally;
  const settled = outcomes.map((outcome) => ({ outcome, count: tally[outcome] ?? 0 })).filter(({ count }) => count > 0);
  const pending = sql`pending + ${taken - settled.reduce((sum, { count }) => sum + count, 0)}`;
  const changes = [
    sql`total = total + ${taken}, pending = ${pending}, maybe_sent = maybe_sent + ${maybeSent}, active_at = ${db.now()}`,
    ...settled.map(({ outcome, count }) => sql`${sql.ref(outcome)} = ${sql.ref(outcome)} + ${count}`),
  ];
  if (campaign !== singles) {
    const halts = haltFor === undefined ? sql`false` : sql`state = 'running' and ${pending} > 0`;
    changes.push(sql`state = case
      when ${pending} = 0 and state <> 'cancelled' then 'finished' when ${halts} then 'halted' else state end`);
    if (haltFor !== undefined) changes.push(sql`cause = case when ${halts} then ${haltFor} else cause end`);
  }
  const { rows } = await sql<{ state: CampaignState; pending: number }>`
    update ${sql.table('progress')} set ${sql.join(changes)}
    where campaign = ${campaign} returning state, pending ${isLast ? last : sql``}`.execute(trx);
  const [progress] = rows;
  if (!progress) throw new Error(`campaign ${campaign} has no progress row`);
  return progress;
}
