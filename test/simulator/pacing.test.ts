import { describe, expect, test } from 'vitest';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { coarseRig, near, rig, sharedStore } from './rig.js';

const flat = { ramp: '0s' };

describe('the ramp', () => {
  test('takes 50 s or more to reach 90% of the quota, and then uses 93% of it', async (context) => {
    const { launch, until, rate, world } = await coarseRig(context, { quotaPerMinute: 12_000 });
    await launch('big', 10_000);
    await until(75);
    expect(world.fcm.model.ledger.perSecond.findIndex((count) => count >= 180)).toBeGreaterThanOrEqual(50);
    expect(rate(62, 75)).toBeGreaterThanOrEqual(186);
    expect(rate(62, 75)).toBeLessThanOrEqual(190.2);
  });

  test('lets a small send go at once', async (context) => {
    const { launch, finish, log } = await coarseRig(context, { quotaPerMinute: 600_000 });
    await launch('small', 400);
    expect(await finish('small')).toMatchObject({ accepted: 400 });
    expect(log.at(-1).at).toBeLessThan(0.5);
  });

  test('starts again after a pause', async (context) => {
    const { launch, until, rate, service } = await coarseRig(context, { ramp: '20s' });
    await launch('big', 5000);
    await until(25);
    await service.pause('big');
    await until(35);
    await service.resume('big');
    await until(60);
    expect(rate(26, 35)).toBe(0);
    expect(rate(35, 40)).toBeLessThan(20);
    near(rate(57, 60), 95);
  });

  test.for([
    ['a plain campaign', {}, {}],
    ['one with a rate', {}, { rate: 30 }],
    ['one that meets a quiet window', { quietWindows: true }, {}],
  ])('the plan of %s ends within 3% of the run', async ([, settings, options], context) => {
    const { launch, finish, log } = await coarseRig(context, settings, { start: '2027-03-01T10:12:20Z' });
    const plan = await launch('planned', 4000, options);
    await finish('planned');
    near(log.at(-1).at, (plan.endMs - plan.startMs) / 1000, 0.03);
  });
});

describe('times to avoid', () => {
  test('a quiet window holds a large campaign and its retries, and nothing else', async (context) => {
    const { launch, send, until, finish, between, rate } = await coarseRig(
      context,
      { quietWindows: true },
      { start: '2027-03-01T10:12:30Z', fcm: { faults: [{ answer: 'internal', probability: 0.05, untilMs: 30_000 }] } },
    );
    await launch('large', 3000);
    await until(60);
    await launch('small', 200);
    await send('normal', 5);
    await send('bulk', 5);
    expect(await finish('large')).toMatchObject({ accepted: 3000 });
    expect(between(20, 30, 'large').filter(({ status }) => status === 500)).not.toEqual([]);
    expect(between(30, 270, 'large')).toEqual([]);
    expect(['small', 'normal', 'bulk'].map((group) => between(60, 90, group).length)).toEqual([200, 5, 5]);
    expect(rate(270, 280)).toBeGreaterThan(0);
    expect(rate(270, 280)).toBeLessThan(12);
  });

  test.for([0, 0.2])('a blackout keeps bulk to a share of %d, and a ramp follows', async (share, context) => {
    const blackouts = [{ from: '2027-03-01T10:02:25Z', to: '2027-03-01T10:02:45Z', share }];
    const { launch, send, until, between, rate } = await coarseRig(context, { blackouts, ramp: '20s' });
    await launch('bulk', 5000);
    await until(35);
    await send('urgent', 3);
    await until(72);
    near(rate(25, 45, 'bulk'), 95 * share);
    expect(between(35, 36, 'urgent')).toHaveLength(3);
    expect(rate(45, 48)).toBeLessThan(95 * share + 15);
    near(rate(68, 72), 95);
  });
});

