import { expect, test } from 'vitest';
import { mark } from '../../../src/store/queue/marks.js';
import { restoreSingles } from '../../../src/store/singles/recovery.js';
import { readSingle, readWithdrawals, submit, withdraw } from '../../../src/store/singles/singles.js';
import { accepting, holding, keyed, queueing, single } from '../support.js';

export function testSingles({ open, openMany }) {
  test('processes that submit the same keys at once store each message once', async (context) => {
    const stores = await openMany(context, 4);
    const singles = () => ['x', 'y', 'z'].map((key) => single(key, keyed(key)));
    const workers = await Promise.all(stores.map(({ worker }, index) => worker(`w${index}`)));
    const placed = await Promise.all(
      stores.map(async ({ scope }, index) => {
        const { placements } = await submit(
          scope,
          workers[index].stamp(),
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
      workers[0].stamp(),
      [single('x', keyed('x', 'other')), single('n', keyed('n')), single('n', keyed('n'))],
      queueing,
    );
    expect(again).toMatchObject({ placements: ['key-conflict', { repeat: false }, { repeat: true }], pending: 4 });
  });

  test('a forgotten single send is put back at its address, which no new one gets', async (context) => {
    const { db, scope, ...store } = await open(context);
    const worker = await store.worker('a');
    const address = { block: 500, slot: 3 };
    await restoreSingles(scope, [{ single: single('x', keyed('x')), address }], []);
    expect(await readSingle(scope, address)).toMatchObject({ outcome: 'pending', maybeSent: true });
    const { placements, pending } = await submit(
      scope,
      worker.stamp(),
      [single('x', keyed('x')), single('y')],
      queueing,
    );
    expect([placements[0], pending]).toEqual([{ ...address, repeat: true }, 2]);
    if (db.dialect.kind === 'postgres') expect(placements[1].block).toBeGreaterThan(address.block);
  });

  test('a withdrawal is too late for a single send that a dead worker may have written', async (context) => {
    const { db, scope, ...store } = await open(context);
    const worker = await store.worker('a');
    const singles = [single('x'), single('y')];
    const marks = new Map([
      [singles[0].row, mark.intended],
      [singles[1].row, mark.waiting],
    ]);
    const { placements } = await submit(scope, worker.stamp(), singles, marks);
    await worker.expire();
    await store.reap();
    const withdrawals = placements.map(({ block, slot }) => ({ block, slot, reason: 'gone' }));
    expect(await db.write((trx) => withdraw(trx, scope, withdrawals))).toEqual([withdrawals[0]]);
  });

  test('a single send can be held on the spot, replaced, withdrawn and looked up', async (context) => {
    const { db, scope, ...store } = await open(context);
    const worker = await store.worker('a');
    const first = await submit(scope, worker.stamp(), [single('x', { replaces: 'r' }), single('y')], holding);
    const [{ block }] = first.held;
    expect(await worker.claim(scope.singles, 9, 4)).toEqual([]);
    const second = await submit(scope, worker.stamp(), [single('x', { replaces: 'r' })], queueing);
    expect(second).toMatchObject({ queued: [4], superseded: [{ block, slot: 0, reason: 'superseded' }] });
    await db.write((trx) =>
      withdraw(
        trx,
        scope,
        [1, 0].map((slot) => ({ block, slot, reason: 'gone' })),
      ),
    );
    expect((await readWithdrawals(db.sql, [block])).map(({ reason }) => reason).sort()).toEqual(['gone', 'superseded']);

    expect(await readSingle(scope, { block, slot: 1 })).toMatchObject({ outcome: 'pending' });
    expect(await readSingle(scope, { block, slot: 2 })).toBeUndefined();
    await worker.commit(accepting(first.held));
    expect(await readSingle(scope, { block, slot: 1 })).toMatchObject({ outcome: 'accepted' });
    expect([await store.count('chunks'), await store.count('blocks')]).toEqual([1, 1]);
  });
}
