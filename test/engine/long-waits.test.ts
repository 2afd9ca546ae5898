// The real service on a virtual clock, for what takes minutes or needs exact timing.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { unhurried } from '../../src/simulator/stage.js';
import { World } from '../../src/simulator/world.js';
import { hello, tempFolder } from '../support/harness.js';
import { named } from './rig.js';

const minutes = (count) => count * 60_000;

/** Commits and renewals are most of the cost of minutes in which little is sent. */
const sparing = { ...unhurried, renewMs: 2000, leaseMs: 20_000 };

function worldFor({ onTestFinished }, options = {}) {
  const world = new World(options);
  onTestFinished(() => world.close());
  return { world, ledger: world.fcm.model.ledger };
}

async function launch(service, rows, request = {}) {
  const { draft } = await service.prepare({ message: hello, to: { rows }, ...request });
  return service.launch(draft);
}

test.for([false, true])(
  'twenty crashes lose nothing and keep to the bound (at most once: %s)',
  async (atMostOnce, context) => {
    const { world, ledger } = worldFor(context, { fcm: { latencyMs: 70 } });
    const settings = {
      store: join(tempFolder(context), 's.db'),
      quotaPerMinute: 30_000,
      ramp: '0s',
      quietWindows: false,
    };
    const tokens = named('token', 16_000);
    const boundPerCrash = 475 * (0.25 + 0.07);
    const startAgain = async () => {
      const service = await world.open(settings);
      const { status } = await launch(service, tokens, { id: 'sale', atMostOnce });
      await service.start({ only: status.id });
      return { service, id: status.id };
    };

    for (let crash = 0; crash < 20; crash++) {
      const { service } = await startAgain();
      const [startedAt, goal] = [world.clock.now(), ledger.requests + 100 + world.random() * 600];
      while (ledger.requests < goal) await world.clock.advance(20);
      expect(world.clock.now() - startedAt).toBeLessThan(15_000);
      world.freeze(service);
    }
    const { service, id } = await startAgain();
    const status = await world.clock.run(service.wait(id));

    expect(status.accepted + status.unknown).toBe(tokens.length);
    expect(status.maybeSent).toBeGreaterThan(0);
    expect(status.maybeSent).toBeLessThanOrEqual(20 * boundPerCrash);
    for await (const page of service.results(id)) {
      const wrong = page.filter(({ target, outcome, maybeSent }) => {
        const deliveries = ledger.deliveriesTo(target);
        return (outcome === 'accepted' && deliveries === 0) || (deliveries > 1 && (atMostOnce || !maybeSent));
      });
      expect(wrong).toEqual([]);
    }
  },
);

test('a halted sender probes every 30 s, and recovers by itself', async (context) => {
  const { world, ledger } = worldFor(context, {
    timing: sparing,
    fcm: { faults: [{ answer: 'api-disabled', untilMs: minutes(5) }] },
  });
  const service = await world.open();
  const events = [];
  service.listen(({ type }) => events.push(type));
  await service.start();
  const { status } = await launch(service, makeTokens(200));
  await world.clock.advance(minutes(4));
  expect(ledger.requests).toBeLessThanOrEqual(50 + 8);
  expect((await service.overview()).phase).toMatchObject({ kind: 'halted' });
  await world.clock.advance(minutes(2));
  expect(await service.status(status.id)).toMatchObject({ state: 'finished', accepted: 200, maybeSent: 0 });
  expect(events).toEqual(['halted', 'recovered', 'campaign']);
});

test('an FCM that has never answered is a halt, and one that went away is waited for', async (context) => {
  const { world } = worldFor(context, { timing: sparing });
  const down = { kind: 'unreachable', reason: 'ECONNREFUSED', detail: 'refused' };
  const service = await world.open();
  await service.start();
  world.fcm.setTrouble(down);
  const { status } = await launch(service, makeTokens(600), { rate: 10, priority: 'normal' });
  await expect(world.clock.run(service.wait(status.id))).rejects.toMatchObject({ code: 'halted' });

  world.fcm.setTrouble(undefined);
  await world.clock.advance(minutes(1));
  const waiting = service.wait(status.id);
  world.fcm.setTrouble(down);
  await world.clock.advance(minutes(3));
  world.fcm.setTrouble(undefined);
  expect(await world.clock.run(waiting)).toMatchObject({ state: 'finished', accepted: 600 });
});

describe('a move between regions', () => {
  async function fleetFor(context, options) {
    const { world, ledger } = worldFor(context, options);
    const settings = { store: join(tempFolder(context), 's.db'), quotaPerMinute: 24_000, ramp: '0s' };
    const [home, east] = [await world.open(settings), await world.open({ ...settings, region: 'east' })];
    const steps = [50, 100].map((percent) => ({ percent, rampHours: 1 / 3600, soakHours: 1 }));
    await home.startRollout({ use: 'move', targetRps: 380, route: { region: 'east' }, steps, allowUnsafe: true });
    await Promise.all([home.start(), east.start()]);
    await world.clock.advance(5000);
    return { world, ledger, home, east };
  }

  test('keeps the whole rate', async (context) => {
    const { world, ledger, home } = await fleetFor(context, { timing: unhurried });
    await launch(home, makeTokens(380 * 20));
    await world.clock.advance(24_000);
    expect(ledger.deliveries).toBe(380 * 20);
  });

  test('retries what a region left behind, once it has had time to come back', async (context) => {
    const { world, ledger, home, east } = await fleetFor(context, {
      timing: sparing,
      fcm: { faults: [{ answer: 'internal', count: 20 }] },
    });
    await launch(home, makeTokens(20));
    await world.clock.advance(5000);
    await world.clock.run(east.stop());
    await world.clock.advance(minutes(1));
    expect(ledger.deliveries).toBeLessThan(20);
    await world.clock.advance(minutes(2));
    expect(ledger.deliveries).toBe(20);
  });
});
