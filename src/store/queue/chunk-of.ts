import type { Sql } from '../database.js';

/** Where a campaign's unsent rows of one block wait. Nothing if all have ended or been moved. */
export function findChunkOf(sql: Sql, campaign: number, block: number) {
  return sql
    .selectFrom('chunks')
    .select(['queue', 'due_at as dueAtMs'])
    .where('campaign', '=', campaign)
    .where('block', '=', block)
    .executeTakeFirst();
}
