// The store's operations, which must mean the same on every database.
import { sql } from 'kysely';
import { describe, expect, test } from 'vitest';
import { dropAudience, findAudience, listAudiences, saveAudience } from '../../src/store/audiences.js';
import { moveCampaign, sweepCancelled } from '../../src/store/campaigns.js';
import { backlog, listRunning, overdueQueue } from '../../src/store/chunks.js';
import { countDead, forgetDead, knownDead, listDead } from '../../src/store/dead.js';
import { readBlocks, readResults } from '../../src/store/results.js';
import { applyRetention } from '../../src/store/retention.js';
import { mark } from '../../src/store/rows.js';
import { changeDocument, readDocuments } from '../../src/store/scope.js';
import { readSingle, readWithdrawals, submit, withdraw } from '../../src/store/singles.js';
import { addToOutbox, countWaiting, settleBatch, subscribe, takeBatch } from '../../src/store/webhook-outbox.js';
import { freeChunks, LeaseLost } from '../../src/store/workers.js';
import { hasPgbouncer, hasPostgres, sharedPostgres } from '../support/postgres.js';
import { accepting, bulk, bulkRetries, dayMs, newFile, openStore, rowsOf } from './support.js';

const { server, newStore } = sharedPostgres();
const databases = [
  { name: 'SQLite', present: true, create: async (context) => newFile(context) },
  { name: 'PostgreSQL', present: hasPostgres(), create: newStore },
  {
    name: 'PostgreSQL behind pgbouncer',
    present: hasPgbouncer(),
    create: async () => (await server()).pooled(await newStore()),
  },
];

const ids = (chunks) => chunks.map(({ id }) => id);
const single = (target, more = {}) => ({
  lane: 1,
  row: { kind: 'token', target, file: 0, row: 0, deadline: 2e12 * 2 },
  ...more,
});
const keyed = (name, digest = 'same') => ({ key: { name, digest } });
const queueing = new Map();
const holding = { get: () => mark.waiting };

