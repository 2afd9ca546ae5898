// Single sends that were taken in the last second before a failover, which the new primary never got.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkSingle, SingleSends } from '../../src/client/singles.js';
import { World } from '../../src/simulator/world.js';
import { dialectAt } from '../../src/store/database.js';
import { tempFolder } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { withReplicas } from './rig.js';

async function copy(from, to) {
  const database = new Sqlite(from);
  await database.backup(to);
  database.close();
}

/** A service whose replica stopped following after its first message. */
async function rig(context, adapt = withReplicas) {
  const folder = tempFolder(context);
  const [primary, replica] = [join(folder, 'primary.db'), join(folder, 'replica.db')];
  const world = new World({ fcm: { latencyMs: 50 } });
  context.onTestFinished(() => world.close());
  const { clock } = world;
  const store = adapt(await dialectAt(primary, clock));
  const service = await world.open({ store: primary, ramp: '0s', quietWindows: false }, { store });
  const singles = new SingleSends(service);
  await service.start();
  const answers = {};
  const receipts = [];
  service.listen((event) => event.type === 'singles-stored' && receipts.push(...event.receipts));

  /** Resolves with its receipt. Its last answer goes into `answers`. */
  async function send(token, options = {}, origin = undefined) {
    singles.add({ ...checkSingle({ token }, options), origin }, 'settled', (answer) => {
      answers[token] = answer;
    });
    await new Promise(setImmediate);
    await clock.advance(600);
    return receipts.at(-1);
  }
  async function setPaused(paused) {
    await service.setControls({ paused });
    await clock.advance(1500);
  }
  await send('first');
  await copy(primary, replica);
  /** Another process, which starts now. */
  async function startAnother() {
    const own = adapt(await dialectAt(primary, clock));
    const another = await world.open({ store: primary, ramp: '0s', quietWindows: false }, { store: own });
    await another.start();
    return another;
  }
  return { service, startAnother, clock, send, setPaused, answers, world, failOver: () => copy(replica, primary) };
}

test('forgotten single sends are put back with their ids, keys and results', async (context) => {
  const { service, clock, send, setPaused, answers, world, failOver } = await rig(context);
  const sent = await send('sent', { key: 'a' });
  await setPaused(true);
  const waiting = await send('waiting', { key: 'b' });
  const once = await send('once', { atMostOnce: true });
  const withdrawn = await send('withdrawn');
  await clock.run(service.withdraw([withdrawn.id], 'withdrawn'));
  await failOver();
  const newcomer = await send('newcomer');
  await clock.advance(15_000);

  expect(new Set([sent, waiting, once, withdrawn, newcomer].map(({ id }) => id)).size).toBe(5);
  const outcomeOf = async ({ id }) => (await service.single(id)).outcome;
  const outcomes = await Promise.all([sent, waiting, once, withdrawn, newcomer].map(outcomeOf));
  expect(outcomes).toEqual(['accepted', 'accepted', 'unknown', 'cancelled', 'accepted']);
  expect(answers.waiting.result).toMatchObject({ id: waiting.id, outcome: 'accepted' });
  expect(await send('sent', { key: 'a' })).toEqual({ id: sent.id, repeat: true });
  const deliveries = ['sent', 'waiting', 'once', 'withdrawn'].map((token) =>
    world.fcm.model.ledger.deliveriesTo(token),
  );
  expect(deliveries).toEqual([1, 1, 0, 0]);
  expect((await service.overview()).singles).toMatchObject({ total: 6, accepted: 4, pending: 0 });
});

test("a process that starts just after a failover does not reuse a forgotten message's id", async (context) => {
  const { startAnother, clock, send, failOver } = await rig(context);
  const forgotten = await send('forgotten');
  await failOver();
  const another = await startAnother();
  const [newcomer] = await clock.run(another.submit([checkSingle({ token: 'newcomer' }, {})]));
  expect(newcomer.id).not.toBe(forgotten.id);
});

test("a thin client's send is stored once, however often it is offered and whatever the store forgot", async (context) => {
  const { send, world, failOver } = await rig(context);
  const offer = (number, options = {}) => send(`thin-${number}`, options, { client: 'c', number });
  const receipts = [await offer(0), await offer(1, { key: 'k' }), await offer(128)];
  expect([await offer(0), await offer(1, { key: 'k' }), await offer(128)]).toEqual(receipts);
  await failOver();
  expect([await offer(0), await offer(1, { key: 'k' }), await offer(128)]).toEqual(receipts);
  expect(receipts.map(({ repeat }) => repeat)).toEqual([false, false, false]);
  expect(world.fcm.model.ledger.deliveries).toBe(4);
});

test('a caller whose forgotten message cannot be put back is told so', async (context) => {
  const { clock, send, setPaused, answers, failOver } = await rig(context, (dialect) => dialect);
  await setPaused(true);
  await send('lost');
  await failOver();
  await send('newcomer');
  await clock.advance(3000);
  expect(answers.lost.result).toMatchObject({ outcome: 'unknown', reason: 'lost-by-store' });
  expect(answers.newcomer.result.outcome).toBe('accepted');
});
