// Trouble with one row, one route or one process's settings stays where it began.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { targetOf } from '../../src/simulator/stage.js';
import { coarseRig, near, rig, sharedStore } from './rig.js';

const flat = { ramp: '0s' };
const ofType = (events, wanted) => events.filter(({ type }) => type === wanted);

describe('a 403 with no FCM code', () => {
  const deniedFor = (...rows) => ({ fcm: { faults: [{ answer: 'permission-denied', targets: rows.map(targetOf) }] } });

  test.for([
    ['one row', [300]],
    ['the last row', [599]],
    ['a run of rows', Array.from({ length: 30 }, (_, index) => 300 + index)],
  ])('that only %s gets is final for it, and halts nothing', async ([, rows], context) => {
    const { launch, until, service, events, log } = await rig(context, flat, deniedFor(...rows));
    await launch('bulk', 600);
    await until(9);
    expect(await service.status('bulk')).toMatchObject({
      state: 'finished',
      accepted: 600 - rows.length,
      failed: rows.length,
    });
    expect(log.filter(({ status }) => status === 403)).toHaveLength(rows.length);
    expect(ofType(events, 'halted')).toEqual([]);
  });

  test('that every row gets halts the campaign, and fails none of them', async (context) => {
    const { launch, finish } = await rig(context, flat, deniedFor(...Array(600).keys()));
    await launch('bulk', 600);
    expect(await finish('bulk')).toMatchObject({ state: 'halted', failed: 0, pending: 600 });
  });

  test('that a probe gets too halts the process, and every row goes once it is over', async (context) => {
    const faults = [{ answer: 'permission-denied', fromMs: 2000, untilMs: 20_000 }];
    const { launch, until, service, events, log } = await rig(context, flat, { fcm: { faults } });
    await launch('bulk', 600);
    await until(45);
    expect(await service.status('bulk')).toMatchObject({ accepted: 600 });
    expect(ofType(events, 'halted')).toHaveLength(1);
    expect(log.filter(({ status }) => status === 403).length).toBeLessThan(25);
  });
});

describe('with half of the traffic on each of two routes', () => {
  const failing = (probability) => ({ faults: [{ answer: 'unavailable', probability }] });

  async function halfMoved(context, worldOptions) {
    const running = await coarseRig(context, { ramp: '5s' }, { newRoute: {}, ...worldOptions });
    const route = { endpoint: 'https://new-route.invalid/' };
    await running.service.startRollout(
      makePlan({ route, targetRps: 95, steps: [50, 100], rampHours: 0, allowUnsafe: true }),
    );
    await running.until(2);
    await running.launch('bulk', 5000);
    await running.until(40);
    const rateOn = (wanted) => running.between(25, 40).filter(({ route }) => route === wanted).length / 15;
    return { ...running, rateOn };
  }

  test.for([
    ['new', 'old', 1],
    ['new', 'old', 0.6],
    ['old', 'new', 1],
  ])('a failing %s route does not slow the %s one (%d of its requests fail)', async ([bad, good, share], context) => {
    const { rateOn, log } = await halfMoved(context, { [bad === 'new' ? 'newRoute' : 'fcm']: failing(share) });
    expect(rateOn(good)).toBeGreaterThan(42);
    expect(rateOn(bad)).toBeGreaterThan(0);
    expect(rateOn(bad)).toBeLessThan(10);
    const tried = new Set(log.filter(({ route }) => route === bad).map(({ target }) => target));
    expect(log.filter(({ route, target }) => route === good && tried.has(target))).toEqual([]);
  });

  test.for(['sender-id-mismatch', 'not-found'])(
    'a new route that answers %s to everything loses nobody, and is left',
    async (answer, context) => {
      const { rateOn, finish, log } = await halfMoved(context, { newRoute: { faults: [{ answer }] } });
      expect(rateOn('new')).toBeLessThan(10);
      expect(await finish('bulk')).toMatchObject({ accepted: 5000 });
      expect(log.filter(({ route }) => route === 'old')).toHaveLength(5000);
    },
  );

  test("a token that both routes refuse fails, after one request on each, and slows neither's other tokens", async (context) => {
    const faults = [{ answer: 'sender-id-mismatch', targets: [0, 1, 2, 3, 4, 5].map(targetOf) }];
    const { rateOn, finish, log } = await halfMoved(context, { fcm: { faults }, newRoute: { faults } });
    expect(rateOn('new')).toBeGreaterThan(42);
    expect(await finish('bulk')).toMatchObject({ accepted: 4994, failed: 6 });
    expect(log.filter(({ status, route }) => status === 403 && route === 'old')).toHaveLength(6);
  });

  test('a route that recovers gets its half back, and nothing is lost', async (context) => {
    const { world, until, between, finish } = await halfMoved(context, { fcm: failing(1) });
    world.fcm.model.update({ faults: [] });
    await until(58);
    near(between(52, 58).filter(({ route }) => route === 'old').length / 6, 47, 0.3);
    expect(await finish('bulk')).toMatchObject({ accepted: 5000 });
  });
});

