// A chunk is one block's unfinished work for one campaign. It is the unit that workers claim.

import { sql } from 'kysely';
import { messageOf, PushpaceError } from '../../contract/errors.js';
import { invariant } from '../../runtime/invariant.js';
import { rowsOf, type StoredBlock } from '../audiences/blocks.js';
import { selectBlocks, wholeRows } from '../audiences/read-blocks.js';
import { type Sql, slices } from '../database.js';
import { last } from '../drivers/hints.js';
import { holdLease, type Stamp } from '../fleet/workers.js';
import { pack } from '../rows/pack.js';
import { blockSize, type Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { kindOfQueue } from './queues.js';

export interface Chunk {
  id: number;
  campaign: number;
  block: number;
  queue: number;
  deadline: number;
  marks: string;
  /** The version of its campaign's message that the intents in `marks` were for. */
  version: number;
  rows: Row[];
  /** No audience shares its block, so the block goes when the chunk does. */
  ownsBlock: boolean;
}

/** Rows that bring their own block: single sends, retries and postponed rows. */
export interface NewChunk {
  campaign: number;
  queue: number;
  route: string;
  dueAt: number;
  deadline: number;
  rows: Row[];
  holder?: string;
  marks?: string;
}

/** A block may hold a million characters, so few go in one statement. */
const chunksPerInsert = 50;

type PackedChunk = ReturnType<typeof packChunks>[number];

/** Turns chunks into table rows. That takes time, and is best done with no lock held. */
export const packChunks = (chunks: readonly NewChunk[]) =>
  chunks.map(({ campaign, queue, route, dueAt, deadline, rows, holder = null, marks = '' }) => ({
    rows,
    block: { size: rows.length, cohort: 0, payload: pack(rows) },
    chunk: {
      campaign,
      queue,
      route,
      due_at: Math.ceil(dueAt),
      deadline: Math.floor(deadline),
      holder,
      remaining: rows.length,
      marks,
    },
  }));

/** Pairs each inserted value with its new key. */
function withKeys<T>(values: readonly T[], keys: readonly { id: number }[]): [T, number][] {
  // Keys count up in the order of the values, though `returning` promises no order.
  const ids = keys.map(({ id }) => id).sort((a, b) => a - b);
  return values.map((value, index) => {
    const id = ids[index];
    invariant(id !== undefined, 'every inserted row has a key');
    return [value, id];
  });
}

/** Returns them with their blocks' ids. */
export async function storeChunks(trx: Sql, packed: readonly PackedChunk[]): Promise<[PackedChunk, number][]> {
  const stored: [PackedChunk, number][] = [];
  for (const some of slices(packed, chunksPerInsert)) {
    const blocks = some.map(({ block }) => block);
    const withBlocks = withKeys(some, await trx.insertInto('blocks').values(blocks).returning('id').execute());
    await trx
      .insertInto('chunks')
      .values(withBlocks.map(([{ chunk }, block]) => ({ ...chunk, block })))
      .execute();
    stored.push(...withBlocks);
  }
  return stored;
}

/** As `storeChunks`, at the price of one more round trip for the chunks' own ids. */
export async function insertChunks(trx: Sql, chunks: readonly NewChunk[]): Promise<Chunk[]> {
  const inserted: Chunk[] = [];
  for (const some of slices(await storeChunks(trx, packChunks(chunks)))) {
    const blocks = some.map(([, block]) => block);
    const keys = await trx.selectFrom('chunks').select('id').where('block', 'in', blocks).execute();
    for (const [[{ chunk, rows }, block], id] of withKeys(some, keys))
      inserted.push({ ...chunk, id, block, rows, version: 0, ownsBlock: true });
  }
  return inserted;
}

export async function deleteChunks(
  trx: Sql,
  chunks: readonly Pick<Chunk, 'id' | 'block' | 'ownsBlock'>[],
): Promise<void> {
  for (const some of slices(chunks)) {
    await trx
      .deleteFrom('chunks')
      .where(
        'id',
        'in',
        some.map(({ id }) => id),
      )
      .execute();
    const blocks = some.filter(({ ownsBlock }) => ownsBlock).map(({ block }) => block);
    if (blocks.length > 0)
      await trx.deleteFrom('blocks').where('id', 'in', blocks).where('audience', 'is', null).execute();
  }
}

/** Asks for chunks whose deadline has come, from whichever queue. */
export const overdueQueue = -1;

export interface Want {
  campaign: number;
  queue: number;
  rows: number;
  /** The version of the campaign's message that the worker has. */
  version?: number;
}

/** Retries and single sends come in small chunks, so one claim may need many. */
export const maxChunksPerClaim = 64;

/** A campaign's stored rows are missing or damaged. */
export class UnreadableChunk extends PushpaceError {
  constructor(
    readonly campaignId: number,
    problem: string,
  ) {
    super('store-failed', problem);
  }
}

type FreeChunk = Omit<Chunk, 'rows' | 'ownsBlock'> & { remaining: number };

/**
 * Takes at least the rows wanted from each queue, or all that are due. Returns one list for each want. If it throws
 * `UnreadableChunk`, the worker holds the chunks all the same.
 */
export async function claim(
  scope: Scope,
  stamp: Stamp,
  routes: readonly string[],
  wants: readonly Want[],
): Promise<Chunk[][]> {
  const claimed: FreeChunk[][] = [];
  const withRows = await scope.db.write(async (trx) => {
    await holdLease(trx, stamp);
    for (const want of wants) {
      const chunks = await lockDue(trx, scope, routes, want);
      claimed.push(chunks);
      const ids = chunks.map(({ id }) => id);
      if (ids.length > 0)
        await trx
          .updateTable('chunks')
          .set({ holder: stamp.worker, version: want.version })
          .where('id', 'in', ids)
          .execute();
    }
    return readChunkBlocks(trx, claimed.flat(), true);
  });
  const read = (chunk: FreeChunk) => {
    try {
      return withRows(chunk);
    } catch (error) {
      throw new UnreadableChunk(chunk.campaign, `A block of rows cannot be read (${messageOf(error)})`);
    }
  };
  return claimed.map((chunks) => chunks.map(read));
}

/** The first free chunks that together hold the rows wanted. */
async function lockDue(
  trx: Sql,
  { db, singles }: Scope,
  routes: readonly string[],
  { campaign, queue, rows }: Want,
): Promise<FreeChunk[]> {
  const free = trx
    .selectFrom('chunks')
    .select(['id', 'campaign', 'block', 'queue', 'deadline', 'marks', 'version', 'remaining'])
    .where('campaign', '=', campaign)
    .where('holder', 'is', null);
  const due =
    queue === overdueQueue
      ? free.where('deadline', '<=', db.now()).orderBy('deadline')
      : free
          .where('queue', '=', queue)
          .where('due_at', '<=', db.now())
          .where('rests_until', '<=', db.now())
          .where('route', 'in', routes)
          .orderBy('due_at')
          .orderBy('id');
  const lockFirst = (limit: number) => db.dialect.lock(due.limit(Math.min(limit, maxChunksPerClaim)), 'skip').execute();
  // No more are locked than are likely to be taken. First tries come in whole blocks, unless they were postponed.
  const wholeBlocks = campaign !== singles && queue !== overdueQueue && !kindOfQueue(queue).retry;
  const likely = wholeBlocks ? Math.ceil(rows / blockSize) + 1 : rows;
  let found = await lockFirst(likely);
  if (found.length === likely && found.reduce((sum, { remaining }) => sum + remaining, 0) < rows)
    found = await lockFirst(rows);

  const taken: FreeChunk[] = [];
  let takenRows = 0;
  for (const chunk of found) {
    if (takenRows >= rows) break;
    taken.push(chunk);
    takenRows += chunk.remaining;
  }
  return taken;
}

/** Returns a function that gives one of these chunks its rows. That takes time, and is best done with no lock held. */
export async function readChunkBlocks(trx: Sql, chunks: readonly { block: number }[], isLast = false) {
  const blocks = new Map<number, StoredBlock>();
  const pages = [...slices(chunks.map(({ block }) => block))];
  for (const some of pages) {
    const query = selectBlocks(trx, some, wholeRows);
    for (const row of await (isLast && some === pages.at(-1) ? query.modifyEnd(last) : query).execute())
      blocks.set(row.id, row);
  }
  return <T extends { block: number }>(chunk: T): T & Pick<Chunk, 'rows' | 'ownsBlock'> => {
    const block = blocks.get(chunk.block);
    if (!block) throw new Error(`block ${chunk.block} is missing`);
    return { ...chunk, rows: rowsOf(block), ownsBlock: block.audience === null };
  };
}

/** Rows waiting or being sent, by campaign and queue, and when the first of them is due. */
export function backlog(scope: Scope): Promise<{ campaign: number; queue: number; rows: number; dueAt: number }[]> {
  return scope.db.sql
    .selectFrom('chunks')
    .innerJoin('progress', 'progress.campaign', 'chunks.campaign')
    .select(({ fn }) => [
      'chunks.campaign',
      'queue',
      fn.sum<number>('remaining').as('rows'),
      sql<number>`min(case when rests_until > due_at then rests_until else due_at end)`.as('dueAt'),
    ])
    .where('progress.scope', '=', scope.id)
    .groupBy(['chunks.campaign', 'queue'])
    .execute();
}
