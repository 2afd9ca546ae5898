import { expect, test } from 'vitest';
import { engineRig, named } from '../../engine/rig.js';
import { hello } from '../../support/harness.js';

const dayMs = 86_400_000;
const daily = { category: 'offers', max: 1, per: '24h' };

test('a project has one cap for each category and period', async (context) => {
  const { service } = await engineRig(context);
  for (const cap of [{ ...daily, max: 9 }, { category: 'Offers', max: 3, per: '7d' }, { max: 5, per: '1d' }, daily])
    await service.setCap(cap);
  expect(await service.caps()).toEqual([
    { category: null, max: 5, perMs: dayMs },
    { category: 'offers', max: 1, perMs: dayMs },
    { category: 'offers', max: 3, perMs: 7 * dayMs },
  ]);
  expect((await service.setCap({ ...daily, category: 'ofers' })).warnings).toEqual([expect.stringMatching(/"offers"/)]);
  expect(await service.removeCaps({ category: 'offers', per: '7d' })).toMatchObject([{ max: 3 }]);
  expect(await service.removeCaps()).toMatchObject([{ category: null }]);
  await expect(service.removeCaps()).rejects.toMatchObject({ code: 'not-found' });
  expect(await service.caps()).toMatchObject([{ category: 'ofers' }, { category: 'offers' }]);
  expect((await service.audit())[0]).toMatchObject({ action: 'removeCaps', details: { category: null, max: 5 } });
});

test('a cap that is incomplete or out of range is refused', async (context) => {
  const { service } = await engineRig(context);
  for (const [change, words] of [
    [{ max: undefined }, /needs `max`/],
    [{ per: undefined }, /needs `per`/],
    [{ max: 0 }, /max/],
    [{ per: '2000d' }, /1s to 366d/],
    [{ category: 'all' }, /give none/],
    [{ category: '' }, /category/],
    [{ period: '1d' }, /period/],
  ])
    await expect(service.setCap({ ...daily, ...change }), JSON.stringify(change)).rejects.toThrow(words);
  expect(await service.caps()).toEqual([]);
});

test('the plan counts who will be capped, and estimates it for a large audience', async (context) => {
  const { service, run, clock } = await engineRig(context, { quotaPerMinute: 600_000 });
  await service.setCap(daily);
  await service.start();
  const rows = named('token', 9000).map((token, index) => ({ token, user_id: `user-${index >> 1}` }));
  await run(rows.slice(0, 3000), { category: 'offers' });
  await service.addAudience('some', { rows: rows.slice(2900, 3500) });
  const cappedIn = async (to, more) =>
    (await service.plan({ message: hello, to, id: 'next', category: 'offers', ...more })).capped;

  expect(await cappedIn({ rows: rows.slice(2900, 3500) })).toBe(100);
  expect(await cappedIn({ saved: 'some' })).toBe(100);
  expect(await cappedIn({ saved: 'some' }, { where: ['user_id!=user-1450'] })).toBe(98);
  expect(Math.abs((await cappedIn({ rows })) - 3000)).toBeLessThan(300);
  expect(await cappedIn({ saved: 'some' }, { at: new Date(clock.now() + dayMs) })).toBe(0);
  for (const more of [{ category: 'news' }, { category: undefined }, { dryRun: true }])
    expect(await cappedIn({ saved: 'some' }, more)).toBeUndefined();
});

test('a capped campaign is refused while it is unclear who its people are', async (context) => {
  const { service } = await engineRig(context);
  await service.setCap(daily);
  const plan = (more) =>
    service.plan({ message: hello, to: { rows: [{ token: 'a', uid: '1', customer_id: '2' }] }, ...more });
  await expect(plan({ category: 'offers' })).rejects.toThrow(/caps cannot be kept.*`idColumn: NAME`/);
  for (const more of [{ category: 'news' }, { category: 'offers', idColumn: 'uid' }])
    expect(await plan(more)).toMatchObject({ toSend: 1 });
});

test('a lookup says which messages used the allowance, and until when', async (context) => {
  const { service, run, submit, clock } = await engineRig(context);
  await service.setCap({ ...daily, max: 2 });
  await service.setCap({ max: 5, per: '7d' });
  await service.start();
  const rows = ['phone', 'tablet'].map((token) => ({ token, user_id: 'ann' }));
  await run(rows, { id: 'sale', category: 'offers' });
  const id = await submit('phone', hello, { userId: 'ann', category: 'offers' });
  await clock.advance(1000);

  const { allowances } = await service.lookup('ann');
  const usedBy = [
    { campaign: null, id, category: 'offers' },
    { campaign: 'sale', category: 'offers' },
  ];
  const fullUntil = new Date(Date.parse(allowances[1].usedBy[1].at) + dayMs).toISOString();
  expect(allowances).toMatchObject([
    { who: 'ann', cap: { category: null }, usedBy, fullUntil: null },
    { who: 'ann', cap: { category: 'offers' }, usedBy, fullUntil },
  ]);
  expect((await service.lookup('tablet')).allowances).toEqual(allowances);
  expect((await service.lookup('bob')).allowances).toEqual([]);
});
