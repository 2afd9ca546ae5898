// What only PostgreSQL can meet: a network, other tenants, and a planner.
import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import { describe, test } from 'vitest';
import { createSender } from '../../src/library/index.js';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { beginAudience } from '../../src/store/audiences/audiences.js';
import { overdueQueue } from '../../src/store/queue/chunks.js';
import { listRunning } from '../../src/store/queue/running.js';
import { withLaunchLock, withScopeLock } from '../../src/store/scope.js';
import { rigFor, send as sendCommand } from '../cli/rig.js';
import { startCable } from '../fleet/cable.js';
import { sendKey, serverFor } from '../server/support.js';
import { emulatorFor, serviceFor, until } from '../support/harness.js';
import { hasPostgres, query, sharedPostgres } from '../support/postgres.js';
import { accepting, openStore } from './support.js';

const { server, newStore } = sharedPostgres();

async function cableTo({ onTestFinished }, url) {
  const cable = await startCable(url);
  onTestFinished(cable.close);
  return cable;
}

describe.skipIf(!hasPostgres()).concurrent('PostgreSQL', () => {
  test('gives out no id of a project, a campaign or an audience again after its sequences have gone back', async (context) => {
    const url = await newStore();
    async function newIds(project) {
      const { scope, campaign } = await openStore(context, url, project);
      return [scope.id, scope.singles, await beginAudience(scope), await campaign(1)];
    }
    const forgotten = await newIds('first');
    await query(url, 'truncate pushpace.scopes, pushpace.campaigns, pushpace.audiences restart identity');
    await query(url, 'truncate pushpace.progress, pushpace.blocks, pushpace.lookup_index');
    context.expect((await newIds('second')).filter((id, place) => id === forgotten[place])).toEqual([]);
  });

  test("leaves a user's own tables alone, and out of its size", async (context) => {
    const url = await newStore();
    await query(url, 'create table keys (mine int); create table results as select generate_series(1, 100000) as mine');
    const store = await openStore(context, url);
    const worker = await store.worker('a');
    await worker.commit(accepting(await worker.claim(await store.campaign(10), 10)));
    context.expect(await query(url, 'select count(*)::int from results')).toEqual([{ count: 100_000 }]);
    context.expect(await store.db.dialect.sizeBytes()).toBeLessThan(10_000);
  });

  test("a change whose event cannot be queued is not made, and a read that fails is the store's failure", async (context) => {
    const url = await newStore();
    const { service, launch } = await serviceFor(context, await emulatorFor(context), { store: url }, { start: false });
    const queues = ['campaign', 'rollout'].map((topic) => ({ hook: 'h', topic }));
    for (const queue of queues) await service.subscribeWebhook(queue);
    const id = await launch(['tok-a']);
    const changes = [() => service.cancel(id), () => service.startRollout(makePlan({ use: 'adopt', targetRps: 1000 }))];
    await query(
      url,
      `create function refuse() returns trigger language plpgsql as
      $$ begin raise exception 'going down' using errcode = '57P01'; end $$;
      create trigger refuse before insert on pushpace.webhook_outbox execute function refuse()`,
    );
    for (const change of changes) await context.expect(change()).rejects.toThrow(/going down/);
    context.expect(await service.rollout()).toBeUndefined();

    await query(url, 'drop trigger refuse on pushpace.webhook_outbox; alter table pushpace.dead rename to gone');
    for (const change of changes) await change();
    context
      .expect(await Promise.all(queues.map((queue) => service.takeWebhookBatch(queue, 1000))))
      .toMatchObject([
        { events: [{ type: 'campaign.cancelled', data: { id, cancelled: 1 } }] },
        { events: [{ type: 'rollout.started' }] },
      ]);
    await context.expect(service.countDeadTokens()).rejects.toMatchObject({ code: 'store-failed' });
  });

  test('a single send whose commit got no answer is never told as not taken', async (context) => {
    const { expect } = context;
    const cable = await cableTo(context, await newStore());
    const { server: gateway, send, emulator } = await serverFor(context, { settings: { store: cable.url } });
    cable.loseCommitOf('by-sdk');
    // An Admin SDK would send it again after a 503.
    expect((await send('by-sdk')).status).toBe(504);

    const thin = await createSender({ server: gateway.url, apiKey: sendKey });
    context.onTestFinished(() => thin.close());
    cable.loseCommitOf('by-thin');
    expect(await thin.send({ token: 'by-thin' })).toMatchObject({ outcome: 'accepted' });
    await until(() => emulator.ledger.deliveries >= 2);
    expect(emulator.ledger.duplicates).toBe(0);
  });

  test('a change whose commit got no answer is never told as refused', async (context) => {
    const { expect } = context;
    const url = await newStore();
    const cable = await cableTo(context, url);
    const { bare, emulator } = await rigFor(context);
    cable.loseCommitOf('insert into pushpace."audit"');
    const { code, json } = await bare(`${sendCommand} --id job --store ${cable.url} --endpoint ${emulator.url} --json`);
    expect([code, json.error]).toMatchObject([3, { code: 'store-failed', maybeDone: true }]);
    expect(await query(url, "select name from pushpace.campaigns where name = 'job'")).toHaveLength(1);

    const { call } = await serverFor(context, { settings: { store: cable.url } });
    for (const [path, body] of [
      ['/api/suppressions', { who: ['lost-1'] }],
      ['/api/messages/batch', { messages: [{ token: 'lost-2' }] }],
    ]) {
      cable.loseCommitOf(JSON.stringify(body).match(/lost-\d/)[0]);
      expect(await call('POST', path, body), path).toMatchObject({ status: 504, json: { error: { maybeDone: true } } });
    }
  });

  test('a server that is down is a transient failure', async (context) => {
    const cable = await startCable(await newStore());
    const { db, reap } = await openStore(context, cable.url);
    cable.close();
    // The first meets a connection that has been cut, and the second one that is refused.
    for (const _ of [1, 2]) context.expect(db.isTransient(await reap().catch((error) => error))).toBe(true);
  });

  test('needs no more than a schema of its own, and names what it lacks without the password', async (context) => {
    const owner = await newStore();
    await query(owner, 'create role tenant login');
    const url = owner.replace('owner@', 'tenant:secret@');
    const { message } = await openStore(context, url).catch((error) => error);
    context.expect(message).toMatch(/permission denied/);
    context.expect(message).not.toContain('secret');
    await query(owner, 'create schema pushpace authorization tenant');
    const store = await openStore(context, url);
    context.expect((await store.status(await store.campaign(3))).counts.pending).toBe(3);
  });

  test('refuses an encoding that could not hold every message', async (context) => {
    const { url } = await server();
    await query(url, "create database latin encoding 'LATIN1' template template0");
    await context.expect(openStore(context, new URL('latin', url).href)).rejects.toThrow(/LATIN1.*UTF8/);
  });

  test('a process that freezes with the lock loses it, and is told why', async (context) => {
    const url = await newStore();
    const [frozen, other] = [await openStore(context, url), await openStore(context, url)];
    const error = await withScopeLock(frozen.scope, async (trx) => {
      await other.reap();
      await sleep(200);
      await sql`select 1`.execute(trx);
    }).catch((failure) => failure);
    context.expect(error.message).toMatch(/idle-in-transaction timeout/);
    context.expect(frozen.db.isTransient(error)).toBe(true);
    context.expect(await frozen.reap()).toEqual([]);
  });

  test('starting a campaign does not hold up a renewal', async (context) => {
    const store = await openStore(context, await newStore());
    await store.worker('a');
    const held = await withLaunchLock(store.scope, async (trx) => [
      await store.reap(),
      (await sql`select 1`.execute(trx)).rows.length,
    ]);
    context.expect(held).toEqual([['a'], 1]);
  });

  test('a worker cut off half-way through a message is evicted, times out, and connects anew', async (context) => {
    const url = await newStore();
    const cable = await cableTo(context, url);
    const [store, other] = [await openStore(context, cable.url), await openStore(context, url)];
    const worker = await store.worker('a');
    const campaign = await store.campaign(50_000);
    const chunks = await worker.claim(campaign, 30_000);
    await worker.expire();
    cable.pullAfter(100_000);
    const results = [{ campaign, block: 1, results: [{ slot: 0, detail: 'x'.repeat(200_000) }] }];
    const failure = worker.commit({ finished: chunks, results }).catch((error) => error);
    const stuck = "select from pg_stat_activity where datname = current_database() and query like 'insert%results%'";
    await until(async () => (await query(url, stuck)).length > 0);

    context.expect(await other.reap()).toEqual(['a']);
    await until(async () => (await other.reap()).length === 0);
    context.expect(await (await other.worker('b')).claim(campaign, 1)).toMatchObject([{ id: chunks[0].id }]);
    const error = await failure;
    context.expect(error.message).toMatch(/timeout/);
    context.expect(store.db.isTransient(error)).toBe(true);
    cable.plugIn();
    context.expect(await store.reap()).toEqual(['b']);
  });

  test('work among 200,000 chunks reads only a few, whatever the statistics say', async (context) => {
    const url = await newStore();
    const store = await openStore(context, url);
    const campaign = await store.campaign(500);
    await query(
      url,
      `alter table pushpace.chunks set (autovacuum_enabled = off); analyze pushpace.chunks;
      insert into pushpace.chunks (campaign, block, queue, route, due_at, deadline, remaining, marks)
      select campaign, block, queue, route, due_at, deadline, remaining, marks from pushpace.chunks, generate_series(1, 200000)`,
    );
    for (const id of ['stale', 'fresh']) {
      const { db, scope, worker: join, reap } = await openStore(context, url);
      const worker = await join(id);
      const [first, second] = await worker.claim(campaign, 1000);
      await worker.claim(campaign, 1000, overdueQueue);
      await worker.commit({ finished: [first], checkpoints: [{ id: second.id, marks: 'x', remaining: 1 }] });
      await db.write((trx) =>
        listRunning(trx, scope, [''], db.now(), {
          ids: [campaign],
          pages: [0, 1, 2].map((lane) => ({ lane, afterId: 0 })),
        }),
      );
      await worker.expire();
      await reap();
      await db.close();
      await query(url, 'analyze pushpace.chunks');
    }
    // A connection reports its counts when it ends.
    const counts =
      "select n_tup_del, (seq_tup_read + idx_tup_fetch)::int as read from pg_stat_user_tables where relname = 'chunks'";
    const { read } = await until(async () => (await query(url, counts)).find((row) => row.n_tup_del === '2'));
    context.expect(read).toBeLessThan(100);
  });
});
