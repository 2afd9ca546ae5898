import { expect, test } from 'vitest';
import { readResults } from '../../../src/store/campaigns/results.js';
import { changeDocument, readDocuments } from '../../../src/store/scope.js';
import { accepting, ids, rowsOf } from '../support.js';

export function testCommits({ open, openMany }) {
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
    expect(finishes.sort((a, b) => a - b)).toEqual(campaigns);
    for (const id of campaigns)
      expect((await stores[0].status(id)).counts).toMatchObject({ accepted: 10_000, pending: 0 });
    expect(await readDocuments(stores[0].db.sql, stores[0].scope)).toEqual({ visits: 10 });
  });

  test('a commit counts once however often it is tried, and not at all if any of it fails', async (context) => {
    const store = await open(context);
    const worker = await store.worker('a');
    const campaign = await store.campaign(10);
    const work = { ...accepting(await worker.claim(campaign, 10)), stamp: worker.stamp() };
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
  });
}
