// Requests for each minute. Each process writes its own running counts to rows of its own, so that a write can be
// repeated and no two processes wait for each other. Retention later adds a minute's rows into one.
import { sql } from 'kysely';
import type { UsageMinute } from '../../contract/usage.js';
import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';

/** The writer of a row that is the sum of several. */
const merged = '';
const minutesPerStep = 500;

/** Replaces what this writer has said of these minutes before. */
export async function writeUsage(scope: Scope, writer: string, minutes: readonly UsageMinute[]): Promise<void> {
  await scope.db.write((trx) =>
    trx
      .insertInto('usage')
      .values(minutes.map((minute) => rowOf(scope, writer, minute)))
      .onConflict((conflict) =>
        conflict.columns(['scope', 'at', 'writer']).doUpdateSet(({ ref }) => ({
          requests: ref('excluded.requests'),
          client_errors: ref('excluded.client_errors'),
          throttled: ref('excluded.throttled'),
          quota: ref('excluded.quota'),
        })),
      )
      .execute(),
  );
}

const rowOf = (scope: Scope, writer: string, minute: UsageMinute) => ({
  scope: scope.id,
  at: minute.atMs,
  writer,
  requests: minute.requests,
  client_errors: minute.clientErrors,
  throttled: minute.throttled,
  quota: Math.round(minute.quotaPerMinute),
});

const selectMinutes = (from: Sql, scope: Scope) =>
  from
    .selectFrom('usage')
    .select(({ fn }) => [
      'at as atMs',
      fn.sum<number>('requests').as('requests'),
      fn.sum<number>('client_errors').as('clientErrors'),
      fn.sum<number>('throttled').as('throttled'),
      fn.max<number>('quota').as('quotaPerMinute'),
    ])
    .where('scope', '=', scope.id)
    .groupBy('at')
    .orderBy('at');

/** The whole fleet's minutes that had a request, the oldest first. */
export function readUsage(scope: Scope, fromMs: number, toMs: number): Promise<UsageMinute[]> {
  return selectMinutes(scope.db.sql, scope).where('at', '>=', fromMs).where('at', '<', toMs).execute();
}

/** Leaves one row for each minute before `beforeMs`, to which no process may still be writing. */
export async function mergeUsage(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  const unmerged = (from: Sql) =>
    from
      .selectFrom('usage')
      .select('at')
      .where('scope', '=', scope.id)
      .where('writer', '<>', sql.lit(merged))
      .where('at', '<', beforeMs)
      .limit(minutesPerStep);

  async function mergeSome(trx: Sql): Promise<void> {
    const times = (await unmerged(trx).execute()).map(({ at }) => at);
    if (times.length === 0) return;
    const minutes = await selectMinutes(trx, scope).where('at', 'in', times).execute();
    await trx.deleteFrom('usage').where('scope', '=', scope.id).where('at', 'in', times).execute();
    await trx
      .insertInto('usage')
      .values(minutes.map((minute) => rowOf(scope, merged, minute)))
      .execute();
  }
  while (!stopped() && (await unmerged(scope.db.sql).executeTakeFirst())) await scope.db.tidy(mergeSome);
}

export async function forgetUsage(scope: Scope, beforeMs: number): Promise<void> {
  const old = scope.db.sql.selectFrom('usage').select('at').where('scope', '=', scope.id).where('at', '<', beforeMs);
  if (!(await old.limit(1).executeTakeFirst())) return;
  await scope.db.tidy((trx) =>
    trx.deleteFrom('usage').where('scope', '=', scope.id).where('at', '<', beforeMs).execute(),
  );
}
