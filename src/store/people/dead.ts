import { hash } from 'node:crypto';
import type { Selectable } from 'kysely';
import type { DeadToken } from '../../contract/dead-tokens.js';
import type { Target } from '../../contract/states.js';
import { installationOf } from '../../message/recipient.js';
import type { Alongside } from '../access/audit.js';
import { type Sql, slices } from '../database.js';
import { addToOutbox } from '../fleet/webhook-outbox.js';
import type { Schema } from '../schema.js';
import type { Scope } from '../scope.js';
import { digestOf, exactDigestOf } from './digests.js';

/** Whose it was is kept only so that a lookup and an erasure find it after its campaign has gone. */
export type OwnedDeadToken = DeadToken & { userId?: string };

/** At three bytes a character, a key this long still fits in an entry of PostgreSQL's index (2,704 bytes). */
const maxKeyChars = 600;
const tokensPerDelete = 2000;
/** For more targets than this, it is cheaper to ask first whether there are any dead tokens at all. */
const fewTargets = 20;

// A malformed token is whatever the user's file held. JSON's escapes let NUL and half a surrogate pair come back as they were.
const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
const unescaped = (text: string): string => JSON.parse(`"${text}"`);

/** The token in a form that can be indexed. A long one is cut short, and ends in its digest. */
function keyOf(target: string): string {
  const text = /^[\w:-]*$/.test(target) ? target : escaped(target);
  return text.length <= maxKeyChars
    ? text
    : `${text.slice(0, maxKeyChars).replace(/\W/g, '_')}"${hash('sha256', text)}`;
}

export async function rememberDead(trx: Sql, scope: Scope, dead: readonly OwnedDeadToken[]): Promise<void> {
  // One statement may not update a row twice.
  const distinct = new Map(dead.map((token) => [token.target, token]));
  const rows = [...distinct.values()].map(({ target, id, userId, reason, atMs }) => {
    const key = keyOf(target);
    const whole = key.length > maxKeyChars ? escaped(target) : null;
    return {
      scope: scope.id,
      key,
      target: whole,
      digest: exactDigestOf(target),
      row_id: id === undefined ? null : escaped(id),
      user_id: userId === undefined ? null : escaped(userId),
      user_digest: userId === undefined ? null : digestOf(userId),
      reason,
      at: Math.floor(atMs),
    };
  });
  // Sorted, so that two workers with the same tokens lock them in the same order.
  for (const some of slices(rows.sort((a, b) => (a.key < b.key ? -1 : 1)))) {
    await trx
      .insertInto('dead')
      .values(some)
      // An installation ID can come back and die again, and an export of recent deaths must then show it.
      .onConflict((conflict) =>
        conflict.columns(['scope', 'key']).doUpdateSet(({ ref }) => ({ at: ref('excluded.at') })),
      )
      .execute();
  }
  const events = dead.map(({ target, id, reason, atMs }) => ({
    type: 'token.dead',
    atMs,
    data: { target, id, reason },
  }));
  await addToOutbox(trx, scope, 'dead', events);
}

const targetOf = ({ key, target }: { key: string; target: string | null }) => unescaped(target ?? key);

const deadTokenOf = (row: Selectable<Schema['dead']>): DeadToken => ({
  target: targetOf(row),
  id: row.row_id === null ? undefined : unescaped(row.row_id),
  reason: row.reason,
  atMs: row.at,
});

/** Which of these FCM has called dead. `isKnownDead` says which rows must be skipped for it. */
export async function knownDead(sql: Sql, scope: Scope, targets: readonly string[]): Promise<Set<string>> {
  const dead = new Set<string>();
  const mine = sql.selectFrom('dead').select(['key', 'target']).where('scope', '=', scope.id);
  if (targets.length > fewTargets && !(await mine.limit(1).executeTakeFirst())) return dead;
  for (const some of slices(targets)) {
    for (const row of await mine.where('key', 'in', some.map(keyOf)).execute()) dead.add(targetOf(row));
  }
  return dead;
}

/** The dead tokens that have one of these digests. */
export async function deadWithDigests(scope: Scope, digests: readonly number[]): Promise<Set<string>> {
  const dead = new Set<string>();
  const mine = scope.db.sql.selectFrom('dead').select(['key', 'target']).where('scope', '=', scope.id);
  for (const some of slices(digests))
    for (const row of await mine.where('digest', 'in', some).execute()) dead.add(targetOf(row));
  return dead;
}

