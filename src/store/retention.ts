import { dropAudience } from './audiences.js';
import { sweepCancelled } from './campaigns.js';
import { breathe } from './database.js';
import { forgetDead } from './dead.js';
import type { Scope } from './scope.js';

const dayMs = 24 * 60 * 60_000;
const singleResultMs = dayMs;
const campaignRowsMs = 30 * dayMs;
const deadTokenMs = 90 * dayMs;
/** An audience that no campaign took, as when loading was killed. */
const abandonedMs = dayMs;
/** A store in memory must not grow for a day, so it keeps only this many results of single sends. */
export const mostSingleResultsInMemory = 200_000;

/** Removes what has outlived its use, in short steps, and stops early when `stopped` says so. */
export async function applyRetention(scope: Scope, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const nowMs = db.now();
  await forgetSingles(scope, nowMs - singleResultMs, stopped);
  await forgetDead(scope, { beforeMs: nowMs - deadTokenMs });

  const ended = db.sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select('id')
    .where('progress.scope', '=', scope.id)
    .where('state', 'in', ['finished', 'cancelled']);
  for (const { id } of await ended.where('pending', '>', 0).execute()) await sweepCancelled(scope, id);
  for (const { id } of await ended
    .where('audience', 'is not', null)
    .where('active_at', '<', nowMs - campaignRowsMs)
    .execute()) {
    if (stopped()) return;
    await db.deleteInSteps('results', (query) => query.where('campaign', '=', id));
    await db.write((trx) =>
      trx.updateTable('campaigns').set({ audience: null, spec: '{}' }).where('id', '=', id).execute(),
    );
  }

  const unused = await db.sql
    .selectFrom('audiences')
    .select('id')
    .where('scope', '=', scope.id)
    .where('name', 'is', null)
    .where('touched_at', '<', nowMs - abandonedMs)
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('campaigns').select('campaigns.id').whereRef('campaigns.audience', '=', 'audiences.id'))),
    )
    .execute();
  for (const { id } of unused) if (!stopped()) await dropAudience(scope, id);
}

/** A block's results and keys go together, once its last result is old enough and none of its rows is unfinished. */
async function forgetSingles(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const results = db.sql.selectFrom('results').where('campaign', '=', scope.singles);
  let surplus = 0;
  if (db.dialect.kind === 'memory') {
    const { size } = await results
      .select(({ fn }) => fn.sum<number | null>('size').as('size'))
      .executeTakeFirstOrThrow();
    surplus = (size ?? 0) - mostSingleResultsInMemory;
  }
  for (; !stopped(); await breathe()) {
    const oldest = await results.select(['id', 'block', 'size', 'at']).orderBy('at').limit(200).execute();
    const old = oldest.filter(({ size, at }) => {
      surplus -= size;
      return at < beforeMs || surplus + size > 0;
    });
    if (old.length === 0) return;
    await db.write(async (trx) => {
      await trx
        .deleteFrom('results')
        .where(
          'id',
          'in',
          old.map(({ id }) => id),
        )
        .execute();
      const blocks = [...new Set(old.map(({ block }) => block))];
      const withResults = await trx
        .selectFrom('results')
        .select('block')
        .where('campaign', '=', scope.singles)
        .where('block', 'in', blocks)
        .execute();
      const withChunk = await trx.selectFrom('chunks').select('block').where('block', 'in', blocks).execute();
      const kept = new Set([...withResults, ...withChunk].map(({ block }) => block));
      const gone = blocks.filter((block) => !kept.has(block));
      if (gone.length === 0) return;
      await trx.deleteFrom('keys').where('block', 'in', gone).execute();
      await trx.deleteFrom('withdrawals').where('block', 'in', gone).execute();
    });
  }
}