describe('lanes', () => {
  test('urgent passes normal, normal passes bulk, and bulk keeps a share', async (context) => {
    const { launch, send, until, between, rate } = await rig(context, flat);
    await launch('bulk', 5000);
    await until(2);
    await send('normal', 2500);
    await until(10);
    await send('urgent', 20);
    await until(22);
    expect(between(10, 10.4, 'urgent')).toHaveLength(20);
    near(rate(12, 22), 95);
    near(rate(12, 22, 'bulk'), 95 * 0.05, 0.25);
  });

  test('campaigns in one lane share evenly, and a latecomer is owed nothing', async (context) => {
    const { launch, until, rate } = await coarseRig(context, flat);
    await launch('early', 5000);
    await until(10);
    await launch('late', 2000);
    await launch('paced', 2000, { rate: 5 });
    await until(22);
    near(rate(12, 22, 'paced'), 5, 0.1);
    for (const group of ['early', 'late']) near(rate(12, 22, group), 45);
  });

  test('retries take a fifth of the rate while fresh work waits, and none is dropped', async (context) => {
    const { launch, until, finish, between, world } = await coarseRig(context, flat);
    world.fcm.model.update({ faults: [{ answer: 'device-rate', count: 900, retryAfter: 10 }] });
    await launch('bulk', 5000);
    await until(45);
    const refused = new Set(between(0, 10).flatMap(({ status, target }) => (status === 429 ? target : [])));
    const later = between(15, 45);
    near(later.filter(({ target }) => refused.has(target)).length / later.length, 0.2);
    expect(await finish('bulk')).toMatchObject({ accepted: 5000 });
  });

  test('the ceiling of a growing rollout slows bulk and never holds urgent', async (context) => {
    const { launch, send, until, between, rate, service } = await rig(context, flat);
    await service.startRollout(makePlan({ use: 'grow', fromRps: 10, targetRps: 90 }));
    await launch('bulk', 2000);
    await until(10);
    await send('urgent', 150);
    await until(25);
    near(rate(1, 10, 'bulk'), 10);
    expect(between(10, 12, 'urgent')).toHaveLength(150);
    near(rate(15, 25, 'bulk'), 10);
  });
});

describe("a campaign's own pace", () => {
  test('a spread is even, and a rate can be changed while it runs', async (context) => {
    const { launch, until, finish, rate, log, service } = await coarseRig(context);
    await launch('spread', 3000, { spread: '2m' });
    await finish('spread');
    near(log.at(-1).at, 120, 0.02);
    for (let second = 20; second < 115; second++) expect(Math.abs(rate(second, second + 1) - 27)).toBeLessThan(2.5);

    await launch('changed', 5000, { rate: 20 });
    await until(150);
    await service.setRate('changed', 5);
    await until(160);
    await service.setRate('changed', 40);
    await until(195);
    near(rate(140, 150), 20);
    near(rate(151, 160), 5, 0.1);
    expect(rate(160, 165)).toBeLessThan(15);
    near(rate(188, 195), 40);
  });

  test('nothing goes before its time', async (context) => {
    const { launch, finish, log } = await coarseRig(context);
    await launch('later', 4, { at: '2027-03-01T10:04:00Z' });
    await finish('later');
    expect(log.map(({ at }) => at >= 120 && at < 122)).toEqual([true, true, true, true]);
  });

  test('each zone starts at its own time, and a retry waits out the night', async (context) => {
    const { launch, finish, log } = await coarseRig(
      context,
      flat,
      // 21:58 in Tokyo and 21:43 in Eucla.
      { start: '2027-03-01T12:58:00Z', fcm: { faults: [{ answer: 'unavailable', count: 1, retryAfter: 90 }] } },
    );
    const row = (token, index) => ({ token, timezone: index < 2 ? 'Asia/Tokyo' : '+08:45' });
    await launch('local', 3, { row, atLocal: '21:59', nightHours: '22:00-22:05' });
    expect(await finish('local')).toMatchObject({ accepted: 3 });
    expect(log.map(({ at, status }) => [Math.floor(at / 60), status])).toEqual([
      [1, 503],
      [1, 200],
      [7, 200],
      [16, 200],
    ]);
  });

  test('the lifetime sent shrinks with the wait, and rows left at the deadline expire', async (context) => {
    const faults = [{ answer: 'unavailable', untilMs: 240_000 }];
    const { launch, finish, log, world } = await coarseRig(context, flat, { fcm: { faults } });
    await launch('waits', 1, { expires: '10m', message: { notification: { title: 'Soon' } } });
    expect(await finish('waits')).toMatchObject({ accepted: 1 });
    const { at, message } = log.at(-1);
    expect(at).toBeGreaterThan(240);
    expect(Math.abs(Number.parseFloat(message.android.ttl) - (600 - at))).toBeLessThanOrEqual(1);
    expect(Math.abs(message.webpush.headers.TTL - (600 - at))).toBeLessThanOrEqual(1);
    expect(Number(message.apns.headers['apns-expiration'])).toBe(world.clock.startMs / 1000 + 600);

    const from = world.clock.elapsedMs / 1000;
    await launch('late', 3000, { expires: '10s' });
    const { accepted, expired } = await finish('late');
    near(accepted, 950);
    expect(expired).toBe(3000 - accepted);
    expect(log.at(-1).at).toBeLessThan(from + 10);
  });
});

