// Events that wait for a webhook. Whichever process records one queues it, and any server with that webhook delivers it.
import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { type Sql, slices } from './database.js';
import type { Scope } from './scope.js';

export const topics = ['dead', 'campaign', 'halt', 'rollout'] as const;
export type Topic = (typeof topics)[number];

export interface Notice {
  type: string;
  atMs: number;
  data: unknown;
}

/** One webhook's events of one topic, in order. */
export interface NoticeQueue {
  hook: string;
  topic: Topic;
}

export interface NoticeBatch {
  /** The same at every attempt. */
  id: string;
  attempt: number;
  /** How long its first notice has waited. */
  ageMs: number;
  notices: Notice[];
}

export const maxNoticesPerBatch = 1000;
/** A batch is given up by its age, so it takes in nothing much newer than its first notice. */
const maxBatchSpanMs = 60 * 60_000;

/** From now on the queue is filled, until retention finds that this has not been repeated. */
export async function subscribe(scope: Scope, queue: NoticeQueue): Promise<void> {
  const seen_at = scope.db.now();
  await scope.db.write((trx) =>
    trx
      .insertInto('subscriptions')
      .values({ scope: scope.id, ...queue, seen_at })
      .onConflict((conflict) => conflict.columns(['scope', 'topic', 'hook']).doUpdateSet({ seen_at }))
      .execute(),
  );
}

/** Adds them to each queue of the topic, of which there may be none. */
export async function announce(trx: Sql, scope: Scope, topic: Topic, notices: readonly Notice[]): Promise<void> {
  for (const some of slices(notices, maxNoticesPerBatch)) {
    await trx
      .insertInto('notices')
      .columns(['scope', 'hook', 'topic', 'at', 'size', 'body'])
      .expression(
        trx
          .selectFrom('subscriptions')
          .select([
            'scope',
            'hook',
            'topic',
            sql`cast(${scope.db.now()} as bigint)`.as('at'),
            sql`cast(${some.length} as integer)`.as('size'),
            sql`cast(${JSON.stringify(some)} as text)`.as('body'),
          ])
          .where('scope', '=', scope.id)
          .where('topic', '=', topic),
      )
      .execute();
  }
}

const waiting = (from: Sql, scope: Scope, { hook, topic }: NoticeQueue) =>
  from.selectFrom('notices').where('scope', '=', scope.id).where('hook', '=', hook).where('topic', '=', topic);

/** The queue's first batch if it is due, which nobody else is then given for `leaseMs`. */
export async function takeBatch(scope: Scope, queue: NoticeQueue, leaseMs: number): Promise<NoticeBatch | undefined> {
  const { db } = scope;
  const dueHead = async (from: Sql) => {
    const first = waiting(from, scope, queue).select(['id', 'at', 'due_at', 'batch', 'attempts']).orderBy('id');
    const head = await first.limit(1).executeTakeFirst();
    return head && head.due_at <= db.now() ? head : undefined;
  };
  if (!(await dueHead(db.sql))) return undefined;
  return db.tidy(async (trx) => {
    const head = await dueHead(trx);
    if (!head) return undefined;
    const [id, attempt] = [head.batch ?? randomUUID(), head.attempts + 1];
    const { body } = await trx
      .updateTable('notices')
      .set({ ...(head.batch ? {} : await gather(trx, scope, queue, head)), batch: id, attempts: attempt })
      .set({ due_at: db.now() + leaseMs })
      .where('id', '=', head.id)
      .returning('body')
      .executeTakeFirstOrThrow();
    return { id, attempt, ageMs: db.now() - head.at, notices: JSON.parse(body) };
  });
}

/** Takes in the rows behind the head, as many as fit, and returns what the head then holds. */
async function gather(trx: Sql, scope: Scope, queue: NoticeQueue, head: { id: number; at: number }) {
  const loose = waiting(trx, scope, queue).where('id', '>=', head.id).where('batch', 'is', null).orderBy('id');
  let room = maxNoticesPerBatch;
  const fitting = (await loose.select(['id', 'size', 'at']).limit(room).execute()).flatMap(({ id, size, at }) => {
    room = at - head.at > maxBatchSpanMs ? -1 : room - size;
    return room >= 0 ? id : [];
  });
  const rows = await loose.select('body').where('id', 'in', fitting).execute();
  await trx.deleteFrom('notices').where('id', 'in', fitting).where('id', '>', head.id).execute();
  const notices = rows.flatMap(({ body }): Notice[] => JSON.parse(body));
  return { size: notices.length, body: JSON.stringify(notices) };
}

/** Removes a batch that was delivered or given up, or with `againInMs` keeps it for another attempt. */
export async function settleBatch(scope: Scope, id: string, againInMs?: number): Promise<void> {
  await scope.db.write((trx): Promise<unknown> => {
    if (againInMs === undefined) return trx.deleteFrom('notices').where('batch', '=', id).execute();
    const due_at = scope.db.now() + Math.ceil(againInMs);
    return trx.updateTable('notices').set({ due_at }).where('batch', '=', id).execute();
  });
}

export async function countNotices(scope: Scope, queue: NoticeQueue): Promise<number> {
  const { size } = await waiting(scope.db.sql, scope, queue)
    .select(({ fn }) => fn.sum<number | null>('size').as('size'))
    .executeTakeFirstOrThrow();
  return size ?? 0;
}

/** Ends the subscriptions that no server has repeated since then, and drops what waited for them. */
export async function forgetSubscriptions(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const lapsed = db.sql.selectFrom('subscriptions').where('scope', '=', scope.id).where('seen_at', '<', beforeMs);
  for (const { hook, topic } of await lapsed.select(['hook', 'topic']).execute()) {
    const queue = { scope: scope.id, hook, topic };
    await db.deleteInSteps('notices', (rows) => rows.where(({ and }) => and(queue)), stopped);
    if (stopped()) return;
    await db.write((trx) =>
      trx
        .deleteFrom('subscriptions')
        .where(({ and }) => and(queue))
        .where('seen_at', '<', beforeMs)
        .execute(),
    );
  }
}