for (const { name, present, create } of databases) {
  describe.skipIf(!present)(name, () => {
    const open = async (context) => openStore(context, await create(context));
    const openMany = async (context, count) => {
      const location = await create(context);
      return Promise.all(Array.from({ length: count }, () => openStore(context, location)));
    };

    test('ten processes that start together make one store, and settle each chunk once between them', async (context) => {
      const stores = await openMany(context, 10);
      expect(new Set(stores.map(({ scope }) => `${scope.id} ${scope.singles} ${scope.salt}`)).size).toBe(1);
      const campaigns = [await stores[0].campaign(10_000), await stores[0].campaign(10_000)];
      const dead = rowsOf(50).map(({ target }) => ({ target, reason: 'UNREGISTERED', atMs: 1 }));
      const taken = [];
      const finishes = [];
      await Promise.all(
        stores.map(async (store, index) => {
          const worker = await store.worker(`w${index}`);
          // Opposite orders, which would deadlock if the store kept to them.
          const ordered = (list) => (index % 2 ? list.toReversed() : list);
          for (;;) {
            const chunks = [];
            for (const campaign of ordered(campaigns)) chunks.push(...(await worker.claim(campaign, 1)));
            if (chunks.length === 0) break;
            taken.push(...ids(chunks));
            for (const [id, { state }] of await worker.commit({ ...accepting(chunks), dead: ordered(dead) }))
              if (state === 'finished') finishes.push(id);
            await store.reap();
          }
          await changeDocument(store.scope, 'visits', (visits = 0) => visits + 1);
        }),
      );
      expect([taken.length, new Set(taken).size]).toEqual([40, 40]);
      expect(finishes.sort()).toEqual(campaigns);
      for (const id of campaigns)
        expect((await stores[0].status(id)).counts).toMatchObject({ accepted: 10_000, pending: 0 });
      expect(await readDocuments(stores[0].db.sql, stores[0].scope)).toEqual({ visits: 10 });
    });

    test('a claim takes only what is due, on its route, and free', async (context) => {
      const { db, scope, ...store } = await open(context);
      const [a, b] = [await store.worker('a'), await store.worker('b')];
      const campaign = await store.campaign(1200, { startMs: db.now() + 60_000, deadlineMs: db.now() + 120_000 });
      const ready = async (routes = ['']) => (await listRunning(db.sql, scope, routes, db.now(), campaign))[0].ready;
      expect([await a.claim(campaign, 1), await ready()]).toEqual([[], []]);

      store.skip(61_000);
      expect(await ready()).toEqual([bulk]);
      const mine = await a.claim(campaign, 501);
      expect(mine.flatMap(({ rows }) => rows)).toEqual(rowsOf(1000));
      expect((await b.claim(campaign, 5000)).map(({ rows }) => rows.length)).toEqual([200]);

      const moved = {
        campaign,
        queue: bulkRetries,
        route: 'new',
        dueAt: 0,
        deadline: db.now() + 60_000,
        rows: rowsOf(2),
      };
      await a.commit({ moved: [moved] });
      expect([await ready(), await ready(['', 'new'])]).toEqual([[], [bulkRetries]]);
      expect(await b.claim(campaign, 9, bulkRetries)).toEqual([]);
      store.skip(61_000);
      expect(await ready()).toEqual([overdueQueue]);
      const overdue = await b.claim(campaign, 9, overdueQueue);
      expect(overdue).toMatchObject([{ ownsBlock: true, rows: rowsOf(2) }]);
      await b.commit({ finished: [...overdue, ...mine] });
      expect(await store.count('blocks')).toBe(3);
    });

    test('a checkpoint keeps a chunk, a release or a lost claim frees it', async (context) => {
      const { db, scope, ...store } = await open(context);
      const [a, b] = [await store.worker('a'), await store.worker('b')];
      const campaign = await store.campaign(1500);
      const [kept, released, forgotten] = await a.claim(campaign, 1500);
      const marks = 'x'.padEnd(500, '.');
      await a.commit({
        checkpoints: [
          { id: kept.id, marks, remaining: 499 },
          { id: released.id, marks, remaining: 499, release: { deadline: 4e12 + 0.5 } },
        ],
      });
      expect(await b.claim(campaign, 1500)).toMatchObject([{ id: released.id, marks, deadline: 4e12 }]);
      await db.write((trx) => freeChunks(trx, 'a', [kept.id]));
      expect(ids(await b.claim(campaign, 1500))).toEqual([forgotten.id]);
      expect(await backlog(scope)).toEqual([{ campaign, queue: bulk, rows: 1498, dueAt: 0 }]);
    });

    test('a lapsed lease is fenced off, and what it may have sent rests and then goes first', async (context) => {
      const store = await open(context);
      const [a, b] = [await store.worker('a'), await store.worker('b')];
      const campaign = await store.campaign(2000);
      const [begun, untouched] = await a.claim(campaign, 1000);
      await a.commit({ checkpoints: [{ id: begun.id, marks: '0'.padEnd(500, '.'), remaining: 500 }] });
      await a.expire();
      expect(await store.reap('b')).toEqual(['b']);
      await expect(a.commit(accepting([begun]))).rejects.toBeInstanceOf(LeaseLost);
      await expect(a.claim(campaign, 1)).rejects.toBeInstanceOf(LeaseLost);
      expect((await store.status(campaign)).counts.accepted).toBe(0);

      expect(ids(await b.claim(campaign, 1))).toEqual([untouched.id]);
      store.skip(11_001);
      expect(await b.claim(campaign, 1)).toMatchObject([{ id: begun.id, marks: '0'.padEnd(500, '.') }]);
    });

    test('a worker that is late itself reaps nobody', async (context) => {
      const store = await open(context);
      for (const id of ['a', 'b']) await (await store.worker(id)).expire();
      expect(await store.reap('a')).toEqual(['a', 'b']);
      expect(await store.reap()).toEqual([]);
    });

    test('a commit counts once however often it is tried, and not at all if any of it fails', async (context) => {
      const store = await open(context);
      const worker = await store.worker('a');
      const campaign = await store.campaign(10);
      const work = { ...accepting(await worker.claim(campaign, 10)), sequence: 1 };
      const flawed = { ...work, results: [...work.results, { campaign, block: null, results: [] }] };
      await expect(worker.commit(flawed)).rejects.toThrow(/The store .* failed: .*not.null/i);
      expect([await store.count('chunks'), await store.count('results')]).toEqual([1, 0]);

      const finished = new Map([[campaign, { state: 'finished', pending: 0 }]]);
      expect([await worker.commit(work), await worker.commit(work)]).toEqual([finished, finished]);
      expect((await store.status(campaign)).counts).toMatchObject({ total: 10, accepted: 10, pending: 0 });
      expect(await store.count('results')).toBe(1);
    });

    test('a later result replaces an earlier one, and blocks can be searched', async (context) => {
      const { db, scope, ...store } = await open(context);
      const worker = await store.worker('a');
      const campaign = await store.campaign(5000);
      const [{ block }] = await worker.claim(campaign, 1);
      const waiting = [0, 2].map((slot) => ({ slot, outcome: 'pending', attempts: 1, reason: 'INTERNAL' }));
      const accepted = { slot: 2, outcome: 'accepted', attempts: 2, messageId: 'projects/demo/messages/1' };
      for (const results of [waiting, [accepted]]) await worker.commit({ results: [{ campaign, block, results }] });
      expect((await readResults(db.sql, campaign, [block])).get(block)).toEqual([waiting[0], undefined, accepted]);

      const found = [];
      for await (const page of readBlocks(scope, (await store.status(campaign)).audience, 'token-4999'))
        found.push(...page);
      expect(found.map(({ rows }) => rows.at(-1).row)).toEqual([5000]);
    });

    test('a cancel sweeps free chunks, keeps what may have been sent, and leaves held ones', async (context) => {
      const { db, scope, ...store } = await open(context);
      const [a, b] = [await store.worker('a'), await store.worker('b')];
      const campaign = await store.campaign(2000);
      const [crashed] = await a.claim(campaign, 1);
      const retry = { ...crashed.rows[0], home: crashed.block, slot: 0, attempts: 1, maybeSent: true };
      await a.commit({
        checkpoints: [{ id: crashed.id, marks: 'x0'.padEnd(500, '.'), remaining: 499 }],
        moved: [{ campaign, queue: bulkRetries, route: '', dueAt: 4e12, deadline: 4e12, rows: [retry] }],
      });
      const held = await b.claim(campaign, 1);
      await a.expire();
      await db.write((trx) => moveCampaign(trx, scope, campaign, 'cancelled'));
      await Promise.all([sweepCancelled(scope, campaign), sweepCancelled(scope, campaign)]);
      expect(await store.status(campaign)).toMatchObject({ counts: { cancelled: 1500, pending: 500 }, maybeSent: 2 });
      expect((await readResults(db.sql, campaign, [crashed.block])).get(crashed.block)).toEqual([
        { slot: 0, outcome: 'cancelled', attempts: 1, maybeSent: true },
        { slot: 1, outcome: 'cancelled', attempts: 0, maybeSent: true },
      ]);
      expect(await store.count('blocks')).toBe(4);
      await db.write((trx) => moveCampaign(trx, scope, campaign, 'running'));
      expect((await b.commit(accepting(held))).get(campaign)).toEqual({ state: 'cancelled', pending: 0 });
    });

    test('processes that submit the same keys at once store each message once', async (context) => {
      const stores = await openMany(context, 4);
      const singles = () => ['x', 'y', 'z'].map((key) => single(key, keyed(key)));
      const placed = await Promise.all(
        stores.map(async ({ scope, worker }, index) => {
          await worker(`w${index}`);
          const { placements } = await submit(
            scope,
            `w${index}`,
            index % 2 ? singles().reverse() : singles(),
            queueing,
          );
          return index % 2 ? placements.reverse() : placements;
        }),
      );
      expect(placed.flat().filter(({ repeat }) => !repeat)).toHaveLength(3);
      expect(new Set(placed.map((all) => all.map(({ block, slot }) => `${block}-${slot}`).join())).size).toBe(1);
      const again = await submit(
        stores[0].scope,
        'w0',
        [single('x', keyed('x', 'other')), single('n', keyed('n')), single('n', keyed('n'))],
        queueing,
      );
      expect(again).toMatchObject({ placements: ['key-conflict', { repeat: false }, { repeat: true }], pending: 4 });
    });

    test('a single send can be held on the spot, replaced, withdrawn and looked up', async (context) => {
      const { db, scope, ...store } = await open(context);
      const worker = await store.worker('a');
      const first = await submit(scope, 'a', [single('x', { replaces: 'r' }), single('y')], holding);
      const [{ block }] = first.held;
      expect(await worker.claim(scope.singles, 9, 4)).toEqual([]);
      const second = await submit(scope, 'a', [single('x', { replaces: 'r' })], queueing);
      expect(second).toMatchObject({ queued: [4], superseded: [{ block, slot: 0, reason: 'superseded' }] });
      await db.write((trx) =>
        withdraw(
          trx,
          scope,
          [1, 0].map((slot) => ({ block, slot, reason: 'gone' })),
        ),
      );
      expect((await readWithdrawals(db.sql, [block])).map(({ reason }) => reason).sort()).toEqual([
        'gone',
        'superseded',
      ]);

      expect(await readSingle(scope, { block, slot: 1 })).toMatchObject({ outcome: 'pending' });
      expect(await readSingle(scope, { block, slot: 2 })).toBeUndefined();
      await worker.commit(accepting(first.held));
      expect(await readSingle(scope, { block, slot: 1 })).toMatchObject({ outcome: 'accepted' });
      expect([await store.count('chunks'), await store.count('blocks')]).toEqual([1, 1]);
    });

    test('any text can be committed, and a dead token comes back exactly, to its own project only', async (context) => {
      const location = await create(context);
      const { db, scope, ...store } = await openStore(context, location);
      const worker = await store.worker('a');
      const campaign = await store.campaign(1);
      const long = Array.from({ length: 4000 }, (_, n) => String.fromCharCode(0x4e00 + ((n * n) % 20_000))).join('');
      const targets = ['plain:token', 'nul\0', 'nul\ufffd', 'half\ud83d', 'half\ud83e', `'"\\`, `${long}1`, `${long}2`];
      await worker.commit({
        dead: [...targets, ...targets].map((target) => ({ target, id: target, reason: 'why\0', atMs: 5 })),
        moved: [
          {
            campaign,
            queue: bulkRetries,
            route: '',
            dueAt: 0,
            deadline: 4e12,
            rows: targets.map((target) => ({ target })),
          },
        ],
        halts: new Map([[campaign, 'bad\0\ud83d']]),
      });
      expect((await store.status(campaign)).state).toBe('halted');
      expect((await worker.claim(campaign, 1, bulkRetries))[0].rows.map(({ target }) => target)).toEqual(targets);
      expect(await knownDead(db.sql, scope, [...targets, 'nul', `${long}3`])).toEqual(new Set(targets));

      const listed = [];
      for (const _ of targets) listed.push(...(await listDead(scope, { after: listed.at(-1)?.target, limit: 1 })));
      expect(listed.map(({ target, id }) => [target, id]).sort()).toEqual(targets.map((text) => [text, text]).sort());
      expect(await listDead(scope, { sinceMs: 6, limit: 9 })).toEqual([]);
      expect(await countDead((await openStore(context, location, 'other')).scope)).toBe(0);
      expect(await forgetDead(scope, { targets: ['nul\0', `${long}1`, 'unheard-of'] })).toBe(2);
      expect(await forgetDead(scope, {})).toBe(targets.length - 2);
    });

    test('a saved audience outlives its name for as long as a campaign needs it', async (context) => {
      const { db, scope, ...store } = await open(context);
      const [used, unused] = [await store.audience(600), await store.audience(50_000)];
      await saveAudience(scope, used, 'all', { total: 600 });
      await store.campaign(600, { from: used });
      await saveAudience(scope, unused, 'all', { total: 50_000 });
      expect(await listAudiences(scope)).toMatchObject([{ id: unused, name: 'all', summary: { total: 50_000 } }]);
      const fullBytes = await db.dialect.sizeBytes();
      expect(fullBytes).toBeGreaterThan(50_000 * 'token-10000'.length);

      for (const audience of [used, unused]) await dropAudience(scope, audience);
      await expect(findAudience(scope, 'all')).rejects.toMatchObject({ code: 'not-found' });
      await expect(store.campaign(1, { from: unused })).rejects.toMatchObject({ code: 'not-found' });
      expect(await store.count('blocks')).toBe(2);
      expect(await db.dialect.sizeBytes()).toBeLessThan(fullBytes - 50_000 * 'token-10000'.length);
    });

    test('retention removes each thing at its age, and nothing unfinished or saved', async (context) => {
      const { db, scope, ...store } = await open(context);
      const worker = await store.worker('a');
      const [finished, unfinished] = [await store.campaign(1), await store.campaign(1)];
      await saveAudience(scope, await store.audience(1), 'kept', {});
      await store.audience(1);
      const dead = [{ target: 'gone', reason: 'UNREGISTERED', atMs: db.now() }];
      await worker.commit({ ...accepting(await worker.claim(finished, 1)), dead });
      const both = () => [single('x', keyed('settled')), single('y', keyed('waiting'))];
      const [{ block }] = (await submit(scope, 'a', both(), holding)).held;
      await worker.commit({
        results: [{ campaign: scope.singles, block, results: [{ slot: 0, outcome: 'accepted', attempts: 1 }] }],
      });

      let day = 0;
      const leftOn = async (next) => {
        store.skip((next - day) * dayMs);
        day = next;
        await Promise.all([1, 2].map(() => applyRetention(scope, () => false)));
        return Promise.all(['results', 'keys', 'audiences', 'blocks', 'dead'].map(store.count));
      };
      expect(await leftOn(0.9)).toEqual([2, 2, 4, 5, 1]);
      expect(await leftOn(1.1)).toEqual([1, 1, 3, 4, 1]);
      expect(await leftOn(29.9)).toEqual([1, 1, 3, 4, 1]);
      expect(await leftOn(30.1)).toEqual([0, 1, 2, 3, 1]);
      expect(await leftOn(89.9)).toEqual([0, 1, 2, 3, 1]);
      expect(await leftOn(90.1)).toEqual([0, 1, 2, 3, 0]);
      expect(await store.status(finished)).toMatchObject({ audience: null, counts: { accepted: 1 } });
      expect(await worker.claim(unfinished, 1)).toHaveLength(1);
      expect((await submit(scope, 'a', both(), queueing)).placements).toMatchObject([
        { repeat: false },
        { repeat: true },
      ]);
    });

    test('webhook events wait for their subscribers alone, and go out in order, one batch at a time', async (context) => {
      const [{ db, scope, ...store }, other] = await openMany(context, 2);
      const [queue, halts] = ['dead', 'halt'].map((topic) => ({ hook: 'h', topic }));
      const worker = await store.worker('a');
      const bury = (rows) => worker.commit({ dead: rows.map(({ target }) => ({ target, reason: 'r', atMs: 1 })) });
      const targets = ({ events }) => events.map(({ data }) => data.target);
      await bury(rowsOf(1, 'before'));
      await Promise.all([queue, queue, halts].map((one) => subscribe(scope, one)));
      const groups = [[{ target: 'nul\0' }], rowsOf(900, 'a'), rowsOf(1200, 'b')];
      for (const rows of groups) await bury(rows);
      expect([await countWaiting(scope, queue), await countWaiting(scope, halts)]).toEqual([2101, 0]);

      const taken = await Promise.all([scope, other.scope].map((one) => takeBatch(one, queue, dayMs)));
      const [first, ...twins] = taken.filter(Boolean);
      expect([first.events.length, twins]).toEqual([901, []]);
      await settleBatch(scope, first.id, 0);
      const batches = [];
      for (let batch = await takeBatch(scope, queue, dayMs); batch; batch = await takeBatch(scope, queue, dayMs)) {
        batches.push(batch);
        await settleBatch(scope, batch.id);
      }
      expect(batches[0]).toMatchObject({ id: first.id, attempt: 2 });
      expect(batches.flatMap(targets)).toEqual(groups.flat().map(({ target }) => target));

      await bury(rowsOf(1, 'old'));
      await db.sql
        .updateTable('webhook_outbox')
        .set({ at: db.now() - dayMs })
        .execute();
      await bury(rowsOf(1, 'new'));
      expect(targets(await takeBatch(scope, queue, dayMs))).toEqual(['old-0']);
      await addToOutbox(db.sql, scope, 'halt', [{ type: 'project.halted' }]);
      store.skip(2 * dayMs);
      await subscribe(scope, halts);
      store.skip(2 * dayMs);
      await applyRetention(scope, () => false);
      expect([await countWaiting(scope, queue), await countWaiting(scope, halts)]).toEqual([0, 1]);
      expect(await store.count('subscriptions')).toBe(1);
    });

    test('a newer format is refused', async (context) => {
      const location = await create(context);
      const { db } = await openStore(context, location);
      const table = sql.raw(db.dialect.kind === 'postgres' ? 'pushpace.pushpace_format' : 'pushpace_format');
      await sql`insert into ${table} values (999)`.execute(db.sql);
      await expect(openStore(context, location)).rejects.toThrow(/has format 999.*upgrade pushpace/);
    });
  });
}
