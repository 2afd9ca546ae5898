import { expect, test } from 'vitest';
import { World } from '../../../src/simulator/world.js';
import { hello } from '../../support/harness.js';
import { people } from '../rig.js';

/** The ceiling is 95 a second, and the ramp takes 2 s. */
async function senderFor({ onTestFinished }, settings = {}, start = '2027-03-01T10:03:00Z') {
  const world = new World({ start, fcm: { ledger: 'full' } });
  onTestFinished(() => world.close());
  const service = await world.open({ quotaPerMinute: 6000, ramp: '2s', quietWindows: false, ...settings });
  const launch = async (id, count, request = {}) =>
    service.launch((await service.prepare({ id, message: hello, to: { rows: people(count, id) }, ...request })).draft);
  /** Checks each campaign's expected end against its last request's arrival, as a part of the time that was left. */
  async function expectEndsWithin(tolerance, ids) {
    const askedAtMs = world.clock.now();
    const listed = await service.campaigns();
    for (const id of ids) {
      await world.clock.run(service.wait(id));
      const arrivals = world.fcm.model.ledger.log.filter(({ target }) => target.startsWith(`${id}-`));
      const tookMs = arrivals.at(-1).at - askedAtMs;
      const expectedMs = listed.find((campaign) => campaign.id === id).expectedEndMs - askedAtMs;
      expect(Math.abs(expectedMs / tookMs - 1), `${id}: ${expectedMs} ms against ${tookMs}`).toBeLessThan(tolerance);
    }
  }
  return { world, service, launch, expectEndsWithin };
}

test.for([
  { name: 'share a lane', second: {}, rates: [47.5, 47.5] },
  { name: 'are in different lanes', second: { priority: 'normal' }, rates: [4.75, 90.25] },
  { name: 'include one with its own rate', second: { rate: 35 }, rates: [60, 35] },
])('two campaigns that $name show their own rates, and end when they said', async ({ second, rates }, context) => {
  const { world, service, launch, expectEndsWithin } = await senderFor(context);
  await service.start();
  await launch('big', 1700);
  await launch('small', 1100, second);
  await world.clock.advance(10_000);
  for (const [index, id] of ['big', 'small'].entries())
    expect(Math.abs((await service.status(id)).currentRate / rates[index] - 1)).toBeLessThan(0.1);
  await expectEndsWithin(0.1, ['small', 'big']);
  expect(await service.status('big')).not.toHaveProperty('expectedEndMs');
});

test('a forecast counts a quiet window, the ramp after it, and a campaign that starts later', async (context) => {
  const { world, service, launch, expectEndsWithin } = await senderFor(
    context,
    { quietWindows: true },
    '2027-03-01T10:12:50Z',
  );
  await service.start();
  await launch('now', 1500);
  await launch('later', 1100, { at: '2027-03-01T10:17:03Z' });
  await world.clock.advance(4000);
  await expectEndsWithin(0.01, ['now', 'later']);
});

test("a forecast counts each zone's night hours", async (context) => {
  const { world, service, launch, expectEndsWithin } = await senderFor(context, {}, '2027-03-01T10:03:50Z');
  await service.start();
  await launch('owls', 1500, { nightHours: '10:04-10:05', defaultZone: 'UTC' });
  await world.clock.advance(4000);
  await expectEndsWithin(0.05, ['owls']);
});

test('a campaign whose end cannot be known says why, and its rate falls to nothing', async (context) => {
  const { world, service, launch } = await senderFor(context);
  await launch('mine', 5000);
  await launch('other', 5000);
  expect(await service.status('mine')).toMatchObject({ expectedEndMs: null, endUnknown: 'No process is sending.' });
  await service.start({ only: 'mine' });
  await world.clock.advance(4000);
  expect(await service.campaigns()).toMatchObject([
    { id: 'other', currentRate: 0, expectedEndMs: null, endUnknown: 'No process is sending it.' },
    { id: 'mine', expectedEndMs: expect.any(Number) },
  ]);
  await service.setControls({ paused: true });
  await world.clock.advance(6000);
  const endUnknown = 'Everything has been paused by hand.';
  expect(await service.status('mine')).toMatchObject({ currentRate: 0, expectedEndMs: null, endUnknown });
});
