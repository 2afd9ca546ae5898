// Frequency caps, judged at the ledger on the virtual clock.
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { newFile } from '../store/support.js';
import { emulatorFor, hello, serviceFor } from '../support/harness.js';
import { hasPostgres, sharedPostgres } from '../support/postgres.js';
import { settlerFor } from '../support/settle.js';
import { engineRig, named } from './rig.js';

const { newStore } = sharedPostgres();
const hourMs = 3_600_000;
const daily = { category: 'offers', max: 1, per: '24h' };
const offer = (id, more = {}) => ({ id, category: 'offers', ...more });
const devicesOf = (user, count) => named(`${user}-phone`, count).map((token) => ({ token, user_id: user }));
const reasonsOf = ({ results }) => results.map(({ outcome, reason }) => reason ?? outcome);
/** Hours pass cheaply with these. */
const slowTiming = { renewMs: 60_000, leaseMs: 600_000 };

async function capped(context, caps = [daily], worldOptions = {}) {
  const rig = await engineRig(context, {}, worldOptions);
  for (const cap of caps) await rig.service.setCap(cap);
  await rig.service.start();
  const settle = settlerFor(context, rig.clock);
  return {
    ...rig,
    setCap: (cap) => settle(rig.service.setCap(cap)),
    async send(target, fields) {
      const id = await rig.submit(target, hello, fields);
      await rig.clock.advance(2000);
      const { outcome, reason } = await rig.service.single(id);
      return reason ?? outcome;
    },
  };
}

test("a campaign reaches all of a person's devices and counts once, and the next is skipped", async (context) => {
  const { run, ledger } = await capped(context, [{ ...daily, max: 2 }]);
  const rows = [...devicesOf('ann', 2), ...named('other', 600).map((token) => ({ token, user_id: token }))];
  rows.push({ token: 'ann-tablet', user_id: 'ann' });
  expect(await run(rows, offer('a'))).toMatchObject({ accepted: 603 });
  expect(await run(rows, offer('b'))).toMatchObject({ accepted: 603 });
  const third = await run([{ token: 'ann-new', user_id: 'ann' }, ...devicesOf('bob', 1)], offer('c'));
  expect(third.results).toMatchObject([
    { outcome: 'skipped', reason: 'capped', attempts: 0, maybeSent: false },
    { outcome: 'accepted' },
  ]);
  expect(ledger.deliveries).toBe(1207);
});

test('single sends share the allowance, and only messages that a cap covers are capped or counted', async (context) => {
  const { run, send } = await capped(context, [daily, { max: 2, per: '7d' }]);
  const ann = { userId: 'Ann@Example.com' };
  const rows = devicesOf('ann@example.com', 1).map((row) => ({ ...row, token: 'phone' }));
  expect(await send('phone', ann)).toBe('accepted');
  expect(reasonsOf(await run(rows, { id: 'plain' }))).toEqual(['accepted']);
  expect(reasonsOf(await run(rows, offer('trial', { dryRun: true })))).toEqual(['accepted']);
  expect(await send('phone', { ...ann, category: 'offers', dryRun: true })).toBe('accepted');

  expect(await send('tablet', { ...ann, category: 'offers' })).toBe('accepted');
  expect(reasonsOf(await run(rows, offer('a')))).toEqual(['capped']);
  expect(reasonsOf(await run(rows, { id: 'b', category: 'news' }))).toEqual(['accepted']);
  expect(await send('phone', { ...ann, category: 'sport' })).toBe('capped');
  expect(await send('phone', ann)).toBe('accepted');
});

test('with no user id a device is a person, and a topic is nobody', async (context) => {
  const { run, send } = await capped(context);
  expect(reasonsOf(await run(['one'], offer('a')))).toEqual(['accepted']);
  expect(reasonsOf(await run(['one', 'two'], offer('b')))).toEqual(['capped', 'accepted']);
  for (const _ of [1, 2]) expect(await send('news', { kind: 'topic', category: 'offers' })).toBe('accepted');
});

test('the period rolls, and retention then forgets the person', async (context) => {
  const { run, clock, query } = await capped(context, [{ ...daily, per: '1h' }], { timing: slowTiming });
  await run(['one'], offer('a'));
  await clock.advance(0.9 * hourMs);
  expect(reasonsOf(await run(['one'], offer('b')))).toEqual(['capped']);
  await clock.advance(0.1 * hourMs);
  expect(reasonsOf(await run(['one'], offer('c')))).toEqual(['accepted']);
  // Retention lets other work in between its steps, which the virtual clock does not wait for.
  for (let hour = 0; hour < 4; hour++) {
    for (let turn = 0; turn < 20; turn++) await setImmediate();
    await clock.advance(hourMs);
  }
  expect(await query('select * from cap_uses')).toEqual([]);
});

