// Which devices are in which audiences. Each answer is exact, and may read whole audiences, so hold no lock.
import { DigestSet } from '../../audience/digest-set.js';
import { readWholeAudience } from '../audiences/audiences.js';
import { type Row, unpack } from '../audiences/rows.js';
import { breathe, slices } from '../database.js';
import type { Scope } from '../scope.js';

/** Tokens die between two runs of one job, so a row that is skipped for that is still a member. */
export const isMember = ({ skip }: Pick<Row, 'skip'>) => skip === undefined || skip === 'known-dead';

/** `skipped` counts the rows by reason. */
export function countMembers(total: number, skipped: Record<string, number>): number {
  return Object.entries(skipped).reduce((count, [skip, rows]) => (isMember({ skip }) ? count : count - rows), total);
}

/** How many of the devices of `audience` each of the `others` has. Thousands of small ones cost a few queries. */
export function compareAudiences(
  scope: Scope,
  audience: number,
  others: readonly number[],
): Promise<Map<number, number>> {
  return compareRows(scope, audience, others, ({ target }) => target);
}

/** The same for rows, of which two are alike when they have the same key. It is slower, since it reads them all. */
export async function compareRows(
  scope: Scope,
  audience: number,
  others: readonly number[],
  keyOf: (row: Row) => string,
): Promise<Map<number, number>> {
  const shared = new Map(others.map((other) => [other, 0]));
  if (others.length === 0) return shared;
  const keys = new DigestSet();
  try {
    for await (const page of readWholeAudience(scope, audience))
      for (const { rows } of page) for (const row of rows) if (isMember(row)) keys.add(keyOf(row));
    for await (const { other, rows } of readBlocksOf(scope, [...shared.keys()])) {
      const found = rows.filter((row) => isMember(row) && keys.has(keyOf(row)));
      shared.set(other, (shared.get(other) ?? 0) + found.length);
    }
    return shared;
  } finally {
    keys.release();
  }
}

const rowsPerRead = 4000;

async function* readBlocksOf({ db }: Scope, audiences: readonly number[]) {
  for (const some of slices(audiences)) {
    const blocks = await db.sql.selectFrom('blocks').select(['id', 'size']).where('audience', 'in', some).execute();
    let ids: number[] = [];
    let rowCount = 0;
    for (const block of blocks) {
      ids.push(block.id);
      rowCount += block.size;
      if (rowCount < rowsPerRead && block !== blocks.at(-1)) continue;
      const read = await db.sql.selectFrom('blocks').select(['audience', 'payload']).where('id', 'in', ids).execute();
      for (const { audience, payload } of read) yield { other: audience as number, rows: unpack<Row>(payload) };
      ids = [];
      rowCount = 0;
      await breathe();
    }
  }
}
