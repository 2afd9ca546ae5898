// Campaigns, rate limits and processes beside each other, on a virtual clock. None may hold up the others.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { unhurried } from '../../src/simulator/stage.js';
import { World } from '../../src/simulator/world.js';
import { hello, tempFolder } from '../support/harness.js';

const named = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}-${index}`);

/** Processes on one store, under a ceiling of 190 a second. */
function fleetFor(context, options = {}, settings = {}) {
  const world = new World({ timing: unhurried, ...options });
  context.onTestFinished(() => world.close());
  const store = join(tempFolder(context), 's.db');
  const { ledger } = world.fcm.model;
  const open = () => world.open({ store, quotaPerMinute: 12_000, ramp: '20s', quietWindows: false, ...settings });
  async function launch(service, rows, request = {}) {
    const { draft, plan } = await service.prepare({ message: hello, to: { rows }, ...request });
    return { plan, id: (await service.launch(draft)).status.id };
  }
  return {
    world,
    ledger,
    open,
    launch,
    /** As `pushpace send` does, in a process of its own. */
    async send(rows, request) {
      const service = await open();
      const { id } = await launch(service, rows, request);
      await service.start({ only: id });
      return service;
    },
    /** Requests a second for these tokens, over 10 s that begin after a wait. */
    async rateOf(tokens, afterMs) {
      const requests = () => tokens.reduce((sum, token) => sum + ledger.attempts(token).length, 0);
      await world.clock.advance(afterMs);
      const before = requests();
      await world.clock.advance(10_000);
      return (requests() - before) / 10;
    },
  };
}

test("one process's own rate does not stall another's ramp", async (context) => {
  const { send, rateOf } = fleetFor(context);
  const big = named('big', 10_000);
  await send(named('paced', 3000), { rate: 40, priority: 'normal' });
  await send(big);
  expect(await rateOf(big, 30_000)).toBeGreaterThan(130);
});

test('a rate limit that processes share goes to the one that has work', async (context) => {
  const blackouts = [{ from: '2027-01-01T00:00Z', to: '2028-01-01T00:00Z', share: 0.5 }];
  const { send, rateOf } = fleetFor(context, {}, { blackouts });
  const [big, slow] = [named('big', 5000), named('slow', 500)];
  await send(slow, { rate: 2 });
  const service = await send(big);
  expect(await rateOf(big, 20_000)).toBeGreaterThan(85);
  expect(await rateOf([...big, ...slow], 0)).toBeLessThan(97);
  expect((await service.overview()).phase.kind).toBe('blackout');
});

test('a campaign that always fails only probes, and goes on when it is answered', async (context) => {
  const { world, send, rateOf } = fleetFor(context, { fcm: { faults: [{ answer: 'internal', targetPrefix: 'bad' }] } });
  const [good, bad] = [named('good', 20_000), named('bad', 5000)];
  await send(good);
  await world.clock.advance(20_000);
  await send(bad);
  expect(await rateOf(good, 30_000)).toBeGreaterThan(170);
  expect(await rateOf(bad, 0)).toBeLessThan(3);
  world.fcm.model.update({ faults: [] });
  expect(await rateOf(bad, 5000)).toBeGreaterThan(50);
});

test('a zone in its night does not hold up one that is awake', async (context) => {
  const { world, ledger, send } = fleetFor(context, { start: '2027-03-01T21:59:50Z' });
  const [asleep, awake] = [named('asleep', 30_000), named('awake', 100)];
  const rows = [
    ...asleep.map((token) => ({ token, zone: 'UTC' })),
    ...awake.map((token) => ({ token, zone: '-05:00' })),
  ];
  await send(rows, { rate: 10, nightHours: '22:00-08:00' });
  await world.clock.advance(25_000);
  expect(awake.filter((token) => ledger.deliveriesTo(token) === 0)).toHaveLength(0);
});

test("an urgent message does not wait behind its device's other messages", async (context) => {
  const { world, open } = fleetFor(context);
  const service = await open();
  await service.start();
  const single = (lane) => ({ kind: 'token', target: 'device', message: '{}', lane });
  await world.clock.run(service.submit(Array.from({ length: 1500 }, () => single(1))));
  await world.clock.advance(30_000);
  const [{ id }] = await world.clock.run(service.submit([single(0)]));
  await world.clock.advance(80_000);
  expect(await service.single(id)).toMatchObject({ outcome: 'accepted' });
});

test('a spread allows for zones that overlap, and a rollout holds none of the urgent rows', async (context) => {
  const service = await fleetFor(context).open();
  const plan = (rows, request) => service.plan({ message: hello, to: { rows }, ...request });
  const zoned = ['+01:00', '+00:00', '-01:00'].flatMap((zone, at) => named(at, 3000).map((token) => ({ token, zone })));
  expect(await plan(zoned, { atLocal: '12:00', spread: '2h', expires: '125m' })).toMatchObject({ expiring: 0 });

  const steps = [1, 100].map((percent) => ({ percent, rampHours: 1, soakHours: 24 }));
  await service.startRollout({ use: 'grow', fromRps: 10, targetRps: 20, steps, allowUnsafe: true });
  const tiered = named('row', 3000).map((token, index) => ({ token, tier: index < 100 ? 'bulk' : 'urgent' }));
  const { startMs, endMs } = await plan(tiered, { priorityColumn: 'tier' });
  expect(endMs - startMs).toBeLessThan(40_000);
});
