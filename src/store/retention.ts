import { dropAudience } from './audiences.js';
import { sweepCancelled } from './campaigns.js';
import type { Sql } from './database.js';
import { forgetDead } from './dead.js';
import { type Result, unpack } from './rows.js';
import type { Scope } from './scope.js';
import { forgetSubscriptions } from './webhook-outbox.js';

const dayMs = 24 * 60 * 60_000;
const singleResultMs = dayMs;
const campaignRowsMs = 30 * dayMs;
const deadTokenMs = 90 * dayMs;
/** Outlasts a weekend with every server down. */
const subscriptionMs = 3 * dayMs;
/** An audience that no campaign took, as when loading was killed. */
const abandonedMs = dayMs;
/** A store in memory must not grow for a day, so it keeps only this many results of single sends. */
const maxSingleResultsInMemory = 200_000;

/** Removes what has outlived its use, in short steps, and stops early when `stopped` says so. */
export async function applyRetention(scope: Scope, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const nowMs = db.now();
  await forgetSingles(scope, nowMs - singleResultMs, stopped);
  await forgetDead(scope, { beforeMs: nowMs - deadTokenMs });
  await forgetSubscriptions(scope, nowMs - subscriptionMs, stopped);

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
    await db.deleteInSteps('results', (query) => query.where('campaign', '=', id), stopped);
    if (stopped()) return;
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

async function forgetSingles(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const resultsIn = (sql: Sql) => sql.selectFrom('results').where('campaign', '=', scope.singles);
  let surplus = 0;
  if (db.dialect.kind === 'memory') {
    const { size } = await resultsIn(db.sql)
      .select(({ fn }) => fn.sum<number | null>('size').as('size'))
      .executeTakeFirstOrThrow();
    surplus = (size ?? 0) - maxSingleResultsInMemory;
  }
  for (let more = true; more && !stopped(); ) {
    more = await db.tidy(async (trx) => {
      const oldest = await resultsIn(trx).select(['id', 'size', 'at']).orderBy('at').limit(200).execute();
      const old = oldest.filter(({ size, at }) => {
        surplus -= size;
        return at < beforeMs || surplus + size > 0;
      });
      if (old.length > 0)
        await forgetResults(
          trx,
          scope,
          old.map(({ id }) => id),
        );
      return old.length > 0;
    });
  }
}

/** A key goes with its message's final result, so that it never leads to a message of which nothing is known. */
async function forgetResults(trx: Sql, scope: Scope, ids: number[]): Promise<void> {
  const gone = await trx.deleteFrom('results').where('id', 'in', ids).returning(['block', 'payload']).execute();
  const blocks = gone.map(({ block }) => block);
  for (const table of ['keys', 'withdrawals'] as const) {
    const found = await trx.selectFrom(table).select('block').distinct().where('block', 'in', blocks).execute();
    if (found.length === 0) continue;
    // Taken by whoever writes keys, whose order of locking them differs from this one.
    await scope.db.dialect
      .lock(trx.selectFrom('progress').select('campaign').where('campaign', '=', scope.singles))
      .execute();
    for (const { block, payload } of gone.filter(({ block }) => found.some((row) => row.block === block))) {
      const slots = unpack<Result>(payload).flatMap(({ slot, outcome }) => (outcome === 'pending' ? [] : slot));
      if (slots.length > 0) await trx.deleteFrom(table).where('block', '=', block).where('slot', 'in', slots).execute();
    }
  }
}
