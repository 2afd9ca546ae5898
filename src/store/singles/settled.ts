import { breathe } from '../database.js';
import { unpack } from '../rows/pack.js';
import type { Result } from '../rows/row.js';
import type { Scope } from '../scope.js';

const recordsPerPage = 40;

/** The final results of single sends that were recorded from `sinceMs` until now, the oldest first, by block. */
export async function* readSettledSingles({ db, singles }: Scope, sinceMs: number) {
  const records = db.sql
    .selectFrom('results')
    .select(['id', 'block', 'at', 'payload'])
    .where('campaign', '=', singles)
    .where('at', '<=', await db.readClock(db.sql))
    .orderBy('at')
    .orderBy('id')
    .limit(recordsPerPage);
  for (let after = { at: Math.ceil(sinceMs), id: 0 }; ; await breathe()) {
    const { at, id } = after;
    const page = await records
      .where('at', '>=', at)
      .where(({ or, eb }) => or([eb('at', '>', at), eb('id', '>', id)]))
      .execute();
    const last = page.at(-1);
    if (!last) return;
    yield page.map(({ block, at, payload }) => ({
      block,
      atMs: at,
      results: unpack<Result>(payload).filter(({ outcome }) => outcome !== 'pending'),
    }));
    after = last;
  }
}

/** Whether a block's results are still there. Retention removes them together with its recipients. */
export async function hasResults({ db, singles }: Scope, block: number): Promise<boolean> {
  const results = db.sql.selectFrom('results').select('id').where('campaign', '=', singles).where('block', '=', block);
  return (await results.limit(1).executeTakeFirst()) !== undefined;
}
