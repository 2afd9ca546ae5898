import type { Sql } from '../drivers/dialect.js';
import { digestOf } from '../people/digests.js';
import { slices } from '../slices.js';
import type { PackedBlock } from './blocks.js';

/** Takes blocks with their ids. */
export async function insertColumns(trx: Sql, blocks: readonly [PackedBlock, number][]): Promise<void> {
  const rows = blocks.flatMap(([{ columns = [] }, block]) =>
    columns.map(({ name, payload }) => ({ block, name_digest: digestOf(name), payload })),
  );
  for (const some of slices(rows)) await trx.insertInto('block_columns').values(some).execute();
}
