// What is left behind when work is paused, withdrawn or taken over, on the virtual clock.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkSingle } from '../../src/client/singles.js';
import { rig } from '../simulator/rig.js';
import { tempFolder } from '../support/harness.js';

const onDisk = (context) => ({ store: join(tempFolder(context), 's.db'), ramp: '0s' });

test('a resumed campaign goes on while another keeps the process busy', async (context) => {
  const { launch, service, until, rate } = await rig(context, { ramp: '0s' });
  await launch('a', 1000);
  await launch('b', 3000);
  await until(2);
  await service.pause('a');
  await until(5);
  await service.resume('a');
  await until(12);
  expect(rate(3, 5, 'a')).toBe(0);
  expect(rate(7, 12, 'a')).toBeGreaterThan(40);
});

test('a worker that cannot reach FCM leaves its rows to one that can', async (context) => {
  const { world, launch, open, send, service, until, between } = await rig(context, onDisk(context));
  await launch('a', 1500);
  await until(1);
  const [transport] = world.fcm.transports;
  await open();
  await until(3);
  transport.free = () => 0;
  transport.listener.trouble({ kind: 'unreachable', reason: 'ENETUNREACH', detail: 'No route' });
  await send('urgent', 1);
  await until(25);
  expect(between(3, 6, 'urgent')).toHaveLength(1);
  expect(await service.status('a')).toMatchObject({ state: 'finished', accepted: 1500 });
});

test('a message withdrawn on the wire is told as unsure, and is not sent again', async (context) => {
  const { send, service, until, log } = await rig(
    context,
    {},
    { fcm: { latencyMs: 3000, faults: [{ answer: 'internal' }] } },
  );
  const [{ id }] = await send('normal', 1);
  await until(1);
  expect(await service.withdraw([id], 'withdrawn')).toEqual([id]);
  await until(30);
  expect(log).toHaveLength(1);
  expect(await service.single(id)).toMatchObject({ outcome: 'cancelled', maybeSent: true });
});

test('a message that waits in the store is superseded or withdrawn within seconds', async (context) => {
  const faults = [{ answer: 'device-rate', retryAfter: 90, count: 1 }];
  const { send, service, until } = await rig(context, {}, { fcm: { faults } });
  const score = { target: 'one-device', replaceKey: 'score' };
  const [older] = await send('normal', 1, score);
  await until(1);
  await send('normal', 1, score);
  await until(4);
  expect(await service.single(older.id)).toMatchObject({ outcome: 'cancelled', reason: 'superseded' });

  await service.setControls({ paused: true });
  await until(5);
  const [held, kept] = await send('normal', 2);
  expect(await service.withdraw([held.id], 'withdrawn')).toEqual([]);
  await until(8);
  expect([(await service.single(held.id)).outcome, (await service.single(kept.id)).outcome]).toEqual([
    'cancelled',
    'pending',
  ]);
});

test('a sender hears of its message even when a passing process sent it', async (context) => {
  const faults = [{ answer: 'internal', count: 1 }];
  const { world, open, service, until } = await rig(context, onDisk(context), { fcm: { faults } });
  const heard = [];
  service.listen((event) => event.type === 'singles-settled' && heard.push(event));
  const receipts = [];
  service.listen((event) => event.type === 'singles-stored' && receipts.push(...event.receipts));
  await world.clock.run(service.sendSingles([{ ...checkSingle({ token: 'a' }, {}), number: 7 }]));
  const [{ id }] = receipts;
  await until(1);
  await world.clock.advance((await service.single(id)).dueAtMs - world.clock.now() - 1);
  const thaw = world.freeze(service);
  await world.clock.advance(2);
  const visitor = await open();
  await world.clock.advance(300);
  await world.clock.run(visitor.close());
  expect(heard).toEqual([]);
  thaw();
  await world.clock.advance(3000);
  expect(heard).toMatchObject([{ numbers: [7], results: [{ outcome: 'accepted' }] }]);
});

test("a long line for one device can be looked up, and goes at the device's limit", async (context) => {
  const { send, service, until, log } = await rig(context, { quotaPerMinute: 60_000, ramp: '0s' });
  const receipts = await send('normal', 720, { target: 'one-device' });
  await until(3);
  expect(await service.single(receipts.at(-1).id)).toMatchObject({ outcome: 'pending', attempts: 0 });
  await until(260);
  expect(log.filter(({ status }) => status === 200)).toHaveLength(720);
  expect(log).toHaveLength(720);
});

test('single sends are not all spent on a wrong project', async (context) => {
  const { send, service, until } = await rig(context, { ramp: '0s' }, { fcm: { faults: [{ answer: 'not-found' }] } });
  await send('normal', 500);
  await until(70);
  expect(await service.overview()).toMatchObject({ phase: { kind: 'halted' }, singles: { failed: 100, pending: 400 } });
});
