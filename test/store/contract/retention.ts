import { expect, test } from 'vitest';
import { saveAudience } from '../../../src/store/audiences/audiences.js';
import { countDead } from '../../../src/store/people/dead.js';
import { applyRetention } from '../../../src/store/retention.js';
import { readSingle, submit } from '../../../src/store/singles/singles.js';
import { accepting, dayMs, holding, keyed, openStore, queueing, single } from '../support.js';

export function testRetention({ create, open }) {
  test('retention removes each thing at its age, and nothing unfinished or saved', async (context) => {
    const { db, scope, ...store } = await open(context);
    const worker = await store.worker('a');
    const [finished, unfinished] = [await store.campaign(1), await store.campaign(1)];
    await saveAudience(scope, await store.audience(1), 'kept', { total: 1, cohorts: [{ count: 1 }] });
    await store.audience(1);
    const dead = [{ target: 'gone', reason: 'UNREGISTERED', atMs: db.now() }];
    await worker.commit({ ...accepting(await worker.claim(finished, 1)), dead });
    const both = () => [single('x', keyed('settled')), single('y', keyed('waiting'))];
    const [{ block }] = (await submit(scope, worker.stamp(), both(), holding)).held;
    await worker.commit({
      results: [{ campaign: scope.singles, block, results: [{ slot: 0, outcome: 'accepted', attempts: 1 }] }],
    });

    let day = 0;
    const leftOn = async (next) => {
      store.skip((next - day) * dayMs);
      day = next;
      await Promise.all([1, 2].map(() => applyRetention(scope, () => false)));
      return Promise.all(['results', 'idempotency_keys', 'audiences', 'blocks', 'dead'].map(store.count));
    };
    expect(await leftOn(0.9)).toEqual([2, 2, 4, 5, 1]);
    expect(await leftOn(1.1)).toEqual([1, 1, 3, 4, 1]);
    expect(await leftOn(29.9)).toEqual([1, 1, 3, 4, 1]);
    expect(await leftOn(30.1)).toEqual([0, 1, 2, 3, 1]);
    expect(await leftOn(89.9)).toEqual([0, 1, 2, 3, 1]);
    expect(await leftOn(90.1)).toEqual([0, 1, 2, 3, 0]);
    expect(await store.status(finished)).toMatchObject({ audience: null, counts: { accepted: 1 } });
    expect(await worker.claim(unfinished, 1)).toHaveLength(1);
    expect((await submit(scope, worker.stamp(), both(), queueing)).placements).toMatchObject([
      { repeat: false },
      { repeat: true },
    ]);
  });

  test('retention keeps a single send that has waited over a day for its retry', async (context) => {
    const { scope, ...store } = await open(context);
    const worker = await store.worker('a');
    const [{ id, block }] = (await submit(scope, worker.stamp(), [single('x'), single('y')], holding)).held;
    const record = (by, results) => by.commit({ results: [{ campaign: scope.singles, block, results }] });
    const result = (slot, outcome) => ({ slot, outcome, attempts: 1 });
    await record(worker, [result(0, 'pending'), result(1, 'pending')]);
    await record(worker, [result(0, 'accepted')]);
    await worker.commit({ finished: [{ id, block, ownsBlock: true }] });

    const leftAfter = async (days) => {
      store.skip(days * dayMs);
      await Promise.all([1, 2].map(() => applyRetention(scope, () => false)));
      const results = await Promise.all([0, 1].map((slot) => readSingle(scope, { block, slot })));
      return [...results.map((one) => one?.outcome), await store.count('single_recipients')];
    };
    expect(await leftAfter(1.1)).toEqual([undefined, 'pending', 1]);
    expect(await leftAfter(1)).toEqual([undefined, 'pending', 1]);
    await record(await store.worker('b'), [result(1, 'accepted')]);
    expect(await leftAfter(0.9)).toEqual([undefined, 'accepted', 1]);
    expect(await leftAfter(0.2)).toEqual([undefined, undefined, 0]);
  });

  test('retention covers the scopes that no process serves, and leaves the others to their own', async (context) => {
    const location = await create(context);
    const stores = [];
    for (const project of ['mine', 'unserved', 'served']) {
      const store = await openStore(context, location, project);
      const worker = await store.worker(project);
      await worker.commit({ dead: [{ target: 'gone', reason: 'UNREGISTERED', atMs: 1 }] });
      if (project === 'unserved') await worker.expire();
      stores.push(store);
    }
    await applyRetention(stores[0].scope, () => false);
    expect(await Promise.all(stores.map(({ scope }) => countDead(scope)))).toEqual([0, 0, 1]);
  });
}
