import { expect, test } from 'vitest';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { World } from '../../src/simulator/world.js';
import { hello } from '../support/harness.js';

const rows = (count, prefix = 'tok') => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

async function planner({ onTestFinished }, settings = {}, start = '2027-03-01T10:03:00Z') {
  const world = new World({ start });
  onTestFinished(() => world.close());
  const service = await world.open(settings);
  return { world, service, plan: (to, more = {}) => service.plan({ message: hello, to: { rows: to }, ...more }) };
}

test('advises on a scheduled campaign, a short peak and New Year, and on nothing small', async (context) => {
  const { plan } = await planner(context, { quotaPerMinute: 6000 });
  expect((await plan(rows(100))).advice).toEqual([]);
  expect((await plan(rows(5000))).advice).toEqual([expect.stringContaining('`spread: 5m`')]);
  expect((await plan(rows(5000), { at: '2027-12-31T23:05:00Z', spread: '5m' })).advice).toEqual([
    expect.stringContaining('on the device'),
    expect.stringContaining("New Year's Eve"),
  ]);
});

test('says what a quiet window costs', async (context) => {
  const { plan } = await planner(context, { quotaPerMinute: 6000 }, '2027-03-01T10:12:00Z');
  // The four minutes, and half of a second ramp.
  expect((await plan(rows(10_000))).quietCostMs / 1000).toBeCloseTo(270, -1);
  expect((await plan(rows(1000))).quietCostMs).toBe(0);
});

test('names a quota that would meet a deadline', async (context) => {
  const tooLow = await (await planner(context, { quotaPerMinute: 3000 })).plan(rows(20_000), { expires: '3m' });
  expect(tooLow.warnings).toEqual([expect.stringContaining('would expire unsent')]);
  const expiring = async (quotaPerMinute) =>
    (await (await planner(context, { quotaPerMinute })).plan(rows(20_000), { expires: '3m' })).expiring;
  expect(await expiring(tooLow.quotaNeeded)).toBe(0);
  expect(await expiring(tooLow.quotaNeeded - 1000)).toBeGreaterThan(0);
});

test('says when dead tokens would bar a quota increase', async (context) => {
  const { world, service, plan } = await planner(context);
  await service.start();
  const { draft } = await service.prepare({ message: hello, to: { rows: rows(10, 'dead') } });
  await world.clock.run(service.wait((await service.launch(draft)).status.id));
  const { skipped, advice } = await plan([...rows(90), ...rows(10, 'dead')]);
  expect(skipped['known-dead'].count).toBe(10);
  expect(advice).toEqual([expect.stringContaining('10.0% of this list')]);
});

test('warns of columns that no row has, and says that a running campaign with the message is in the way', async (context) => {
  const { world, service, plan } = await planner(context);
  const message = { notification: { title: "Hi {{ nmae | default: 'there' }}" }, locales: { fr: hello } };
  expect((await plan(rows(5), { message })).warnings).toEqual([
    expect.stringContaining('"nmae"'),
    expect.stringContaining('a locale'),
  ]);

  await service.start();
  await service.launch((await service.prepare({ message: hello, to: { rows: rows(100) }, rate: 10 })).draft);
  await world.clock.advance(3000);
  expect(await plan(rows(201))).toMatchObject({ toSend: 0, repeat: { reason: 'same-message', devices: 100 } });
});

test("keeps to a growing rollout's ceiling", async (context) => {
  const { service, plan } = await planner(context);
  await service.startRollout(makePlan({ fromRps: 10, targetRps: 5000 }));
  const { peakRate, expiring } = await plan(rows(1000), { expires: '1m' });
  expect([peakRate, Math.round(expiring / 10)]).toEqual([10, 40]);
  expect((await plan(rows(1000), { expires: '1m', priority: 'urgent' })).expiring).toBe(0);
});
