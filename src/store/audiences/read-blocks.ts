import { sql } from 'kysely';
import { PushpaceError } from '../../contract/errors.js';
import { breathe, type Sql, slices } from '../database.js';
import { digestOf } from '../people/digests.js';
import type { RowDigests } from '../people/row-digests.js';
import type { Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { digestsOf, rowsOf, type StoredBlock, skippedCohort } from './blocks.js';

/** Which parts of a block to read. Each costs only if it is asked for. */
export interface Parts {
  /** The rows, but for their targets and values. */
  rows?: boolean;
  targets?: boolean;
  digests?: boolean;
  /** Their values: all, or those of these columns. */
  columns?: true | readonly string[];
}

export const wholeRows: Parts = { rows: true, targets: true, columns: true };

/** One statement, whatever kinds of block they are. A block that does not exist is left out. */
export function selectBlocks(from: Sql, ids: readonly number[], { rows, targets, digests, columns = [] }: Parts) {
  return from
    .selectFrom('blocks as own')
    .innerJoin('blocks as held', (join) => join.on('held.id', '=', sql`coalesce(own.source, own.id)`))
    .select(['own.id', 'own.audience', 'own.cohort', 'held.size as heldSize'])
    .select(sql<string | null>`case when own.source is not null then own.payload end`.as('view'))
    .$if(rows === true, (query) =>
      query.select(({ selectFrom }) => [
        'held.payload',
        selectFrom('shared_devices').select('user_ids').whereRef('block', '=', 'own.id').as('otherUserIds'),
      ]),
    )
    .$if(targets === true, (query) => query.select('held.targets'))
    .$if(digests === true, (query) => query.select('held.digests'))
    .$if(columns === true || columns.length > 0, (query) =>
      query.select(({ selectFrom }) => {
        const all = selectFrom('block_columns')
          .select(sql<string | null>`string_agg(block_columns.payload, '\n')`.as('lines'))
          .whereRef('block', '=', 'held.id');
        return (columns === true ? all : all.where('name_digest', 'in', columns.map(digestOf))).as('columns');
      }),
    )
    .where('own.id', 'in', ids);
}

/** In order of id. */
export async function readStoredBlocks(from: Sql, ids: readonly number[], parts: Parts): Promise<StoredBlock[]> {
  const blocks: StoredBlock[] = [];
  for (const some of slices(ids)) blocks.push(...(await selectBlocks(from, some, parts).execute()));
  return blocks.sort((a, b) => a.id - b.id);
}

export interface Block {
  id: number;
  rows: Row[];
}

export const readRows = async (from: Sql, ids: readonly number[], parts = wholeRows): Promise<Block[]> =>
  (await readStoredBlocks(from, ids, parts)).map((block) => ({ id: block.id, rows: rowsOf(block) }));

/** The members are the rows to send and those that are skipped only because their tokens have died. */
export type WhichRows = 'all' | 'sendable' | 'members' | 'skipped';

export function listBlocks(from: Sql, audiences: readonly number[], which: WhichRows) {
  const all = from.selectFrom('blocks').select(['id', 'cohort', 'size']).where('audience', 'in', audiences);
  const queries = {
    all,
    sendable: all.where('cohort', '>=', 0),
    members: all.where('cohort', '<>', skippedCohort),
    skipped: all.where('cohort', '<', 0),
  };
  return queries[which].orderBy('audience').orderBy('id').execute();
}

export const audienceRemoved = () =>
  new PushpaceError('conflict', 'The audience was removed while it was being read. Try again');

/** Throws if it has been deleted, so that a part that was read meanwhile never passes for the whole. */
export async function checkAudienceRemains(scope: Scope, audience: number): Promise<void> {
  const query = scope.db.sql.selectFrom('audiences').select('id').where('id', '=', audience);
  if (!(await query.where('touched_at', '>', 0).executeTakeFirst())) throw audienceRemoved();
}

/** Each page is a few milliseconds of work, after which sending gets a turn. */
const blocksPerPage = 1;
const digestBlocksPerPage = 32;

async function* pagesOf(scope: Scope, audience: number, which: WhichRows, size: number): AsyncGenerator<number[]> {
  for (const page of slices(await listBlocks(scope.db.sql, [audience], which), size)) {
    yield page.map(({ id }) => id);
    await breathe();
  }
  await checkAudienceRemains(scope, audience);
}

/** An audience's rows, a few blocks at a time, in the order stored. */
export async function* readWholeAudience(
  scope: Scope,
  audience: number,
  which: WhichRows = 'all',
  parts = wholeRows,
): AsyncGenerator<Block[]> {
  for await (const ids of pagesOf(scope, audience, which, blocksPerPage)) yield readRows(scope.db.sql, ids, parts);
}

export interface BlockDigests {
  id: number;
  cohort: number;
  digests: RowDigests;
}

/** Who an audience's rows are, some blocks at a time. It reads no row. */
export async function* readAudienceDigests(
  scope: Scope,
  audience: number,
  which: WhichRows,
): AsyncGenerator<BlockDigests[]> {
  for await (const ids of pagesOf(scope, audience, which, digestBlocksPerPage)) {
    const blocks = await readStoredBlocks(scope.db.sql, ids, { digests: true });
    yield blocks.map((block) => ({ id: block.id, cohort: block.cohort, digests: digestsOf(block) }));
  }
}
