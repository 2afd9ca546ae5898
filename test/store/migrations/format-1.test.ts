// Stores that release 3fe119d wrote, with unfinished work of every kind. fixtures/make-format-1.js says what is in them.
import { describe, test } from 'vitest';
import { until } from '../../support/harness.js';
import { oldStores } from '../old-stores.js';

const tokens = (prefix, count) => Array.from({ length: count }, (_, n) => `${prefix}-${n}`);

for (const { name, present, run, restore, delivered } of oldStores(1)) {
  describe.skipIf(!present).concurrent(`a ${name} store of format 1`, () => {
    test('is not migrated while an older process has a lease, and gives that process none afterwards', async (context) => {
      const { store, openAfter } = await restore(context);
      await context.expect(openAfter(-3)).rejects.toThrow(/has format 1.*older pushpace.*pid \d+ on old-host/);
      const joinAsFormat1 = (id) =>
        run(store, `insert into workers (id, scope, expires_at, sequence, report) values ('${id}', 1, 0, 0, '{}')`);
      await joinAsFormat1('before');
      await openAfter(30);
      await context.expect(joinAsFormat1('after')).rejects.toThrow(/upgrade_pushpace/);
    });

    test('keeps all that it knew', async (context) => {
      const { expect } = context;
      const { service, results } = await (await restore(context)).openAfter(30);
      expect((await service.campaigns()).toReversed()).toMatchObject([
        { id: 'finished', state: 'finished', accepted: 3, dead: 1 },
        { id: 'scheduled', state: 'running', pending: 8 },
        { id: 'retrying', state: 'running', accepted: 8, pending: 2 },
        { id: 'halted', state: 'halted', pending: 60, cause: expect.stringContaining('refused') },
        { id: 'paused', state: 'paused', total: 60, rate: 20 },
        { id: 'killed', state: 'running', total: 100 },
        { id: 'at-most-once', state: 'running', total: 100 },
      ]);
      expect(await results('finished')).toMatchObject([
        ...tokens('finished', 3).map((target) => ({ target, messageId: expect.stringMatching(/^projects\/demo\//) })),
        { target: 'dead-token', outcome: 'dead', row: 4 },
      ]);
      expect((await results('finished')).map(({ sentAt }) => sentAt)).toEqual([null, null, null, null]);
      expect((await service.lookup('dead-token')).messages).toMatchObject([
        { campaign: 'finished', outcome: 'dead', sentAt: null },
      ]);
      expect(await service.audiences()).toMatchObject([{ name: 'members', total: 8 }]);
      expect(await service.countDeadTokens()).toBe(1);
      expect((await service.overview()).controls).toMatchObject({
        quotaPerMinute: 120_000,
        blackouts: [{ name: 'cup final' }],
      });
      expect(await service.rollout()).toMatchObject({ step: 1, plan: { use: 'adopt', targetRps: 1000 } });
      const waiting = async (topic) => (await service.takeWebhookBatch({ hook: 'hook', topic }, 1000)).events;
      expect(await waiting('dead')).toMatchObject([{ type: 'token.dead', data: { target: 'dead-token' } }]);
      expect(await waiting('rollout')).toMatchObject([{ type: 'rollout.started' }]);
      expect(await waiting('campaign')).toMatchObject([
        { type: 'campaign.finished', data: { id: 'finished', accepted: 3 } },
        { type: 'campaign.halted', data: { id: 'halted' } },
      ]);
    });

    test('has its campaigns recognised when their jobs are run again with a changed list', async (context) => {
      const { expect } = context;
      const { service } = await (await restore(context)).openAfter(30 * 60);
      async function runAgain(prefix, count, more) {
        const rows = tokens(prefix, count + 1).map((token, n) => ({ token, name: `N${n}` }));
        const message = { notification: { title: 'Hello {{ name }}' } };
        return service.launch((await service.prepare({ message, to: { rows }, ...more })).draft);
      }
      const difference = { added: 1, removed: 0 };
      expect(await runAgain('killed', 100)).toMatchObject({ status: { id: 'killed' }, difference });
      await expect(runAgain('paused', 60)).rejects.toMatchObject({ reason: 'same-message', devices: 60 });
      await expect(runAgain('finished', 2, { id: 'finished', again: true })).rejects.toMatchObject({
        option: 'again',
        campaign: 'finished',
      });
      expect(await runAgain('strangers', 100)).toMatchObject({ resumed: false });
      expect(await runAgain('strangers', 101)).toMatchObject({ resumed: true, difference });
    });

    test('finishes its work, each part at its time, and repeats only what it says it may have', async (context) => {
      const { expect } = context;
      const { ledger, openAfter } = await restore(context);
      const kindsSent = () => [...new Set(ledger.log.map(({ message }) => message.token.replace(/-\d+$/, '')))].sort();
      const soon = await openAfter(30);
      for (const id of ['killed', 'at-most-once', 'paused']) await soon.service.setRate(id, null);
      await soon.service.start();
      for (const id of ['killed', 'at-most-once']) await soon.service.wait(id);
      await soon.service.close();
      expect(kindsSent()).toEqual(['at-most-once', 'killed']);

      const { service, send, results, run: runCampaign } = await openAfter(11 * 60);
      await service.start();
      for (const id of ['paused', 'halted']) await service.resume(id);
      const sizes = { scheduled: 8, retrying: 10, halted: 60, paused: 60, killed: 100, 'at-most-once': 100 };
      for (const [id, total] of Object.entries(sizes)) {
        expect(await service.wait(id)).toMatchObject({ id, state: 'finished', total });
        const rows = await results(id);
        expect(rows.map(({ target }) => target)).toEqual(tokens(id === 'scheduled' ? 'member' : id, total));
        for (const { target, outcome, maybeSent } of rows) {
          const deliveries = ledger.deliveriesTo(target) + Number(delivered.includes(target));
          if (id === 'at-most-once' && outcome === 'unknown') expect(ledger.deliveriesTo(target), target).toBe(0);
          else expect([outcome, deliveries], target).toEqual(['accepted', maybeSent && deliveries === 2 ? 2 : 1]);
        }
      }
      for (const { message } of ledger.log.filter((request) => request.message.notification))
        expect(message.notification.title).toBe(`Hello N${message.token.split('-').at(-1)}`);

      const keyed = (key, code) => send({ token: `single-${key}`, data: { code } }, { key });
      expect(await keyed('settled', '1')).toMatchObject({ outcome: 'accepted', attempts: 1 });
      expect(await keyed('waiting', '2')).toMatchObject({ outcome: 'accepted', attempts: 2 });
      await expect(keyed('settled', 'another')).rejects.toMatchObject({ code: 'conflict' });
      await until(() => ledger.deliveriesTo('single-replaced') === 1);
      expect(['single-settled', 'single-waiting'].map((token) => ledger.deliveriesTo(token))).toEqual([0, 1]);

      expect(await runCampaign(['dead-token'])).toMatchObject({ skipped: 1 });
      expect(await runCampaign({ saved: 'members' })).toMatchObject({ accepted: 8 });
      const { events } = await service.takeWebhookBatch({ hook: 'hook', topic: 'campaign' }, 1000);
      const finished = events.filter(({ type }) => type === 'campaign.finished').map(({ data }) => data.id);
      expect(finished).toEqual(expect.arrayContaining(Object.keys(sizes)));
    });
  });
}
