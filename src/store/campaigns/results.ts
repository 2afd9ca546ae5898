import { mayContain, pack, type Result, type Row, unpack } from '../audiences/rows.js';
import { breathe, type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';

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

const blocksPerPage = 8;

/** An audience's blocks, a few at a time, in the order stored. With `containing`, those without that text are passed over. */
export async function* readBlocks(
  scope: Scope,
  audience: number,
  containing?: string,
): AsyncGenerator<{ id: number; rows: Row[] }[]> {
  for (let after = 0; ; await breathe()) {
    const blocks = await scope.db.sql
      .selectFrom('blocks')
      .select(['id', 'payload'])
      .where('audience', '=', audience)
      .where('id', '>', after)
      .orderBy('id')
      .limit(blocksPerPage)
      .execute();
    const last = blocks.at(-1);
    if (!last) return;
    after = last.id;
    yield blocks
      .filter(({ payload }) => containing === undefined || mayContain(payload, containing))
      .map(({ id, payload }) => ({ id, rows: unpack<Row>(payload) }));
  }
}
