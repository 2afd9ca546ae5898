// Events that wait for a webhook. Whichever process records a change adds its event in the same transaction, so a crash
// cannot part them, and any server with that webhook delivers it. Each subscription has a queue of its own, whose head
// takes in the rows behind it to become a batch. A campaign's events are added by a trigger (migrations/format-2.ts).

import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import type { RolloutEvent } from '../../contract/rollout-status.js';
import { maxEventsPerBatch, type Topic, type WebhookQueue } from '../../contract/webhooks.js';
import { type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';

export interface WebhookEvent {
  type: string;
  atMs: number;
  data: unknown;
}

export interface WebhookBatch {
  /** The same at every attempt. */
  id: string;
  attempt: number;
  /** How long its first event has waited. */
  ageMs: number;
  events: WebhookEvent[];
}

/** A batch is given up by its age, so it takes in nothing much newer than its first event. */
const maxBatchSpanMs = 60 * 60_000;

/** From now on the queue is filled, until retention finds that no server has subscribed again. */
export async function subscribe(scope: Scope, queue: WebhookQueue): Promise<void> {
  const seen_at = scope.db.now();
  await scope.db.write((trx) =>
    trx
      .insertInto('subscriptions')
      .values({ scope: scope.id, ...queue, seen_at })
      .onConflict((conflict) => conflict.columns(['scope', 'topic', 'hook']).doUpdateSet({ seen_at }))
      .execute(),
  );
}

/** Adds the events to each queue of the topic, of which there may be none. */
export async function addToOutbox(
  trx: Sql,
  scope: Scope,
  topic: Topic,
  events: readonly WebhookEvent[],
): Promise<void> {
  for (const some of slices(events, maxEventsPerBatch)) {
    await trx
      .insertInto('webhook_outbox')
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

export function addRolloutEvents(trx: Sql, scope: Scope, moves: readonly RolloutEvent[]): Promise<void> {
  const events = moves.map((move) => ({ type: `rollout.${move.type}`, atMs: scope.db.now(), data: move }));
  return addToOutbox(trx, scope, 'rollout', events);
}

const eventsIn = (from: Sql, scope: Scope, { hook, topic }: WebhookQueue) =>
  from.selectFrom('webhook_outbox').where('scope', '=', scope.id).where('hook', '=', hook).where('topic', '=', topic);

/** The queue's first batch if it is due, which nobody else is then given for `leaseMs`. */
export async function takeBatch(scope: Scope, queue: WebhookQueue, leaseMs: number): Promise<WebhookBatch | undefined> {
  const { db } = scope;
  async function dueHead(from: Sql) {
    const head = await eventsIn(from, scope, queue)
      .select(['id', 'at', 'due_at', 'batch', 'attempts'])
      .orderBy('id')
      .limit(1)
      .executeTakeFirst();
    return head && head.due_at <= db.now() ? head : undefined;
  }
  // Most looks find nothing, and need no lock to learn it.
  if (!(await dueHead(db.sql))) return undefined;
  return db.tidy(async (trx) => {
    const head = await dueHead(trx);
    if (!head) return undefined;
    const id = head.batch ?? randomUUID();
    const attempt = head.attempts + 1;
    const merged = head.batch ? {} : await mergeIntoHead(trx, scope, queue, head);
    const { body } = await trx
      .updateTable('webhook_outbox')
      .set({ ...merged, batch: id, attempts: attempt, due_at: db.now() + leaseMs })
      .where('id', '=', head.id)
      .returning('body')
      .executeTakeFirstOrThrow();
    return { id, attempt, ageMs: db.now() - head.at, events: JSON.parse(body) };
  });
}

/** Removes the rows behind the head, as many as fit in a batch, and returns what the head must then hold. */
async function mergeIntoHead(trx: Sql, scope: Scope, queue: WebhookQueue, head: { id: number; at: number }) {
  const unbatched = eventsIn(trx, scope, queue).where('id', '>=', head.id).where('batch', 'is', null).orderBy('id');
  const ids: number[] = [];
  let size = 0;
  for (const row of await unbatched.select(['id', 'size', 'at']).limit(maxEventsPerBatch).execute()) {
    if (size + row.size > maxEventsPerBatch || row.at - head.at > maxBatchSpanMs) break;
    ids.push(row.id);
    size += row.size;
  }
  const rows = await unbatched.select('body').where('id', 'in', ids).execute();
  await trx.deleteFrom('webhook_outbox').where('id', 'in', ids).where('id', '>', head.id).execute();
  return { size, body: JSON.stringify(rows.flatMap(({ body }) => JSON.parse(body))) };
}

/** Removes a batch that was delivered or given up, or with `againInMs` keeps it for another attempt. */
export async function settleBatch(scope: Scope, id: string, againInMs?: number): Promise<void> {
  await scope.db.write((trx): Promise<unknown> => {
    if (againInMs === undefined) return trx.deleteFrom('webhook_outbox').where('batch', '=', id).execute();
    const due_at = scope.db.now() + Math.ceil(againInMs);
    return trx.updateTable('webhook_outbox').set({ due_at }).where('batch', '=', id).execute();
  });
}

/** How many events wait, and for how long the oldest has. */
export async function measureWaiting(scope: Scope, queue: WebhookQueue): Promise<{ events: number; ageMs: number }> {
  const { size, at } = await eventsIn(scope.db.sql, scope, queue)
    .select(({ fn }) => [fn.sum<number | null>('size').as('size'), fn.min<number | null>('at').as('at')])
    .executeTakeFirstOrThrow();
  return { events: size ?? 0, ageMs: at === null ? 0 : Math.max(0, scope.db.now() - at) };
}

/** Ends the subscriptions that no server has repeated since then, and drops what waited for them. */
export async function forgetSubscriptions(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  const { db } = scope;
  const lapsed = db.sql.selectFrom('subscriptions').where('scope', '=', scope.id).where('seen_at', '<', beforeMs);
  for (const { hook, topic } of await lapsed.select(['hook', 'topic']).execute()) {
    const queue = { scope: scope.id, hook, topic };
    await db.deleteInSteps('webhook_outbox', (rows) => rows.where(({ and }) => and(queue)), stopped);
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
