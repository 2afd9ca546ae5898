// Whom each single send was for. Its block goes once it has been sent, so this is kept beside its results, without the
// message. Retention adds it to the lookup index a minute or two later, and a lookup reads through what is newer.

import { breathe, type Sql, slices } from '../database.js';
import { IndexWriter, maxBlockDistance } from '../people/index-writer.js';
import { type Match, singlesAudience } from '../people/lookup-index.js';
import { hashRows, type RowDigests, rowsIn } from '../people/row-digests.js';
import { mayContain, pack, unpack } from '../rows/pack.js';
import type { Row } from '../rows/row.js';
import { readDocuments, type Scope, writeDocument } from '../scope.js';

export type SingleRecipient = Pick<Row, 'kind' | 'target' | 'userId' | 'category' | 'dryRun' | 'erased'> & {
  slot: number;
};

export interface RecipientBlock {
  block: number;
  takenAtMs: number;
  recipients: SingleRecipient[];
}

/** A place in the order in which blocks were taken. */
interface Position {
  at: number;
  block: number;
}

/** In PostgreSQL a block may commit after a newer one, but never this long after: its writer would have been evicted. */
const indexAfterMs = 60_000;
const blocksPerPage = 100;
const maxRowsPerStep = 100_000;

/** A row's slot is its place in `rows`, unless it has one of its own. */
export async function keepRecipients(
  trx: Sql,
  scope: Scope,
  blocks: readonly { block: number; rows: readonly Row[] }[],
): Promise<void> {
  const values = blocks.map(({ block, rows }) => {
    const recipients = rows.map(
      ({ kind, target, userId, category, dryRun, erased, slot }, index): SingleRecipient => ({
        slot: slot ?? index,
        kind,
        target,
        userId,
        category,
        dryRun,
        erased,
      }),
    );
    return { scope: scope.id, block, at: scope.db.now(), payload: pack(recipients) };
  });
  for (const some of slices(values, blocksPerPage)) {
    await trx
      .insertInto('single_recipients')
      .values(some)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** Forgets those of these blocks that have neither a result nor a waiting chunk. */
export async function forgetRecipients(trx: Sql, scope: Scope, blocks: readonly number[]): Promise<void> {
  const used = (table: 'results' | 'chunks') =>
    trx.selectFrom(table).select('block').where('campaign', '=', scope.singles).where('block', 'in', blocks);
  await trx
    .deleteFrom('single_recipients')
    .where('scope', '=', scope.id)
    .where('block', 'in', blocks)
    .where('block', 'not in', used('results'))
    .where('block', 'not in', used('chunks'))
    .execute();
}

const selectBlocks = (scope: Scope) =>
  scope.db.sql.selectFrom('single_recipients').select(['block', 'at', 'payload']).where('scope', '=', scope.id);

async function readIndexedUntil(from: Sql, scope: Scope): Promise<Position> {
  const { singlesIndexedUntil } = (await readDocuments(from, scope)) as { singlesIndexedUntil?: Position };
  return singlesIndexedUntil ?? { at: 0, block: 0 };
}

async function* blocksAfter(scope: Scope, from: Position, untilMs = Number.MAX_SAFE_INTEGER) {
  for (let after = from; ; await breathe()) {
    const { at, block } = after;
    const page = await selectBlocks(scope)
      .where('at', '>=', at)
      .where('at', '<', untilMs)
      .where(({ or, eb }) => or([eb('at', '>', at), eb('block', '>', block)]))
      .orderBy('at')
      .orderBy('block')
      .limit(blocksPerPage)
      .execute();
    const last = page.at(-1);
    if (!last) return;
    yield* page;
    after = last;
  }
}

/** Returns false when there was nothing to index. */
async function indexNextBlocks(scope: Scope, untilMs: number): Promise<boolean> {
  const from = await readIndexedUntil(scope.db.sql, scope);
  const blocks: { block: number; digests: RowDigests }[] = [];
  let until = from;
  let count = 0;
  for await (const { at, block, payload } of blocksAfter(scope, from, untilMs)) {
    const digests = hashRows(unpack<SingleRecipient>(payload));
    blocks.push({ block, digests });
    until = { at, block };
    count += rowsIn(digests);
    if (count >= maxRowsPerStep || blocks.length > maxBlockDistance) break;
  }
  if (blocks.length === 0) return false;
  await scope.db.tidy(async (trx) => {
    // Another process has done the same meanwhile.
    if ((await readIndexedUntil(trx, scope)).block !== from.block) return;
    const index = new IndexWriter(scope, singlesAudience);
    for (const { block, digests } of blocks.sort((a, b) => a.block - b.block)) await index.addRows(trx, block, digests);
    await index.flush(trx);
    await writeDocument(trx, scope, 'singlesIndexedUntil', until);
  });
  return true;
}

async function forgetEmptySegments(scope: Scope): Promise<void> {
  const { sql } = scope.db;
  const segments = sql.selectFrom('lookup_index').where('audience', '=', singlesAudience).where('scope', '=', scope.id);
  // Read first, so that no segment that is added meanwhile can pass for an empty one.
  const newest = await segments.select('first_block').orderBy('first_block', 'desc').limit(1).executeTakeFirst();
  if (!newest) return;
  const oldest = await selectBlocks(scope).clearSelect().select('block').orderBy('block').limit(1).executeTakeFirst();
  const lastEmpty = oldest ? oldest.block - maxBlockDistance - 1 : newest.first_block;
  if (!(await segments.select('bucket').where('first_block', '<=', lastEmpty).limit(1).executeTakeFirst())) return;
  await scope.db.tidy((trx) =>
    trx
      .deleteFrom('lookup_index')
      .where('audience', '=', singlesAudience)
      .where('scope', '=', scope.id)
      .where('first_block', '<=', lastEmpty)
      .execute(),
  );
}

/** Brings the single sends' part of the lookup index up to date, at both ends. */
export async function indexRecipients(scope: Scope, stopped: () => boolean): Promise<void> {
  const untilMs = scope.db.now() - indexAfterMs;
  await forgetEmptySegments(scope);
  while (!stopped()) if (!(await indexNextBlocks(scope, untilMs))) return;
}

/**
 * The blocks that are not in the index yet, or those of them that may hold `who`. Ask before asking the index, or some
 * could be in neither.
 */
export async function findUnindexed(scope: Scope, who?: string): Promise<number[]> {
  const found: number[] = [];
  for await (const { block, payload } of blocksAfter(scope, await readIndexedUntil(scope.db.sql, scope)))
    if (who === undefined || mayContain(payload, who)) found.push(block);
  return found;
}

export const singleBlocksIn = (matches: readonly Match[]): number[] =>
  matches.filter(({ audience }) => audience === singlesAudience).map(({ block }) => block);

/** Leaves out those that retention has removed. */
export async function readRecipients(scope: Scope, blocks: readonly number[]): Promise<RecipientBlock[]> {
  const rows = await selectBlocks(scope).where('block', 'in', blocks).execute();
  return rows.map(({ block, at, payload }) => ({ block, takenAtMs: at, recipients: unpack<SingleRecipient>(payload) }));
}