test('a device that is sent to hours later still gets the campaign, which does not count again', async (context) => {
  const { launch, finish, run, clock } = await capped(context, [{ ...daily, per: '1h' }], { timing: slowTiming });
  const [phone, tablet] = devicesOf('ann', 2);
  const rows = [
    { ...phone, timezone: 'UTC' },
    { ...tablet, timezone: 'America/New_York' },
  ];
  const slow = await launch(rows, offer('slow', { atLocal: '10:05' }));
  await clock.advance(4.5 * hourMs);
  expect(reasonsOf(await run([phone], offer('between')))).toEqual(['accepted']);
  expect(await finish(slow)).toMatchObject({ accepted: 2 });
  await clock.advance(0.6 * hourMs);
  expect(reasonsOf(await run([phone], offer('after')))).toEqual(['accepted']);
});

test('an allowance comes back unless the message was or may have been sent', async (context) => {
  const faults = [
    { answer: 'device-rate', targets: ['refused'], count: 1 },
    { answer: 'hang', targets: ['unclear'], count: 1 },
  ];
  const { run } = await capped(context, [daily], { fcm: { faults } });
  const first = ['dead-token', 'refused', 'unclear'].map((token) => ({ token, user_id: `of-${token}` }));
  expect(await run(first, offer('a', { expires: '5s' }))).toMatchObject({ accepted: 0, maybeSent: 1 });
  const second = first.map((row, index) => ({ ...row, token: `new-${index}` }));
  expect(reasonsOf(await run(second, offer('b')))).toEqual(['accepted', 'accepted', 'capped']);
});

test('a message waits for the answer to another that has the last of the allowance', async (context) => {
  const { submit, service, clock } = await capped(context, [daily], { fcm: { latencyMs: 3000 } });
  const ids = [];
  for (const token of ['dead-phone', 'tablet', 'watch'])
    ids.push(await submit(token, hello, { userId: 'ann', category: 'offers' }));
  await clock.advance(15_000);
  const outcomes = await Promise.all(ids.map(async (id) => (await service.single(id)).outcome));
  expect(outcomes.sort()).toEqual(['accepted', 'dead', 'skipped']);
});

test('a pause and a cancel give back what was about to be sent', async (context) => {
  const { launch, run, service, clock, ledger } = await capped(context);
  const rows = named('token', 300);
  const id = await launch(rows, offer('a', { rate: 50 }));
  await clock.advance(2000);
  await service.pause(id);
  await clock.advance(2000);
  await service.cancel(id);
  const sent = ledger.deliveries;
  expect(sent).toBeGreaterThan(0);
  expect(await run(rows, offer('b'))).toMatchObject({ accepted: 300 - sent, skipped: sent });
});

test('a row that waits long at the gate lets another message have its allowance', async (context) => {
  const { launch, finish, run, ledger, clock } = await capped(context);
  const slow = await launch(['one', 'two'], offer('slow', { rate: 0.01 }));
  await clock.advance(3000);
  expect(await run(['one', 'two'], offer('quick'))).toMatchObject({ accepted: 1, skipped: 1 });
  expect(await finish(slow)).toMatchObject({ accepted: 1, skipped: 1 });
  expect([ledger.deliveries, ledger.duplicates]).toEqual([2, 0]);
});

test('a correction is neither capped nor counted', async (context) => {
  const { run, service, finish, send } = await capped(context, [{ ...daily, max: 2 }]);
  await run(['one'], offer('earlier'));
  await run(['one', 'two'], offer('a'));
  const { correction } = await service.amend('a', { notification: { title: 'Mended' } }, { replaceSent: true });
  expect(await finish(correction.id)).toMatchObject({ accepted: 2 });
  expect(await send('two', { category: 'offers' })).toBe('accepted');
});

test('messages from before a cap was set count, also those of a campaign that is being sent', async (context) => {
  const { run, launch, finish, send, setCap, clock, ledger, query } = await capped(context, []);
  await run(['early', 'dead-early'], offer('a'));
  await run(['reader'], { id: 'b', category: 'news' });
  await send('single', { category: 'offers' });
  const many = named('token', 600);
  const running = await launch(many, offer('c', { rate: 100 }));
  await clock.advance(3000);
  expect(await query('select * from cap_counters')).toEqual([]);

  await setCap(daily);
  expect(ledger.deliveries).toBeLessThan(600);
  expect(await finish(running)).toMatchObject({ accepted: 600 });
  const before = ledger.deliveries;
  expect(await run(['early', 'single', 'reader', ...many], offer('d'))).toMatchObject({ skipped: 602 });
  expect([ledger.deliveries - before, ledger.deliveriesTo('reader')]).toEqual([1, 2]);
});

test('a request that is in flight when a cap is set counts, unless its answer is a refusal', async (context) => {
  const { launch, submit, service, setCap, clock, ledger } = await capped(context, [], { fcm: { latencyMs: 8000 } });
  const rows = [...devicesOf('ann', 1), { token: 'dead-phone', user_id: 'bob' }];
  await launch(rows, offer('a'));
  await clock.advance(500);
  await setCap(daily);
  const ids = [];
  for (const userId of ['ann', 'bob'])
    ids.push(await submit(`${userId}-tablet`, hello, { userId, category: 'offers' }));
  expect(await service.status('a')).toMatchObject({ pending: 2 });
  await clock.advance(20_000);
  const results = await Promise.all(ids.map((id) => service.single(id)));
  expect([reasonsOf({ results }), ledger.deliveries]).toEqual([['capped', 'accepted'], 2]);
});