describe('a growing rollout', () => {
  test('starts from the rate that is being sent', async (context) => {
    const { launch, until, rate, service } = await coarseRig(context, flat);
    await launch('bulk', 1000, { rate: 40 });
    await until(5);
    await expect(service.startRollout(makePlan({ targetRps: 30 }))).rejects.toThrow('is no growth');
    near((await service.startRollout(makePlan({ targetRps: 90 }))).plan.fromRps, 40, 0.1);
    await until(12);
    near(rate(7, 12), 40, 0.1);
  });

  test("shows in the plan's peak rate", async (context) => {
    const { launch, service } = await coarseRig(context, flat);
    await service.startRollout(makePlan({ targetRps: 10, fromRps: 2 }));
    near((await launch('bulk', 200)).peakRate, 2, 0.1);
  });

  test('starts in an idle minute from the busiest recent one, as previewed, unless a rate is named', async (context) => {
    const { launch, finish, world, service } = await coarseRig(context, flat);
    await launch('bulk', 1300, { rate: 10 });
    await finish('bulk');
    await world.clock.advance(200_000);
    const preview = await service.previewRollout(makePlan({ targetRps: 90 }));
    near(preview.fromRps, 10, 0.15);
    for (const [plan, fromRps] of [
      [makePlan({ targetRps: 90 }), preview.fromRps],
      [preview, preview.fromRps],
      [makePlan({ targetRps: 90, fromRps: 0 }), 0],
    ]) {
      expect((await service.startRollout(plan)).plan).toEqual(makePlan({ targetRps: 90, fromRps }));
      await service.steerRollout('abort');
    }
  });

  test('keeps a typed 0 while traffic flows', async (context) => {
    const { launch, until, service } = await coarseRig(context, flat);
    await launch('bulk', 1000, { rate: 40 });
    await until(5);
    expect(await service.startRollout(makePlan({ targetRps: 90, fromRps: 0 }))).toMatchObject({ ceilingRps: 1 });
  });

  test('returns to its starting limit when aborted, which only clearing it lifts', async (context) => {
    const { launch, until, rate, service } = await coarseRig(context, flat);
    const plan = makePlan({ fromRps: 10, targetRps: 50, steps: [50, 100], rampHours: 0, allowUnsafe: true });
    await service.startRollout(plan);
    await launch('bulk', 2000);
    await until(8);
    expect(await service.steerRollout('abort')).toMatchObject({ ceilingRps: 10 });
    await expect(service.startRollout(makePlan({ use: 'adopt', targetRps: 9 }))).rejects.toThrow('Clear it first');
    await until(16);
    await service.clearRollout();
    await until(22);
    near(rate(4, 8), 30, 0.15);
    near(rate(10, 16), 10, 0.15);
    near(rate(19, 22), 95);
  });

  test('keeps part of its ceiling for the other lanes when urgent traffic is above it', async (context) => {
    const { launch, send, stream, rate, service } = await rig(context, flat);
    await service.startRollout(makePlan({ fromRps: 20, targetRps: 90 }));
    await launch('bulk', 1000);
    await send('normal', 300);
    await stream('urgent', 40, 20);
    near(rate(5, 20, 'urgent'), 40);
    near(rate(5, 20, 'normal') + rate(5, 20, 'bulk'), 20 * 0.35, 0.15);
    expect(rate(5, 20, 'bulk')).toBeGreaterThan(0.9);
  });
});

test("a rollout's proxy password never reaches the store", async (context) => {
  const store = sharedStore(context);
  const folder = dirname(store);
  const proxy = 'http://me:s3cret@proxy.invalid:3128';
  const plan = makePlan({ route: { proxy }, targetRps: 90 });
  const { service, open } = await rig(context, { store });
  await expect(service.startRollout(plan)).rejects.toThrow('PUSHPACE_ROUTE_PROXIES');
  await (await open({ routeProxies: [proxy] })).startRollout(plan);
  const stored = readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), 'latin1'))
    .join();
  expect(stored).toContain('proxy.invalid');
  expect(stored).not.toContain('s3cret');
});

describe('in a fleet', () => {
  const unstated = { quotaPerMinute: undefined, ramp: undefined };
  const inFleet = (context, settings) => rig(context, { store: sharedStore(context), ...settings });

  test('a process that states no quota or ramp changes neither', async (context) => {
    const { open, until, service } = await inFleet(context, { quotaPerMinute: 3_000_000, ramp: '5s' });
    await open(unstated);
    await until(3);
    expect(await service.overview()).toMatchObject({ quotaPerMinute: 3_000_000, ceiling: 47_500, rampMs: 5000 });
  });

  test('a change names the process that caused it, when it comes and when it goes', async (context) => {
    const { open, until, service, world } = await inFleet(context, {});
    const heard = [];
    service.listen((event) => heard.push(event));
    await until(1);
    const other = await open({ quotaPerMinute: 600, ramp: '2m' });
    await until(3);
    await world.clock.run(other.close());
    await until(6);
    const changes = ofType(heard, 'setting-changed');
    expect(changes.map(({ value }) => value)).toEqual([600, 120_000, 6000, 60_000]);
    expect(changes[0].message).toMatch(`is 600 a minute (stated by process ${process.pid} on `);
  });

  test('a quota set while running stands across a restart, and the new process says so', async (context) => {
    const { open, until, service, world, events } = await inFleet(context, {});
    await service.setControls({ quotaPerMinute: 12_000 });
    await world.clock.run(service.close());
    await until(2);
    events.length = 0;
    const restarted = await open();
    await until(4);
    expect(await restarted.overview()).toMatchObject({ quotaPerMinute: 12_000 });
    expect(ofType(events, 'setting-changed')).toMatchObject([
      { message: expect.stringContaining('in place of 6,000') },
    ]);
  });

  test('idle workers do not keep a busy one at the foot of the ramp', async (context) => {
    const { open, launch, until, rate } = await inFleet(context, { quotaPerMinute: 1200, ramp: '5s' });
    for (let count = 0; count < 3; count++) await open({}, { singlesOnly: true });
    await until(2);
    await launch('bulk', 300);
    await until(16);
    expect(rate(12, 16)).toBeGreaterThan(17);
  });
});
