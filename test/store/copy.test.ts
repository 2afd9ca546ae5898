import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { cancelStoreCopy, copyStore } from '../../src/client/whole-store.js';
import { systemClock } from '../../src/runtime/clock.js';
import { copyStore as copyBetween } from '../../src/service/store/copy.js';
import { Database, dialectAt, slices } from '../../src/store/database.js';
import { emulatorFor, hello, serviceFor, tempFolder, until } from '../support/harness.js';
import { contentsOf, databases, withDatabase } from './moving-rig.js';
import { oldStores } from './old-stores.js';
import { newFile, openStore } from './support.js';

const { sqlite, postgres } = databases();
const fixtures = Object.fromEntries(oldStores(2).map((fixture) => [fixture.name, fixture]));

const whyClosed = (store) =>
  Database.open(store, systemClock).then(
    (db) => db.close().then(() => 'open'),
    ({ message }) => message,
  );

async function smallStore(context, database) {
  const store = await database.create(context);
  const opened = await openStore(context, store);
  await opened.campaign(600);
  return { store, ...opened };
}

/** Both stores, as a process reaches them that is killed just before a statement that `isFatal`. */
async function dyingAt(stores, isFatal) {
  let isDead = false;
  const dialects = await Promise.all(stores.map((store) => dialectAt(store, systemClock)));
  return dialects.map((dialect) => ({
    ...dialect,
    sql: dialect.sql.withPlugin({
      transformQuery({ node, queryId }) {
        isDead ||= isFatal(dialect.sql.getExecutor().compileQuery(node, queryId).sql);
        if (isDead) throw new Error('killed');
        return node;
      },
      transformResult: async ({ result }) => result,
    }),
  }));
}

