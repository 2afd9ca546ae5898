import { sql } from 'kysely';
import type { Database, Sql } from './database.js';
import { last } from './hints.js';
import { type CampaignState, type Counts, type Outcome, outcomes } from './schema.js';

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
 * Adds to a campaign's counts, and finishes it when that leaves nothing pending. Single sends never finish. With
 * `isLast`, no statement may follow in the transaction.
 */
export async function addProgress(
  trx: Sql,
  { db, singles }: { db: Database; singles: number },
  campaign: number,
  tally: Tally,
  isLast = false,
): Promise<{ state: CampaignState; pending: number }> {
  const taken = tally.taken ?? 0;
  const change = taken - outcomes.reduce((sum, outcome) => sum + (tally[outcome] ?? 0), 0);
  const added = outcomes
    .filter((outcome) => tally[outcome])
    .map((outcome) => sql`${sql.ref(outcome)} = ${sql.ref(outcome)} + ${tally[outcome]}`);
  if (campaign !== singles)
    added.push(sql`state = case when pending + ${change} = 0 and state <> 'cancelled' then 'finished' else state end`);
  const { rows } = await sql<{ state: CampaignState; pending: number }>`update ${sql.table('progress')} set ${sql.join([
    sql`total = total + ${taken}, pending = pending + ${change}, maybe_sent = maybe_sent + ${tally.maybeSent ?? 0}, active_at = ${db.now()}`,
    ...added,
  ])} where campaign = ${campaign} returning state, pending ${isLast ? last : sql``}`.execute(trx);
  const [progress] = rows;
  if (!progress) throw new Error(`campaign ${campaign} has no progress row`);
  return progress;
}
