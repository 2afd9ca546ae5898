import { describe, test } from 'vitest';
import { markStoreRestored } from '../../src/client/whole-store.js';
import { emulatorFor, hello, serviceFor, until } from '../support/harness.js';
import { query } from '../support/postgres.js';
import { Sqlite } from '../support/sqlite.js';
import { contentsOf, databases } from './moving-rig.js';
import { newFile, openStore } from './support.js';

const { sqlite, postgres } = databases();

/** Each returns a store that has been restored from a backup taken now. Nothing may have the store open. */
const backUp = {
  async sqlite(context, store) {
    const [file, backup] = [new Sqlite(store), newFile(context)];
    file.exec(`vacuum into '${backup}'`);
    file.close();
    return backup;
  },
  async postgres(_context, store) {
    const url = new URL(store);
    const name = url.pathname.slice(1);
    await query(new URL('/postgres', url).href, `create database ${name}_backup template ${name}`);
    return new URL(`/${name}_backup`, url).href;
  },
};

const tokensOf = (prefix) => Array.from({ length: 120 }, (_, n) => `${prefix}-${n}`);

for (const { name, present, create } of [sqlite, postgres]) {
  describe.skipIf(!present).concurrent(`a restored ${name} backup`, () => {
    test('repeats nothing unmarked, and nothing that is at most once', async (context) => {
      const { expect } = context;
      const emulator = await emulatorFor(context, { ledger: 'full' });
      const { ledger } = emulator;
      const store = await create(context);
      const before = await serviceFor(context, emulator, { store });
      for (const id of ['once', 'usual'])
        await before.launch(tokensOf(id), { id, idColumn: 'none', rate: 0.01, atMostOnce: id === 'once' });
      await before.launch(['later'], { id: 'later', at: new Date(Date.now() + 3_600_000).toISOString() });
      await until(() => ledger.deliveriesTo('once-0') > 0 && ledger.deliveriesTo('usual-0') > 0);
      await before.service.setControls({ paused: true });
      await until(async () => (await before.service.overview()).phase.kind === 'paused');
      await new Promise((stored) =>
        before.send({ ...hello, token: 'code' }, { atMostOnce: true }, stored).catch(() => {}),
      );
      await before.service.stop();
      await before.service.setControls({ paused: false });
      for (const id of ['once', 'usual']) await before.service.setRate(id, null);
      for (const key of ['leaked', 'cron']) await before.service.addKey(key, { scope: 'admin' });
      await before.service.prepare({ message: { data: { a: 'b' } }, to: { rows: ['drafted'] } });
      const sentBefore = new Set(ledger.log.map(({ message }) => message.token));
      await before.service.close();
      const backup = await backUp[name](context, store);

      const since = await serviceFor(context, emulator, { store });
      for (const id of ['once', 'usual']) await since.service.wait(id);
      await until(() => ledger.deliveriesTo('code') === 1);
      const lostSingle = await since.send({ ...hello, token: 'lost' });
      await since.run(['lost-campaign'], { id: 'lost' });
      await since.service.close();

      await expect(markStoreRestored(backup, { keepKeys: ['crom'] })).rejects.toThrow('no key named "crom"');
      const restored = await markStoreRestored(backup, { keepKeys: ['cron'] });
      const [once, usual] = ['once', 'usual'].map(
        (id) => tokensOf(id).filter((token) => !sentBefore.has(token)).length,
      );
      expect(restored).toMatchObject({
        campaigns: [
          { id: 'once', state: 'paused', atMostOnce: true, pending: once, maybeSent: once },
          { id: 'usual', state: 'paused', atMostOnce: false, pending: usual, maybeSent: usual },
          { id: 'later', state: 'paused', pending: 1, maybeSent: 0 },
        ],
        singleSends: [{ pending: 1, maybeSent: 1 }],
        revokedKeys: [{ name: 'leaked', scope: 'admin' }],
      });
      expect((await contentsOf(backup)).drafts).toEqual([]);

      const { service, results, launch, run, send } = await serviceFor(context, emulator, { store: backup });
      expect((await service.keys()).map((key) => key.name)).toEqual(['cron']);
      expect(await service.audit({ action: 'markStoreRestored' })).toMatchObject([{ details: { campaigns: 3 } }]);
      await launch(tokensOf('usual'), { id: 'usual', idColumn: 'none', rate: 0.01 }).catch(() => {});
      expect(await service.status('usual')).toMatchObject({
        state: 'paused',
        cause: expect.stringContaining('backup'),
      });
      for (const id of ['once', 'usual']) await service.resume(id);
      expect(await service.wait('once')).toMatchObject({ unknown: once, maybeSent: once });
      await service.wait('usual');
      for (const { target, maybeSent } of await results('usual'))
        expect([ledger.deliveriesTo(target), Boolean(maybeSent)]).toEqual(
          sentBefore.has(target) ? [1, false] : [2, true],
        );
      await until(async () => (await service.lookup('code')).messages[0].outcome === 'unknown');
      for (const token of [...tokensOf('once'), 'code']) expect(ledger.deliveriesTo(token), token).toBe(1);

      const { id } = await send({ ...hello, token: 'new' });
      expect(await service.single(id)).toMatchObject({ outcome: 'accepted' });
      await expect(service.single(lostSingle.id)).rejects.toMatchObject({ code: 'not-found' });
      await run(['new-campaign'], { id: 'new', again: true });
      expect((await service.lookup('new-campaign')).messages).toMatchObject([{ outcome: 'accepted' }]);
      const tagOf = (token) =>
        ledger.log.find(({ message }) => message.token === token).message.android.notification.tag;
      expect(tagOf('new-campaign')).not.toBe(tagOf('lost-campaign'));
    });

    test('ends the leases that it came with, and is refused beside a live process', async (context) => {
      const { expect } = context;
      const store = await create(context);
      const { db, campaign, worker } = await openStore(context, store);
      await (await worker('old')).claim(await campaign(3), 3);
      await db.write((trx) =>
        trx
          .updateTable('workers')
          .set({ expires_at: db.now() + 500 })
          .execute(),
      );
      expect(await markStoreRestored(store)).toMatchObject({ endedLeases: 1, campaigns: [{ maybeSent: 3 }] });
      expect((await contentsOf(store)).chunks.map(JSON.parse)).toMatchObject([{ holder: null, marks: '000' }]);

      const { service, send } = await serviceFor(context, await emulatorFor(context), { store });
      await send({ ...hello, token: 'joined' });
      await service.addKey('cron');
      await expect(markStoreRestored(store)).rejects.toThrow('is in use');
      expect(await service.keys()).toHaveLength(1);
    });
  });
}
