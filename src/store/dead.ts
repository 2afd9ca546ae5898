import { breathe, type Sql, slices } from './database.js';
import type { Scope } from './scope.js';

export interface DeadToken {
  target: string;
  /** The user's own id for the row that it came in. */
  id?: string;
  reason: string;
  atMs: number;
}

export async function rememberDead(trx: Sql, scope: Scope, dead: readonly DeadToken[]): Promise<void> {
  // Sorted, so that two workers with the same tokens lock them in the same order.
  for (const some of slices(dead.toSorted((a, b) => (a.target < b.target ? -1 : 1)))) {
    await trx
      .insertInto('dead')
      .values(
        some.map(({ target, id, reason, atMs }) => ({ scope: scope.id, target, row_id: id ?? null, reason, at: atMs })),
      )
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** Which of these are known to be dead. */
export async function knownDead(sql: Sql, scope: Scope, targets: readonly string[]): Promise<Set<string>> {
  const dead = new Set<string>();
  const mine = sql.selectFrom('dead').select('target').where('scope', '=', scope.id);
  if (targets.length === 0 || (targets.length > 20 && !(await mine.limit(1).executeTakeFirst()))) return dead;
  for (const some of slices(targets)) {
    for (const { target } of await mine.where('target', 'in', some).execute()) dead.add(target);
  }
  return dead;
}

/** One page, in the order of the tokens. */
export async function listDead(
  scope: Scope,
  page: { after?: string; sinceMs?: number; limit: number },
): Promise<DeadToken[]> {
  const rows = await scope.db.sql
    .selectFrom('dead')
    .selectAll()
    .where('scope', '=', scope.id)
    .where('target', '>', page.after ?? '')
    .where((builder) => builder(builder('at', '+', 0), '>=', page.sinceMs ?? 0))
    .orderBy('target')
    .limit(page.limit)
    .execute();
  return rows.map(({ target, row_id, reason, at }) => ({ target, id: row_id ?? undefined, reason, atMs: at }));
}

export async function countDead(scope: Scope): Promise<number> {
  const { count } = await scope.db.sql
    .selectFrom('dead')
    .select(({ fn }) => fn.countAll<number>().as('count'))
    .where('scope', '=', scope.id)
    .executeTakeFirstOrThrow();
  return count;
}

/** Forgets the given tokens, those that died before a time, or else all. Returns how many. */
export async function forgetDead(
  scope: Scope,
  which: { targets?: readonly string[]; beforeMs?: number },
): Promise<number> {
  const remove = (targets: readonly string[]) =>
    scope.db.write(async (trx) =>
      Number(
        (await trx.deleteFrom('dead').where('scope', '=', scope.id).where('target', 'in', targets).executeTakeFirst())
          .numDeletedRows,
      ),
    );
  let forgotten = 0;
  for (const some of slices(which.targets ?? [])) forgotten += await remove(some);
  while (!which.targets) {
    const old = await scope.db.sql
      .selectFrom('dead')
      .select('target')
      .where('scope', '=', scope.id)
      .where('at', '<', which.beforeMs ?? Number.MAX_SAFE_INTEGER)
      .limit(2000)
      .execute();
    if (old.length === 0) break;
    forgotten += await remove(old.map(({ target }) => target));
    await breathe();
  }
  return forgotten;
}