for (const [from, to] of [
  [sqlite, postgres],
  [postgres, sqlite],
]) {
  describe.skipIf(!postgres.present)(`copying a store from ${from.name} to ${to.name}`, () => {
    test('brings every row of every project, and fires no event for one', async (context) => {
      const { expect } = context;
      const { store } = await fixtures[from.name].restore(context);
      const { db, scope, audience } = await openStore(context, store, 'second');
      // More than a page, in a table that has no row ids.
      const use = { scope: scope.id, tier: 0, campaign: 1, single: 0, category: 'größe', at: 1, accepted: 1 };
      const uses = Array.from({ length: 5003 }, (_, n) => ({ ...use, person: 2 ** 50 + (n >> 1), single: n }));
      await db.write(async (trx) => {
        for (const some of slices(uses)) await trx.insertInto('cap_uses').values(some).execute();
        await trx.deleteFrom('workers').execute();
      });
      const deleted = await audience(1);
      await db.write((trx) => trx.deleteFrom('audiences').where('id', '=', deleted).execute());
      const before = await contentsOf(store);
      expect(before.subscriptions.join()).toContain('"campaign"');

      const target = await to.create(context);
      expect(await copyStore(store, target)).toMatchObject({ projects: expect.arrayContaining(['demo', 'second']) });
      const after = await contentsOf(target);
      const added = after.audit.filter((entry) => !before.audit.includes(entry));
      expect(added.map((entry) => JSON.parse(entry).action)).toEqual(['copyStore']);
      expect(after).toEqual({ ...before, audit: [...before.audit, ...added].sort() });
      const next = await (await openStore(context, target, 'second')).db.write((trx) =>
        trx.insertInto('audiences').values({ scope: scope.id, touched_at: 1 }).returning('id').execute(),
      );
      expect(next).toEqual([{ id: deleted + 1 }]);
    });

    test('the copy finishes the work, and keeps opt-outs, used ids and keys', async (context) => {
      const { expect } = context;
      const emulator = await emulatorFor(context, { ledger: 'full' });
      const store = await from.create(context);
      const tokens = Array.from({ length: 300 }, (_, n) => `token-${n}`);
      const request = { id: 'sale', idColumn: 'none', atMostOnce: true };
      const old = await serviceFor(context, emulator, { store });
      const single = await old.send({ ...hello, token: 'single' }, { key: 'order-1' });
      // One row goes at once, and the rest wait however long the target takes to start.
      await old.launch(tokens, { ...request, rate: 0.01 });
      await until(() => emulator.ledger.log.length > 1);
      const target = await to.create(context);
      await expect(copyStore(store, target)).rejects.toThrow(/is in use \(pid \d+ on /);
      if (to === sqlite) expect(existsSync(target)).toBe(false);
      await old.service.stop();
      const optedOut = tokens.findLast((token) => emulator.ledger.deliveriesTo(token) === 0);
      await old.service.suppress([optedOut]);
      await old.service.setRate('sale', null);

      const { to: label, pending } = await copyStore(store, target);
      expect(pending).toBe(301 - emulator.ledger.log.length);
      await expect(old.service.suppress(['late'])).rejects.toThrow(`moved to ${label}`);
      expect(await whyClosed(store)).toContain(`was moved to ${label}`);

      const { service, launch, send } = await serviceFor(context, emulator, { store: target });
      expect(await service.wait('sale')).toMatchObject({ accepted: 299, skipped: 1, maybeSent: 0 });
      expect(await launch(tokens, request)).toBe('sale');
      expect((await send({ ...hello, token: 'single' }, { key: 'order-1' })).id).toBe(single.id);
      expect((await send({ ...hello, token: 'next' })).id).not.toBe(single.id);
      const arrived = emulator.ledger.log.map(({ message }) => message.token);
      expect(arrived.sort()).toEqual([...tokens.filter((token) => token !== optedOut), 'single', 'next'].sort());
    });

    test("a dead worker's rows are freed, and it cannot go on if it wakes", async (context) => {
      const { expect } = context;
      const { store, db, campaign, worker, reap } = await smallStore(context, from);
      const frozen = await worker('frozen');
      await frozen.claim(await campaign(3), 3);
      await frozen.expire();
      const target = await to.create(context);
      await copyStore(store, target);
      const error = await reap('frozen').catch((failure) => failure);
      expect([error.message, db.isTransient(error)]).toEqual([expect.stringContaining('moved to'), false]);
      const { chunks, workers } = await contentsOf(target);
      expect([workers, chunks.map((chunk) => JSON.parse(chunk).holder)]).toEqual([[], [null, null, null]]);
    });

    test('killed at any step, it never leaves both open, and running it again completes it', async (context) => {
      const { expect } = context;
      const { store } = await smallStore(context, from);
      const target = await to.create(context);
      const { chunks, blocks } = await contentsOf(store);
      const steps = [
        [/insert into \S*"moves"/, 1, 'open', 'open'],
        [/insert into \S*"moves"/, 2, 'open', 'unfinished copy'],
        [/insert into \S*"chunks"/, 1, 'is being copied', 'unfinished copy'],
        [/update \S*"moves"/, 1, 'is being copied', 'unfinished copy'],
        [/insert into \S*"audit".*"details"\) values/, 1, 'was moved', 'unfinished copy'],
        [/insert into \S*"chunks"/, 1, 'was moved', 'unfinished copy'],
      ];
      for (const [statement, nth, ...expected] of steps) {
        let seen = 0;
        const dying = await dyingAt([store, target], (text) => statement.test(text) && ++seen === nth);
        await expect(copyBetween(...dying)).rejects.toThrow('killed');
        const states = [await whyClosed(store), await whyClosed(target)];
        expect(states, `${statement} ${nth}`).toEqual(expected.map((words) => expect.stringContaining(words)));
      }
      await expect(cancelStoreCopy(store)).rejects.toThrow('was moved');
      await copyStore(store, target);
      expect([await whyClosed(target), await contentsOf(target)]).toMatchObject(['open', { chunks, blocks }]);
      await expect(copyStore(store, target)).rejects.toThrow('was moved');
    });

    test('a copy that was cut short can be given up, and its leftover never opens', async (context) => {
      const { expect } = context;
      const { store, campaign } = await smallStore(context, from);
      const leftover = await to.create(context);
      const dying = await dyingAt([store, leftover], (text) => /update \S*"moves"/.test(text));
      await expect(copyBetween(...dying)).rejects.toThrow('killed');
      await expect(campaign(1)).rejects.toThrow('has been closed');
      await expect(copyStore((await smallStore(context, sqlite)).store, leftover)).rejects.toThrow('is not empty');
      expect(await cancelStoreCopy(store)).toBeDefined();
      await campaign(1);
      expect((await contentsOf(store)).audit.join()).toContain('cancelStoreCopy');

      await copyStore(store, join(tempFolder(context), "it's 100% new.db"));
      await expect(campaign(1)).rejects.toThrow("it's 100% new.db");
      await expect(copyStore(store, leftover)).rejects.toThrow('was moved');
      await expect(copyStore(leftover, newFile(context))).rejects.toThrow('unfinished copy');
    });
  });
}

test('a copy that fails opens its source again, and one that loses rows fails', async (context) => {
  const { store } = await smallStore(context, sqlite);
  const target = newFile(context);
  const loseBlocks = (table) =>
    table === 'campaigns' && void withDatabase(target, (db) => db.write((trx) => trx.deleteFrom('blocks').execute()));
  await context
    .expect(copyStore(store, target, { onTable: loseBlocks }))
    .rejects.toThrow('0 of the 2 rows of "blocks"');
  context.expect(await whyClosed(store)).toBe('open');
});

test('what cannot be copied, or copied to, is refused and left as it was', async (context) => {
  const { expect } = context;
  const { store } = await smallStore(context, sqlite);
  const used = (await smallStore(context, sqlite)).store;
  const before = [await contentsOf(store), await contentsOf(used)];
  const absent = newFile(context);
  for (const target of [used, store]) await expect(copyStore(store, target)).rejects.toThrow('is not empty');
  await expect(copyStore(store, ':memory:')).rejects.toThrow('in memory');
  await expect(copyStore(store, 'mysql://db/app')).rejects.toThrow('not a mysql:// URL');
  await expect(copyStore(absent, newFile(context))).rejects.toThrow('There is no store');
  expect([existsSync(absent), await contentsOf(store), await contentsOf(used)]).toEqual([false, ...before]);
  await (await (await openStore(context, used)).worker('still takes leases')).expire();
});
