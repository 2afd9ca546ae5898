import { describe, expect, test } from 'vitest';
import { checks } from '../../bench/checks/simulations.js';
import { targetOf } from '../../src/simulator/stage.js';
import { coarseRig } from './rig.js';

const quick = { ramp: '10s' };
const causes = (events) => events.filter(({ type }) => type === 'throttled').map(({ cause }) => cause);

describe('judged at the ledger', () => {
  test.for([
    ['outage', 1],
    ['outage of 70 minutes', 1],
    ['capacity 50%', 1],
    ['errors 8%', 1],
    ['other sender 40%', 1, 1200],
    ['other sender 40%, Retry-After', 2, 1200],
    ...[3, 9].map((seed) => ['invariants', seed]),
  ])('%s, seed %d', async ([name, seed, quota = 3000]) => {
    const figures = Object.entries(await checks[name](seed, quota, { renewMs: 2000 }));
    expect(figures).not.toEqual([]);
    expect(figures.filter(([, { margin }]) => !(margin >= 0))).toEqual([]);
  });
});

describe('what is not congestion', () => {
  test.for(['device-rate', 'bare-429'])('%s for one device delays that device alone', async (answer, context) => {
    const fcm = { faults: [{ answer, targets: ['busy'] }] };
    const { launch, send, until, rate, log, events } = await coarseRig(context, quick, { fcm });
    await launch('bulk', 5000);
    await until(15);
    await send('normal', 150, { target: 'busy' });
    await until(30);
    expect(log.filter(({ status }) => status === 429)).toHaveLength(150);
    expect(rate(15, 30)).toBeGreaterThan(93);
    expect(causes(events)).toEqual([]);
  });

  test('dead tokens', async (context) => {
    const { launch, until, rate } = await coarseRig(context, quick, { fcm: { dead: 0.5 } });
    await launch('bulk', 3000);
    await until(20);
    expect(rate(12, 20)).toBeGreaterThan(93);
  });

  test('rows that always fail cannot keep the breaker open against new work', async (context) => {
    const faults = [{ answer: 'internal', targets: Array.from({ length: 400 }, (_, index) => targetOf(index)) }];
    const { launch, until, between, events } = await coarseRig(
      context,
      { quotaPerMinute: 600_000 },
      { fcm: { faults } },
    );
    await launch('cursed', 400);
    await until(30);
    expect(causes(events)).toContain('outage');
    await launch('sound', 1000);
    await until(45);
    expect(between(30, 45, 'sound')).toHaveLength(1000);
  });
});

describe('the project quota', () => {
  test.for([
    ['seconds', 37],
    ['date', 37],
    ['junk', undefined],
    [null, undefined],
  ])(
    'a bucket of 600 with Retry-After as %s: wait as told, then ramp to the real quota',
    async ([form, refill], context) => {
      const fcm = { quotaPerMinute: 600, quotaPhaseMs: 37_000, quotaRetryAfter: form };
      const { launch, until, rate, log, events, service } = await coarseRig(context, {}, { fcm });
      await launch('bulk', 3000);
      await until(200);
      const refusals = log.filter(({ status }) => status === 429);
      const opens = refill ?? refusals[0].at + 60;
      expect(refusals.at(-1).at - refusals[0].at).toBeLessThan(0.2);
      expect(rate(refusals[0].at + 0.2, opens)).toBe(0);
      expect(rate(opens, opens + 15)).toBeGreaterThan(0);
      expect(rate(opens, opens + 15)).toBeLessThan(2);
      expect(rate(160, 200)).toBeCloseTo(9.5, 0);
      expect(causes(events)).toEqual(['quota']);
      expect((await service.overview()).workers[0].totals.throttled).toBe(refusals.length);
    },
  );

  test('one stray 429 costs its minute, and not half of the ceiling', async (context) => {
    const fcm = { faults: [{ answer: 'project-quota', fromMs: 11_000, count: 1 }] };
    const { launch, until, rate } = await coarseRig(context, { ...quick, quotaPerMinute: 30_000 }, { fcm });
    await launch('bulk', 12_000);
    await until(88);
    expect(rate(12, 71)).toBe(0);
    expect(rate(83, 88)).toBeGreaterThan(475 * 0.9);
  });
});

describe('latency', () => {
  test('that rises with the load keeps the rate where FCM is still quick', async (context) => {
    const fcm = { latencyUnderLoad: { abovePerSecond: 40, addMsPerThousand: 40_000 } };
    const { launch, until, rate, events } = await coarseRig(context, {}, { fcm });
    await launch('bulk', 10_000);
    await until(150);
    expect(new Set(causes(events))).toEqual(new Set(['latency']));
    expect(rate(60, 150)).toBeGreaterThan(38);
    expect(rate(60, 150)).toBeLessThan(60);
  });

  test('that slowing down does not cure is lived with', async (context) => {
    const fcm = { latencyCurve: [{ atMs: 15_000, addMs: 2000 }] };
    const { launch, until, rate, events } = await coarseRig(context, quick, { fcm });
    await launch('bulk', 5000);
    await until(45);
    expect(causes(events)).toEqual(['latency']);
    expect(rate(35, 45)).toBeGreaterThan(93);
  });
});

test('when FCM cannot be reached no attempt is spent, and a ramp follows', async (context) => {
  const { launch, until, finish, rate, world } = await coarseRig(context, quick);
  await launch('bulk', 2500);
  await until(15);
  world.fcm.setTrouble({ kind: 'unreachable', reason: 'ECONNREFUSED', detail: 'refused' });
  await until(75);
  world.fcm.setTrouble(undefined);
  expect(await finish('bulk')).toMatchObject({ accepted: 2500 });
  expect(world.fcm.model.ledger.requests).toBe(2500);
  expect(rate(75, 77)).toBeLessThan(20);
});
