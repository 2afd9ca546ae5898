import { PushpaceError } from '../../contract/errors.js';
import { breathe, type Sql, slices } from '../database.js';
import type { IndexWriter } from '../people/index-writer.js';
import type { Scope } from '../scope.js';
import { blockValues, type PackedBlock } from './blocks.js';
import { insertColumns } from './write-columns.js';

/** About a megabyte. A driver makes several copies of a statement, and frees large ones late. */
const blocksPerStatement = 10;

async function insertBlocks(trx: Sql, index: IndexWriter, blocks: readonly PackedBlock[]): Promise<void> {
  for (const some of slices(blocks, blocksPerStatement)) {
    const inserted = await trx
      .insertInto('blocks')
      .values(some.map((block) => ({ audience: index.audience, ...blockValues(block) })))
      .returning('id')
      .execute();
    // Ids count up in the order of the values, though `returning` promises no order.
    const ids = inserted.map(({ id }) => id).sort((a, b) => a - b);
    const stored = some.map((block, place): [PackedBlock, number] => [block, ids[place] as number]);
    await insertColumns(trx, stored);
    // A view is found through its source.
    for (const [{ digests }, id] of stored) if (digests) await index.addRows(trx, id, digests);
  }
}

export const lostPart = () =>
  new PushpaceError('store-failed', 'The store lost part of the audience while it was being loaded. Try again');

/**
 * One commit of a load. It is refused if a failover has lost the audience, since nothing would ever delete what it wrote,
 * or the block that it changes, whose id may be another's by now.
 */
function writeToAudience<Result>(
  scope: Scope,
  { audience, block }: { audience: number; block?: number },
  work: (trx: Sql) => Promise<Result>,
): Promise<Result> {
  return scope.db.write(async (trx) => {
    let touch = trx.updateTable('audiences').set({ touched_at: scope.db.now() }).where('id', '=', audience);
    if (block !== undefined)
      touch = touch.where('id', '=', trx.selectFrom('blocks').select('audience').where('blocks.id', '=', block));
    if (!(await touch.returning('id').executeTakeFirst())) throw lostPart();
    return work(trx);
  });
}

/** Adds them to the audience that `index` is for. Call `finishBlocks` after the last. */
export function addBlocks(scope: Scope, index: IndexWriter, blocks: readonly PackedBlock[]): Promise<void> {
  return writeToAudience(scope, index, (trx) => insertBlocks(trx, index, blocks));
}

export async function finishBlocks(scope: Scope, index: IndexWriter): Promise<void> {
  while (await writeToAudience(scope, index, (trx) => index.flushSome(trx))) await breathe();
}

export async function deleteBlocks(trx: Sql, ids: readonly number[]): Promise<void> {
  for (const table of ['block_columns', 'shared_devices'] as const)
    await trx.deleteFrom(table).where('block', 'in', ids).execute();
  await trx.deleteFrom('blocks').where('id', 'in', ids).execute();
}

/** Only for an audience that is still being loaded, since nothing may refer to the block. */
export function replaceBlock(scope: Scope, index: IndexWriter, id: number, blocks: readonly PackedBlock[]) {
  return writeToAudience(scope, { audience: index.audience, block: id }, async (trx) => {
    await deleteBlocks(trx, [id]);
    await insertBlocks(trx, index, blocks);
  });
}

/** Only for an audience that is still being loaded, since a campaign knows its cohorts by number. */
export async function renumberCohort(scope: Scope, audience: number, from: number, to: number): Promise<void> {
  const ofCohort = scope.db.sql.selectFrom('blocks').where('audience', '=', audience).where('cohort', '=', from);
  const ids = (await ofCohort.select('id').execute()).map(({ id }) => id);
  for (const some of slices(ids, blocksPerStatement)) {
    await writeToAudience(scope, { audience }, (trx) =>
      trx.updateTable('blocks').set({ cohort: to }).where('audience', '=', audience).where('id', 'in', some).execute(),
    );
    await breathe();
  }
}

/** Records the further user ids of some of a block's rows, by slot. */
export async function insertOtherUserIds(
  scope: Scope,
  audience: number,
  block: number,
  userIds: Record<number, string[]>,
): Promise<void> {
  await writeToAudience(scope, { audience, block }, (trx) =>
    trx
      .insertInto('shared_devices')
      .values({ block, user_ids: JSON.stringify(userIds) })
      .execute(),
  );
}