/** The next page of the dead tokens' digests, in rising order. */
export async function readDeadDigests(scope: Scope, after: number): Promise<number[]> {
  const query = scope.db.sql.selectFrom('dead').select('digest').where('scope', '=', scope.id);
  const rows = await query.where('digest', '>', after).orderBy('digest').limit(10_000).execute();
  return rows.map(({ digest }) => digest);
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
    .where('key', '>', keyOf(page.after ?? ''))
    // The sum keeps the planner from the index by age, which would need a sort for every page.
    .where((builder) => builder(builder('at', '+', 0), '>=', Math.ceil(page.sinceMs ?? 0)))
    .orderBy('key')
    .limit(page.limit)
    .execute();
  return rows.map(deadTokenOf);
}

/** The dead tokens that may have one of these few names as their target, installation ID or user id. */
export async function readDeadNear(scope: Scope, names: readonly string[]): Promise<OwnedDeadToken[]> {
  const mine = scope.db.sql.selectFrom('dead').selectAll().where('scope', '=', scope.id);
  const rows = [
    ...(await mine.where('key', 'in', names.map(keyOf)).execute()),
    ...(await mine.where('user_digest', 'in', names.map(digestOf)).execute()),
  ];
  // A token that begins with an installation ID has a colon next, and a semicolon is the character after that.
  for (const name of names.filter((one) => installationOf(`${one}:`) === one))
    rows.push(
      ...(await mine
        .where('key', '>', `${keyOf(name)}:`)
        .where('key', '<', `${keyOf(name)};`)
        .execute()),
    );
  const distinct = new Map(rows.map((row) => [row.key, row])).values();
  return Array.from(distinct, (row) => ({
    ...deadTokenOf(row),
    userId: row.user_id === null ? undefined : unescaped(row.user_id),
  }));
}

export async function countDead(scope: Scope): Promise<number> {
  const { count } = await scope.db.sql
    .selectFrom('dead')
    .select(({ fn }) => fn.countAll<number>().as('count'))
    .where('scope', '=', scope.id)
    .executeTakeFirstOrThrow();
  return count;
}

/**
 * Forgets the given tokens, those that died before a time, or else all. Returns how many.
 * It works in steps, and `alongside` joins the first that forgets any.
 */
export async function forgetDead(
  scope: Scope,
  which: { targets?: readonly string[]; beforeMs?: number },
  alongside?: Alongside,
): Promise<number> {
  const { db } = scope;
  let forgotten = 0;
  async function remove(trx: Sql, keys: string[]): Promise<number> {
    if (keys.length === 0) return 0;
    const removal = trx.deleteFrom('dead').where('scope', '=', scope.id).where('key', 'in', keys);
    const { length } = await removal.returning('at').execute();
    if (length > 0 && forgotten === 0) await alongside?.(trx);
    return length;
  }
  async function removeOldest(trx: Sql): Promise<number> {
    const oldest = await trx
      .selectFrom('dead')
      .select('key')
      .where('scope', '=', scope.id)
      .where('at', '<', Math.ceil(which.beforeMs ?? Number.MAX_SAFE_INTEGER))
      .orderBy('at')
      .limit(tokensPerDelete)
      .execute();
    const keys = oldest.map(({ key }) => key);
    return remove(trx, keys);
  }

  if (which.targets) {
    for (const some of slices(which.targets)) forgotten += await db.tidy((trx) => remove(trx, some.map(keyOf)));
    return forgotten;
  }
  for (;;) {
    const removed = await db.tidy(removeOldest);
    if (removed === 0) return forgotten;
    forgotten += removed;
  }
}

/** The shape of a Firebase installation ID, which FCM also takes in `token`. */
const installationId = /^[cdef][\w-]{21}$/;

/**
 * Whether a target must be skipped, given those that FCM has called dead. Only a registration token stays dead: an
 * installation ID can come back, and a topic only happens to share its name with a malformed token.
 */
export function isKnownDead(dead: ReadonlySet<string>, { kind, target }: Target): boolean {
  return dead.size > 0 && kind === 'token' && dead.has(target) && !installationId.test(target);
}
