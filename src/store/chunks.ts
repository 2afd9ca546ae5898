import { sql } from 'kysely';
import { type Sql, slices } from './database.js';
import { last } from './hints.js';
import { allQueues, blockSize, pack, type Row, unpack } from './rows.js';
import type { Scope } from './scope.js';
import { holdLease } from './workers.js';

export interface Chunk {
  id: number;
  campaign: number;
  block: number;
  queue: number;
  deadline: number;
  marks: string;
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

/** Keys count up in the order of the values, though `returning` promises no order. */
const inOrder = (rows: { id: number }[]) => rows.map(({ id }) => id).sort((a, b) => a - b);

export const packChunks = (chunks: readonly NewChunk[]) =>
  chunks.map(({ campaign, queue, route, dueAt, deadline, rows, holder = null, marks = '' }) => ({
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

/** Returns their blocks' ids. */
export async function storeChunks(trx: Sql, packed: ReturnType<typeof packChunks>): Promise<number[]> {
  const ids: number[] = [];
  for (const some of slices(packed, 50)) {
    const blocks = inOrder(
      await trx
        .insertInto('blocks')
        .values(some.map(({ block }) => block))
        .returning('id')
        .execute(),
    );
    await trx
      .insertInto('chunks')
      .values(some.map(({ chunk }, index) => ({ ...chunk, block: blocks[index] ?? 0 })))
      .execute();
    ids.push(...blocks);
  }
  return ids;
}

export async function insertChunks(trx: Sql, chunks: readonly NewChunk[]): Promise<Chunk[]> {
  const packed = packChunks(chunks);
  const blocks = await storeChunks(trx, packed);
  const ids: number[] = [];
  for (const some of slices(blocks))
    ids.push(...inOrder(await trx.selectFrom('chunks').select('id').where('block', 'in', some).execute()));
  return packed.map(({ chunk }, index) => ({
    ...chunk,
    id: ids[index] ?? 0,
    block: blocks[index] ?? 0,
    rows: chunks[index]?.rows ?? [],
    ownsBlock: true,
  }));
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
}

/** Retries and single sends come in small chunks, so one claim may need many. */
export const maxChunksPerClaim = 64;

/** Takes at least the rows wanted from each queue, or all that are due. Returns one list for each want. */
export async function claim(
  scope: Scope,
  worker: string,
  routes: readonly string[],
  wants: readonly Want[],
): Promise<Chunk[][]> {
  const { db } = scope;
  const claimed: Omit<Chunk, 'rows' | 'ownsBlock'>[][] = [];
  const withRows = await db.write(async (trx) => {
    await holdLease(trx, worker);
    for (const { campaign, queue, rows } of wants) {
      const free = trx
        .selectFrom('chunks')
        .select(['id', 'campaign', 'block', 'queue', 'deadline', 'marks', 'remaining'])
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
      const lockFirst = (limit: number) =>
        db.dialect.lock(due.limit(Math.min(limit, maxChunksPerClaim)), 'skip').execute();
      // No more are locked than are likely to be taken. First tries come in whole blocks, unless they were postponed.
      const likely = campaign !== scope.singles && queue % 2 === 0 ? Math.ceil(rows / blockSize) + 1 : rows;
      let found = await lockFirst(likely);
      if (found.length === likely && found.reduce((sum, { remaining }) => sum + remaining, 0) < rows)
        found = await lockFirst(rows);
      let needed = rows;
      const taken = found.filter(({ remaining }) => {
        needed -= remaining;
        return needed + remaining > 0;
      });
      claimed.push(taken);
      const ids = taken.map(({ id }) => id);
      if (ids.length > 0) await trx.updateTable('chunks').set({ holder: worker }).where('id', 'in', ids).execute();
    }
    return readChunkBlocks(trx, claimed.flat(), true);
  });
  return claimed.map((chunks) => chunks.map(withRows));
}

/** Returns a function that gives one of these chunks its rows. That takes time, and is best done with no lock held. */
export async function readChunkBlocks(trx: Sql, chunks: readonly { block: number }[], isLast = false) {
  const blocks = new Map<number, { audience: number | null; payload: string }>();
  const pages = [...slices(chunks.map(({ block }) => block))];
  for (const some of pages) {
    const query = trx.selectFrom('blocks').select(['id', 'audience', 'payload']).where('id', 'in', some);
    for (const row of await (isLast && some === pages.at(-1) ? query.modifyEnd(last) : query).execute())
      blocks.set(row.id, row);
  }
  return <T extends { block: number }>(chunk: T): T & Pick<Chunk, 'rows' | 'ownsBlock'> => {
    const block = blocks.get(chunk.block);
    if (!block) throw new Error(`block ${chunk.block} is missing`);
    return { ...chunk, rows: unpack<Row>(block.payload), ownsBlock: block.audience === null };
  };
}

export interface Running {
  campaign: number;
  rate: number | null;
  forced: boolean;
  accepted: number;
  pending: number;
  /** The queues that have a chunk to claim, and `overdueQueue` if any chunk's deadline has come. */
  ready: number[];
}

const everyQueue = allQueues.map((queue) => `select ${queue} as n`).join(' union all ');

/**
 * The running campaigns, or just one of them. Each answer is an index probe, however many chunks there are. It must be
 * its transaction's last statement.
 */
export async function listRunning(
  trx: Sql,
  scope: Scope,
  routes: readonly string[],
  nowMs: number,
  only?: number,
): Promise<Running[]> {
  const { rows } = await sql<
    Omit<Running, 'ready' | 'forced'> & { forced: number; due: number | null; overdue: number | null }
  >`
    select campaign, rate, forced, accepted, pending,
      (select sum(1 << n) from (${sql.raw(everyQueue)}) as queues where p.pending > 0 and (
        select 1 from ${sql.table('chunks')} c where c.campaign = p.campaign and c.holder is null and c.queue = n
          and c.due_at <= ${nowMs} and c.rests_until <= ${nowMs} and c.route in (${sql.join(routes)})
        order by c.due_at limit 1) = 1) as due,
      (select 1 from ${sql.table('chunks')} c where c.campaign = p.campaign and c.holder is null and c.deadline <= ${nowMs}
        order by c.deadline limit 1) as overdue
    from ${sql.table('progress')} p where scope = ${scope.id} and state = 'running' ${only === undefined ? sql`` : sql`and campaign = ${only}`} ${last}`.execute(
    trx,
  );
  return rows.map(({ due, overdue, forced, ...campaign }) => {
    const ready = allQueues.filter((queue) => ((due ?? 0) >> queue) & 1);
    return { ...campaign, forced: forced > 0, ready: overdue ? [overdueQueue, ...ready] : ready };
  });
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
