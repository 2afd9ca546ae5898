// The targets of a few rows of each block, for a campaign that copies rows which are scattered over a saved audience.
import { sql } from 'kysely';
import type { Database } from '../database.js';
import { targetsAt } from './blocks.js';

/** A block that holds its rows, and some of its slots in rising order. */
export interface WantedRows {
  id: number;
  slots: number[];
}

/** In the order of `wanted`. A block that does not exist is left out. */
export async function readTargets(
  { sql: from, dialect }: Database,
  wanted: readonly WantedRows[],
): Promise<string[][]> {
  if (wanted.length === 0) return [];
  const slotsById = JSON.stringify(Object.fromEntries(wanted.map(({ id, slots }) => [id, slots])));
  const picked = dialect.pickLines?.(sql.ref('targets'), sql`${slotsById}::jsonb -> id::text`);
  const ids = wanted.map(({ id }) => id);
  const blocks = await from
    .selectFrom('blocks')
    .select(['id', (picked ?? sql<string>`targets`).as('targets')])
    .select(sql<string | null>`case when targets is null then payload end`.as('payload'))
    .where(dialect.isAmong('id', ids))
    .execute();
  const byId = new Map(blocks.map((block) => [block.id, block]));
  return wanted.flatMap(({ id, slots }) => {
    const block = byId.get(id);
    if (!block) return [];
    if (block.payload !== null) return [targetsAt({ payload: block.payload }, slots)];
    return [picked ? block.targets.split('\n') : targetsAt({ targets: block.targets }, slots)];
  });
}
