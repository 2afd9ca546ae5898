// More campaigns are due than one process works on at a time.
import { expect, test } from 'vitest';
import { engineRig, named } from './rig.js';

const campaignOf = ({ target }) => target.split('-')[0];

async function launchMany({ launch }, count, rows, request = {}) {
  for (let index = 0; index < count; index++)
    await launch(named(`c${index}`, rows), { message: { data: { n: `${index}` } }, ...request });
}

test('campaigns take turns, few are held at once, and an urgent one does not wait', async (context) => {
  const rig = await engineRig(context, { quotaPerMinute: 120_000 }, { fcm: { ledger: 'full' } });
  const { service, launch, clock, ledger, query } = rig;
  await launchMany(rig, 230, 250, { priority: 'bulk' });
  await service.start();
  await clock.advance(2000);
  expect(await query('select count(distinct campaign) as held from chunks where holder is not null')).toEqual([
    { held: 100 },
  ]);
  const urgent = await launch(named('urgent', 20), { priority: 'urgent' });
  await clock.advance(500);
  expect(await service.status(urgent)).toMatchObject({ state: 'finished', accepted: 20 });

  // Without turns, the first hundred would take 13 s to finish, and the last would begin after 26 s.
  await clock.advance(11_500);
  expect(new Set(ledger.log.map(campaignOf)).size).toBe(231);
  expect(ledger.requests).toBeGreaterThan(0.93 * 1900 * 14);
  expect(ledger.duplicates).toBe(0);
});

test('slow campaigns all keep their rates, and one that is due is found behind many that are not', async (context) => {
  const rig = await engineRig(context, { quotaPerMinute: 600_000 }, { fcm: { ledger: 'full' } });
  const { service, launch, clock, ledger } = rig;
  await launchMany(rig, 210, 1, { at: new Date(clock.now() + 3_600_000), priority: 'bulk' });
  for (let index = 0; index < 130; index++) await launch(named(`slow${index}`, 10), { rate: 1, priority: 'bulk' });
  await service.start();
  await clock.advance(5500);
  const sent = new Map();
  for (const name of ledger.log.map(campaignOf)) sent.set(name, (sent.get(name) ?? 0) + 1);
  expect(sent.size).toBe(130);
  expect([...sent].filter(([, count]) => count < 6 || count > 7)).toEqual([]);
});

test('one crash leaves few rows in doubt, however many campaigns there are', async (context) => {
  const rig = await engineRig(context, { quotaPerMinute: 6000 });
  const { service, open, world, clock, ledger, query } = rig;
  await launchMany(rig, 100, 8, { atMostOnce: true });
  await service.start();
  await clock.advance(2000);
  world.freeze(service);
  await (await open()).start();
  await clock.advance(30_000);
  const [{ unknown, pending }] = await query('select sum(unknown) as unknown, sum(pending) as pending from progress');
  expect(pending).toBe(0);
  expect(unknown).toBeGreaterThan(0);
  // The bound for one campaign, which is 250 ms of the rate and the requests in flight, and a few rows of margin.
  expect(unknown).toBeLessThanOrEqual(95 * (0.25 + 0.07) + 15);
  expect(ledger.duplicates).toBe(0);
});
