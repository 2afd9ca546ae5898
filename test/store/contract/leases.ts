import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { LeaseLost } from '../../../src/store/fleet/workers.js';
import { accepting, ids, openStore } from '../support.js';

export function testLeases({ open, create }) {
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

  test('a write is refused if the store lacks one that it had confirmed, but not if one only failed', async (context) => {
    const store = await open(context);
    const worker = await store.worker('a');
    const work = accepting(await worker.claim(await store.campaign(10), 1));
    const forgotten = { worker: 'a', sequence: 3, confirmed: 2 };
    await expect(worker.commit({ ...work, stamp: forgotten })).rejects.toBeInstanceOf(LeaseLost);
    const standings = await worker.commit({ ...work, stamp: { worker: 'a', sequence: 3, confirmed: 1 } });
    expect([...standings.values()]).toEqual([{ state: 'finished', pending: 0 }]);
  });

  test('a worker that is late itself reaps nobody', async (context) => {
    const store = await open(context);
    for (const id of ['a', 'b']) await (await store.worker(id)).expire();
    expect(await store.reap('a')).toEqual(['a', 'b']);
    expect(await store.reap()).toEqual([]);
  });

  test('a newer format is refused, on opening and at the next renewal', async (context) => {
    const location = await create(context);
    const { db, reap } = await openStore(context, location);
    const table = sql.raw(db.dialect.kind === 'postgres' ? 'pushpace.pushpace_format' : 'pushpace_format');
    await sql`insert into ${table} values (999)`.execute(db.sql);
    await expect(openStore(context, location)).rejects.toThrow(/has format 999.*upgrade pushpace/);
    const error = await reap().catch((failure) => failure);
    expect([error.message, db.isTransient(error)]).toEqual([expect.stringMatching(/has format 999/), false]);
  });

  test('a bug is not taken for a transient failure', async (context) => {
    const { db } = await open(context);
    const bugs = [() => null.field, () => JSON.parse('{'), (trx) => sql`select nothing`.execute(trx)];
    for (const bug of bugs)
      expect(db.isTransient(await db.write(async (trx) => bug(trx)).catch((error) => error))).toBe(false);
  });
}
