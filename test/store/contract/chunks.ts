import { expect, test } from 'vitest';
import { sweepCancelled } from '../../../src/store/campaigns/cancellation.js';
import { moveCampaign } from '../../../src/store/campaigns/controls.js';
import { readResults } from '../../../src/store/campaigns/results.js';
import { freeChunks } from '../../../src/store/fleet/workers.js';
import { backlog, overdueQueue } from '../../../src/store/queue/chunks.js';
import { listRunning } from '../../../src/store/queue/running.js';
import { accepting, bulk, bulkRetries, ids, rowsOf } from '../support.js';

export function testChunks({ open }) {
  test('a claim takes only what is due, on its route, and free', async (context) => {
    const { db, scope, ...store } = await open(context);
    const [a, b] = [await store.worker('a'), await store.worker('b')];
    const campaign = await store.campaign(1200, { startMs: db.now() + 60_000, deadlineMs: db.now() + 120_000 });
    const ready = async (routes = ['']) =>
      (await listRunning(db.sql, scope, routes, db.now(), { ids: [campaign], pages: [] }))[0].ready;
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
}