describe('limits on one target', () => {
  test('one device gets at most 240 in any minute, and delays nobody else', async (context) => {
    const { send, until, between, log } = await coarseRig(context, flat);
    await send('normal', 300, { target: 'one-device' });
    await send('normal', 50);
    await until(90);
    const times = log.filter(({ target }) => target === 'one-device').map(({ at }) => at);
    expect(times).toHaveLength(300);
    expect(times[240] - times[0]).toBeGreaterThanOrEqual(60);
    expect(between(0, 5, 'normal')).toHaveLength(50);
    expect(log.every(({ status }) => status === 200)).toBe(true);
  });

  test('topics go at the rate of fan-outs, after a first burst', async (context) => {
    const { launch, until, rate, between } = await coarseRig(context, flat);
    await launch('topics', 400, { row: (_, index) => ({ topic: `news-${index}` }) });
    await until(20);
    near(between(0, 20).length, 100 + 20 * 10);
    near(rate(5, 20), 10);
  });
});

describe('several processes on one store', () => {
  test('share one ramp and one ceiling, and a crash loses nothing', async (context) => {
    const store = sharedStore(context);
    const { launch, open, until, finish, rate, world } = await rig(context, {
      store,
      quotaPerMinute: 12_000,
      ramp: '10s',
    });
    const other = await open();
    await launch('shared', 7000);
    await until(20);
    world.freeze(other);
    expect(await finish('shared')).toMatchObject({ accepted: 7000 });
    expect(rate(0, 5)).toBeLessThan(55);
    near(rate(12, 20), 190);
    const { ledger } = world.fcm.model;
    expect(Math.max(...ledger.perSecond)).toBeLessThanOrEqual(200);
    expect(ledger.deliveredTargets).toBe(7000);
    expect(ledger.duplicates).toBeLessThanOrEqual(190 * 0.32);
  });

  test.for([3010, 3090, 3170])('a crash at %d ms leaves in doubt 250 ms and those in flight', async (ms, context) => {
    const store = sharedStore(context);
    const { launch, open, until, service, world } = await rig(context, { ...flat, store, quotaPerMinute: 60_000 });
    await launch('once', 4000, { atMostOnce: true });
    await until(ms / 1000);
    world.freeze(service);
    const { accepted, unknown } = await world.clock.run((await open()).wait('once'));
    expect(accepted + unknown).toBe(4000);
    expect(unknown).toBeGreaterThan(0);
    expect(unknown).toBeLessThanOrEqual(950 * (0.25 + 0.08));
    expect(world.fcm.model.ledger.duplicates).toBe(0);
  });
});
