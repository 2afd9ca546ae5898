import { type Sql, slices } from '../database.js';
import { pack, unpack } from '../rows/pack.js';
import type { Result } from '../rows/row.js';

export interface BlockResults {
  campaign: number;
  block: number;
  results: Result[];
}

export const packResults = (groups: readonly BlockResults[], at: number) =>
  groups.map(({ campaign, block, results }) => ({ campaign, block, size: results.length, at, payload: pack(results) }));

export async function appendResults(trx: Sql, packed: ReturnType<typeof packResults>): Promise<void> {
  for (const some of slices(packed, 100)) await trx.insertInto('results').values(some).execute();
}

/** The latest record of each slot, by block. */
export async function readResults(
  sql: Sql,
  campaign: number,
  blocks: readonly number[],
): Promise<Map<number, (Result | undefined)[]>> {
  const byBlock = new Map<number, Result[]>();
  for (const some of slices(blocks)) {
    const rows = await sql
      .selectFrom('results')
      .select(['block', 'payload'])
      .where('campaign', '=', campaign)
      .where('block', 'in', some)
      .orderBy('block')
      .orderBy('id')
      .execute();
    for (const { block, payload } of rows) {
      const slots = byBlock.get(block) ?? [];
      byBlock.set(block, slots);
      for (const result of unpack<Result>(payload)) slots[result.slot] = result;
    }
  }
  return byBlock;
}
