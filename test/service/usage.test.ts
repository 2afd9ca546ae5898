import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fcmQuota } from '../../src/policy/quota.js';
import { quotaConditions, totalsOf } from '../../src/policy/usage.js';
import { World } from '../../src/simulator/world.js';
import { Database } from '../../src/store/database.js';
import { applyRetention } from '../../src/store/retention.js';
import { openScope } from '../../src/store/scope.js';
import { hello, tempFolder } from '../support/harness.js';
import { hours, minutes, people } from './rig.js';

test("a fleet's minutes match what arrived, count a process that lived a second, and last 90 days", async (context) => {
  const world = new World({
    start: '2027-03-01T10:05:30Z',
    fcm: { ledger: 'full', latencyMs: 1 },
    timing: { renewMs: 2000, leaseMs: 20_000 },
  });
  context.onTestFinished(() => world.close());
  const store = join(tempFolder(context), 'store.db');
  const open = () => world.open({ store, quotaPerMinute: 60, ramp: '0s', quietWindows: false });
  const [first, second, brief] = [await open(), await open(), await open()];
  const db = await Database.open(store, world.clock);
  context.onTestFinished(() => db.close());
  const launch = async (id, rows) => first.launch((await first.prepare({ id, message: hello, to: { rows } })).draft);
  const tidy = async () => applyRetention(await openScope(db, first.project, first.destination), () => false);

  await launch('one', ['only']);
  await brief.start({ only: 'one' });
  await world.clock.run(brief.wait('one'));
  await world.clock.run(brief.close());
  expect((await first.usage()).requests).toBe(1);

  await launch('many', [...people(455), ...people(5, 'dead')]);
  await first.start();
  await second.start();
  await world.clock.run(first.wait('many'));
  await world.clock.run(Promise.all([first.close(), second.close()]));
  const reader = await open();
  const { log } = world.fcm.model.ledger;
  const usage = await reader.usage({ days: 7 });
  expect(usage).toMatchObject({ requests: log.length, clientErrors: 5, throttled: 0, conditionsMet: false });
  expect(usage).toMatchObject({ day: '2027-03-01', longestRunAbove80: 0, quotaAtPeak: 600_000 });
  expect(usage).toMatchObject({ quotaPerMinute: 600_000, quotaSource: 'default', pacedToPerMinute: 60 });
  expect(usage.days).toHaveLength(7);
  const arrivedIn = (fromMs, toMs) => log.filter(({ at }) => at >= fromMs && at < toMs).length;
  for (const { atMs, requests } of usage.minutes)
    expect(Math.abs(requests - arrivedIn(atMs, atMs + minutes(1)))).toBeLessThanOrEqual(1);
  const inQuiet = arrivedIn(Date.parse('2027-03-01T10:13Z'), Date.parse('2027-03-01T10:17Z'));
  expect(inQuiet).toBeGreaterThan(20);
  expect(Math.abs(usage.inQuietWindows - inQuiet)).toBeLessThanOrEqual(1);

  // Retention adds up each minute's rows after a day, which must change nothing.
  await world.clock.advance(hours(24 * 89));
  await tidy();
  expect(await db.sql.selectFrom('usage').select('at').execute()).toHaveLength(usage.minutes.length);
  expect(await reader.usage({ days: 90 })).toMatchObject({ minutes: usage.minutes, conditionsMet: false });
  await world.clock.advance(hours(48));
  await tidy();
  expect((await reader.usage({ day: '2027-03-01' })).minutes).toEqual([]);
  await expect(reader.usage({ days: 91 })).rejects.toMatchObject({ option: 'days' });
});

test('use is judged against the quota that FCM states', async (context) => {
  const world = new World({ fcm: { quotaPerMinute: 60, latencyMs: 1 }, timing: { renewMs: 2000, leaseMs: 20_000 } });
  context.onTestFinished(() => world.close());
  const service = await world.open({ quotaPerMinute: 120, ramp: '0s', quietWindows: false });
  await service.launch((await service.prepare({ id: 'a', message: hello, to: { rows: people(600) } })).draft);
  await service.start();
  await world.clock.run(service.wait('a'));
  expect(await service.usage()).toMatchObject({ quotaPerMinute: 60, quotaSource: 'fcm', conditionsMet: true });
});

test("a setting can raise what FCM's quota is taken to be, and only FCM can lower it", () => {
  const quotaOf = (settings, stated, agoMs = 0) => Object.values(fcmQuota({ stated, refusedAtMs: 0 }, settings, agoMs));
  expect(quotaOf([600])).toEqual([600_000, 'default']);
  expect(quotaOf([1_200_000, 700_000])).toEqual([1_200_000, 'setting']);
  expect(quotaOf([750_000], 600_000)).toEqual([600_000, 'fcm']);
  // It may have been raised since.
  expect(quotaOf([750_000], 600_000, hours(7))).toEqual([750_000, 'setting']);
  expect(quotaOf([600], 900_000, hours(7))).toEqual([900_000, 'fcm']);
});

test("Google's conditions need five minutes in a row on each day, where 429s use no quota, and few client errors", () => {
  const dayOf = (counts, more = {}) => {
    const minute = { clientErrors: 0, throttled: 0, quotaPerMinute: 100, ...more };
    const used = counts.map((requests, index) => ({ ...minute, requests, atMs: minutes(index + 3) }));
    return totalsOf(used.filter(({ requests }) => requests > 0));
  };
  const high = [80, 80, 80, 80, 80];
  const met = (...days) => quotaConditions(days).map((condition) => condition.met);
  expect(met(dayOf([]), dayOf(high), dayOf([1]))).toEqual([true, true]);
  expect(met(dayOf(high), dayOf([1]), dayOf(high))).toEqual([false, true]);
  expect(met(dayOf([80, 80, 0, 80, 80, 80]))).toEqual([false, true]);
  expect(met(dayOf(high, { throttled: 1 }))).toEqual([false, true]);
  expect(met(dayOf(high, { clientErrors: 4 }))).toEqual([true, false]);
  expect(met(dayOf([]))).toEqual([false, false]);
});