test('a request that comes back unsent is held to a cap that was set meanwhile', async (context) => {
  const { world, run, launch, finish, setCap, clock } = await capped(context, []);
  await run(['one'], offer('a'));
  world.fcm.model.update({ faults: [{ answer: 'refuse-stream', latencyMs: 8000, count: 1 }] });
  await launch(['one'], offer('b'));
  await clock.advance(500);
  await setCap(daily);
  expect(await finish('b')).toMatchObject({ accepted: 0, skippedBy: { capped: 1 } });
});

test('what a crashed worker may have sent before a cap was set counts', async (context) => {
  const { world, service, open, launch, submit, clock } = await capped(context, [], { fcm: { latencyMs: 3000 } });
  await launch(['one'], offer('a'));
  await submit('two', hello, { category: 'offers' });
  await clock.advance(500);
  world.freeze(service);
  await clock.advance(6000);
  const successor = await open();
  await successor.setCap(daily);
  const plan = await successor.plan({ message: hello, to: { rows: ['one', 'two', 'three'] }, ...offer('b') });
  expect(plan.capped).toBe(2);
});

test('a cap that is stopped while it counts is not set, and setting it again counts everything', async (context) => {
  const { world, open, run, service, setCap, clock, query } = await capped(context, []);
  await run(['one'], offer('a'));
  const stopped = await open();
  stopped.setCap(daily).catch(() => {});
  while ((await query("select body from documents where name = 'frequencyCaps'")).length === 0) await setImmediate();
  world.freeze(stopped);
  await clock.advance(5000);
  expect(await service.caps()).toEqual([]);
  expect((await service.audit()).map(({ action }) => action)).not.toContain('setCap');
  expect(reasonsOf(await run(['two'], offer('b')))).toEqual(['accepted']);
  expect(reasonsOf(await run(['two'], offer('c')))).toEqual(['accepted']);

  await setCap(daily);
  expect(reasonsOf(await run(['one', 'two', 'three'], offer('d')))).toEqual(['capped', 'capped', 'accepted']);
});

test('a message to a shared device counts for the user whom its result names', async (context) => {
  const { run, send } = await capped(context);
  const rows = ['ann', 'bob'].map((user_id) => ({ token: 'family-tablet', user_id }));
  const { results } = await run(rows, offer('a'));
  expect(results.filter(({ outcome }) => outcome === 'accepted')).toMatchObject([{ userId: 'ann' }]);
  expect(await send('ann-phone', { userId: 'ann', category: 'offers' })).toBe('capped');
  expect(await send('bob-phone', { userId: 'bob', category: 'offers' })).toBe('accepted');
});

test('a row that was refused is not in doubt after a crash, and one that was intended still counts', async (context) => {
  const { world, service, open, run, launch, clock, ledger, query } = await capped(context);
  const rows = named('token', 40);
  await run(rows.slice(0, 20), offer('a'));
  const id = await launch(rows, offer('b', { atMostOnce: true }));
  // The clock stands still during a commit, so this is before the next can record the refusals.
  while ((await query('select id from cap_holds')).length === 0) await clock.advance(1);
  world.freeze(service);
  const successor = await open();
  await successor.start();
  expect(await clock.run(successor.wait(id))).toMatchObject({ skipped: 20, unknown: 20, maybeSent: 20 });
  const { draft } = await successor.prepare({ message: hello, to: { rows }, ...offer('c') });
  await successor.launch(draft);
  expect(await clock.run(successor.wait('c'))).toMatchObject({ skipped: 40 });
  expect(ledger.duplicates).toBe(0);
});

for (const [name, present, create] of [
  ['SQLite', true, newFile],
  ['PostgreSQL', hasPostgres(), newStore],
]) {
  test.runIf(present)(
    `on ${name}, workers that race for the same people give each exactly the cap`,
    async (context) => {
      const emulator = await emulatorFor(context);
      const store = await create(context);
      const opened = [];
      for (const _ of [1, 2, 3]) opened.push(await serviceFor(context, emulator, { store }));
      const services = opened.map(({ service }) => service);
      await services[0].setCap({ ...daily, max: 2 });
      const rows = named('token', 700);
      const message = JSON.stringify(hello);
      const singles = rows
        .slice(0, 10)
        .map((target) => ({ kind: 'token', target, message, lane: 1, category: 'offers' }));
      const drafts = [];
      for (const [index, service] of services.entries()) {
        const to = { rows: index === 1 ? rows.toReversed() : rows };
        drafts.push((await service.prepare({ message: hello, to, ...offer(`c${index}`) })).draft);
      }
      await Promise.all([
        services[0].submit(singles),
        ...services.map(async (service, index) => service.wait((await service.launch(drafts[index])).status.id)),
      ]);
      await expect.poll(async () => (await services[0].overview()).singles.pending).toBe(0);
      expect(new Set(rows.map((token) => emulator.ledger.deliveriesTo(token)))).toEqual(new Set([2]));
      expect((await services[2].lookup('token-5')).allowances).toMatchObject([{ usedBy: [{}, {}] }]);
    },
  );
}
