import { expect, test } from 'vitest';
import { personNamed } from '../../src/store/caps/people.js';
import { forgetOldUses } from '../../src/store/caps/retention.js';
import { addUses, forgetCapUses, lockUses, readUses } from '../../src/store/caps/uses.js';
import { hasPostgres, sharedPostgres } from '../support/postgres.js';
import { oldStores } from './old-stores.js';
import { newFile, openStore } from './support.js';

for (const [name, present, create] of [
  ['SQLite', true, newFile],
  ['PostgreSQL', hasPostgres(), sharedPostgres().newStore],
]) {
  test.runIf(present)(`on ${name}, uses are found and removed in whichever tier they are`, async (context) => {
    const { scope } = await openStore(context, await create(context));
    const { db } = scope;
    const userIds = Array.from({ length: 12_000 }, (_, index) => `user-${index}`);
    const people = userIds.map(personNamed);
    const use = { campaign: 7, single: 0, category: 'offers', kind: 'accepted', atMs: 1000 };
    for (let from = 0; from < people.length; from += 1500) {
      const uses = people.slice(from, from + 1500).map((person) => ({ ...use, person }));
      await db.write(async (trx) => addUses(trx, scope, uses, (await lockUses(trx, scope, { uses: 1500 })).uses));
    }
    const tiers = await db.sql.selectFrom('cap_uses').select('tier').distinct().execute();
    expect(tiers).toHaveLength(name === 'SQLite' ? 3 : 1);
    const counts = async () => [...(await readUses(db.sql, scope, people)).values()].map(({ length }) => length);

    await db.write((trx) => forgetCapUses(trx, scope, { targets: [], userIds: userIds.slice(0, 1000) }));
    expect(await counts()).toEqual(people.map((_, index) => (index < 1000 ? 0 : 1)));
    await forgetOldUses(scope, () => false);
    expect(new Set(await counts())).toEqual(new Set([0]));
  });
}

for (const { name, present, restore } of oldStores(2)) {
  test.runIf(present)(`on ${name}, a correction of format 2 is known as one`, async (context) => {
    const { openAfter, store } = await restore(context);
    await openAfter(30);
    const { scope } = await openStore(context, store);
    const campaigns = await scope.db.sql.selectFrom('campaigns').select(['corrects', 'spec']).execute();
    const marked = campaigns.filter(({ spec }) => JSON.parse(spec).isCorrection);
    expect(marked).not.toEqual([]);
    expect(marked).toEqual(campaigns.filter(({ corrects }) => corrects !== null));
  });
}
