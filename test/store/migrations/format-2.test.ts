// Stores that release 1786dc7 wrote, with unfinished work of every kind. fixtures/make-format-2.js says what is in them.
import { describe, test } from 'vitest';
import { hello, until } from '../../support/harness.js';
import { oldStores } from '../old-stores.js';

for (const { name, present, restore, delivered, optedOutToken } of oldStores(2)) {
  describe.skipIf(!present).concurrent(`a ${name} store of format 2`, () => {
    test('spares a device when the user of its second row opts out', async (context) => {
      const { ledger, openAfter } = await restore(context);
      const { service, run } = await openAfter(30);
      await service.suppress(['other']);
      await service.start();
      context.expect(await run({ saved: 'members' }, { id: 'new' })).toMatchObject({ accepted: 7 });
      context.expect(ledger.deliveriesTo('member-0')).toBe(0);
    });

    test('knows whose user ids are certain, and which opt-outs need them', async (context) => {
      const { expect } = context;
      const { service } = await (await restore(context)).openAfter(30);
      const plan = (to, more) => service.plan({ message: hello, to, ...more });
      const userIdsOf = async (to) => (await plan(to)).userIds;
      const uncertain = { kind: 'ambiguous', file: 'rows', columns: [] };
      expect(await userIdsOf({ saved: 'members' })).toEqual({ kind: 'column', columns: ['user_id'] });
      expect(await userIdsOf({ saved: 'named' })).toEqual({ kind: 'column', columns: ['member_no'], named: true });
      expect(await userIdsOf({ saved: 'tokens' })).toEqual({ kind: 'absent', file: 'rows' });
      expect(await userIdsOf({ campaign: 'finished', outcomes: ['accepted'] })).toMatchObject({ kind: 'column' });
      expect(await userIdsOf({ campaign: 'uncertain', outcomes: ['accepted'] })).toEqual(uncertain);
      for (const saved of ['bare-ids', 'two-ids', 'nested']) {
        expect(await userIdsOf({ saved }), saved).toEqual(uncertain);
        await expect(plan({ saved }, { category: 'offers' })).rejects.toThrow(/earlier release.*`idColumn: NAME`/);
      }
      for (const saved of ['two-ids', 'nested'])
        expect((await plan({ saved }, { category: 'offers', idColumn: 'user_id' })).skipped.suppressed.count).toBe(1);
      expect((await plan({ rows: [optedOutToken] })).toSend).toBe(0);
    });

    test('finishes its work, and repeats only what it says it may have', async (context) => {
      const { expect } = context;
      const { ledger, openAfter } = await restore(context);
      const { service, results } = await openAfter(72 * 60);
      for (const id of ['killed', 'at-most-once', 'paused']) await service.setRate(id, null);
      await service.start();
      for (const id of ['paused', 'halted', 'amended-correction-1']) await service.resume(id);
      const sizes = { uncertain: 3, local: 4, halted: 60, paused: 60, killed: 100, 'at-most-once': 100 };
      for (const [id, total] of Object.entries(sizes)) {
        expect(await service.wait(id)).toMatchObject({ id, state: 'finished', total });
        for (const { target, outcome, maybeSent } of await results(id)) {
          const deliveries = ledger.deliveriesTo(target) + Number(delivered.includes(target));
          if (id === 'at-most-once' && outcome === 'unknown') expect(ledger.deliveriesTo(target), target).toBe(0);
          else expect([outcome, deliveries], target).toEqual(['accepted', maybeSent && deliveries === 2 ? 2 : 1]);
        }
      }
      expect(await service.wait('amended-correction-1')).toMatchObject({ accepted: 5 });
      const corrections = ledger.log.filter(({ message }) => message.token?.startsWith('amended-'));
      expect(corrections.map(({ message }) => message.notification.title).sort()).toEqual(
        [0, 1, 2, 3, 4].map((n) => `Hi N${n}`),
      );
    });

    test('still finds people by their user ids, and spares them in its unfinished campaigns', async (context) => {
      const { expect } = context;
      const { ledger, openAfter } = await restore(context);
      const { service, results } = await openAfter(11 * 60);
      const targetsOf = async (who) => (await service.lookup(who)).messages.map(({ target }) => target);
      expect(await targetsOf('user-finished-1')).toEqual(['finished-1']);
      expect(await targetsOf('user-single-0')).toEqual(['single-settled']);
      await service.suppress(['id-1', 'user-single-1']);
      for (const id of ['killed', 'at-most-once']) await service.pause(id);
      await service.start();
      for (const [id, spared] of [
        ['scheduled', 'member-1'],
        ['uncertain', 'uncertain-1'],
      ]) {
        await service.wait(id);
        expect((await results(id)).filter(({ reason }) => reason === 'suppressed')).toMatchObject([{ target: spared }]);
        expect(ledger.deliveriesTo(spared)).toBe(0);
      }
      await until(async () => (await service.lookup('user-single-1')).messages[0].outcome === 'skipped');
    });

    test('makes the retries that were waiting', async (context) => {
      const { ledger, openAfter } = await restore(context);
      const { service } = await openAfter(5 * 60);
      for (const id of ['killed', 'at-most-once']) await service.pause(id);
      await service.start();
      context.expect(await service.wait('retrying')).toMatchObject({ state: 'finished', accepted: 10 });
      const waiting = ['retrying-3', 'retrying-7', 'single-replaced', 'single-waiting'];
      await until(() => waiting.every((token) => ledger.deliveriesTo(token) === 1));
      context.expect(ledger.log.map(({ message }) => message.token).sort()).toEqual(waiting);
    });
  });
}
