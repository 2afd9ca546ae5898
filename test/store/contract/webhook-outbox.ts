import { expect, test } from 'vitest';
import { statusOf } from '../../../src/service/campaigns/control.js';
import { webhookOperations } from '../../../src/service/events/webhook-outbox.js';
import { sweepCancelled } from '../../../src/store/campaigns/cancellation.js';
import { moveCampaign } from '../../../src/store/campaigns/controls.js';
import {
  addToOutbox,
  measureWaiting,
  settleBatch,
  subscribe,
  takeBatch,
} from '../../../src/store/fleet/webhook-outbox.js';
import { applyRetention } from '../../../src/store/retention.js';
import { accepting, dayMs, rowsOf } from '../support.js';

const countWaiting = async (scope, queue) => (await measureWaiting(scope, queue)).events;

export function testWebhookOutbox({ openMany }) {
  test('webhook events wait for their subscribers alone, and go out in order, one batch at a time', async (context) => {
    const [{ db, scope, ...store }, other] = await openMany(context, 2);
    const [queue, halts] = ['dead', 'halt'].map((topic) => ({ hook: 'h', topic }));
    const worker = await store.worker('a');
    const bury = (rows) => worker.commit({ dead: rows.map(({ target }) => ({ target, reason: 'r', atMs: 1 })) });
    const targets = ({ events }) => events.map(({ data }) => data.target);
    await bury(rowsOf(1, 'before'));
    await Promise.all([queue, queue, halts].map((one) => subscribe(scope, one)));
    const groups = [[{ target: 'nul\0' }], rowsOf(900, 'a'), rowsOf(1200, 'b')];
    for (const rows of groups) await bury(rows);
    expect([await countWaiting(scope, queue), await countWaiting(scope, halts)]).toEqual([2101, 0]);

    const taken = await Promise.all([scope, other.scope].map((one) => takeBatch(one, queue, dayMs)));
    const [first, ...twins] = taken.filter(Boolean);
    expect([first.events.length, twins]).toEqual([901, []]);
    await settleBatch(scope, first.id, 0);
    const batches = [];
    for (let batch = await takeBatch(scope, queue, dayMs); batch; batch = await takeBatch(scope, queue, dayMs)) {
      batches.push(batch);
      await settleBatch(scope, batch.id);
    }
    expect(batches[0]).toMatchObject({ id: first.id, attempt: 2 });
    expect(batches.flatMap(targets)).toEqual(groups.flat().map(({ target }) => target));

    await bury(rowsOf(1, 'old'));
    await db.sql
      .updateTable('webhook_outbox')
      .set({ at: db.now() - dayMs })
      .execute();
    await bury(rowsOf(1, 'new'));
    expect(targets(await takeBatch(scope, queue, dayMs))).toEqual(['old-0']);
    await addToOutbox(db.sql, scope, 'halt', [{ type: 'project.halted' }]);
    store.skip(2 * dayMs);
    await subscribe(scope, halts);
    store.skip(2 * dayMs);
    await applyRetention(scope, () => false);
    expect([await countWaiting(scope, queue), await countWaiting(scope, halts)]).toEqual([0, 1]);
    expect(await store.count('subscriptions')).toBe(1);
  });

  test("a campaign's end is in the outbox, once, as soon as the commit that ends it returns", async (context) => {
    const [{ db, scope, ...store }] = await openMany(context, 1);
    const queue = { hook: 'h', topic: 'campaign' };
    await subscribe(scope, queue);
    const worker = await store.worker('a');
    const move = (campaign, state) => db.write((trx) => moveCampaign(trx, scope, campaign, state));
    const operations = webhookOperations({ scope });
    async function expectOnly(type, campaign) {
      const batch = await operations.takeWebhookBatch(queue, dayMs);
      const data = statusOf(await store.status(campaign));
      expect(batch.events).toEqual([{ type, atMs: expect.closeTo(db.now(), -5), data }]);
      await settleBatch(scope, batch.id);
    }

    const campaign = await store.campaign(1000);
    const [first, second] = await worker.claim(campaign, 1000);
    await worker.commit({ ...accepting([first]), halts: new Map([[campaign, 'A "quoted"\ncause']]) });
    await expectOnly('campaign.halted', campaign);
    await move(campaign, 'running');
    const tallies = new Map([[campaign, { accepted: 499, skipped: 1, capped: 1 }]]);
    const last = { ...accepting([second]), tallies, stamp: worker.stamp() };
    await worker.commit(last);
    await worker.commit(last);
    await expectOnly('campaign.finished', campaign);

    const cancelled = await store.campaign(1000);
    const held = await worker.claim(cancelled, 1);
    await move(cancelled, 'cancelled');
    await sweepCancelled(scope, cancelled);
    await worker.commit(accepting(held));
    await expectOnly('campaign.cancelled', cancelled);

    await expectOnly('campaign.finished', await store.campaign(0));
    expect(await countWaiting(scope, queue)).toBe(0);
  });
}
