// Failover to a replica that is behind: the store forgets its last commits, and hands out their ids again.
import { expect, test, vi } from 'vitest';
import { Database, dialectAt } from '../../src/store/database.js';
import { hello } from '../support/harness.js';
import { engineRig, named, withReplicas } from './rig.js';

test.for([
  { workers: 1, rows: 3000, when: 'in the middle of a campaign' },
  { workers: 2, rows: 3000, when: 'under two workers' },
  { workers: 1, rows: 1100, when: 'after the last commit of a campaign' },
])('a store that forgets a second $when leaves nothing pending', async ({ workers, rows }, context) => {
  const faults = [{ answer: 'internal', probability: 0.005, firstAttempts: 1, untilMs: rows > 2000 ? 9000 : 0 }];
  const { service, open, launch, results, replicate, clock, ledger } = await engineRig(
    context,
    {},
    { fcm: { faults } },
  );
  const tokens = named('token', rows);
  const id = await launch(tokens);
  await service.start();
  if (workers > 1) await (await open()).start();
  await clock.advance(700);
  const failOver = await replicate();
  await clock.advance(1000);
  await failOver();
  await clock.advance(60_000);

  expect(await service.status(id)).toMatchObject({ state: 'finished', accepted: rows, pending: 0 });
  expect((await results(id)).filter(({ outcome }) => outcome !== 'accepted')).toEqual([]);
  expect(tokens.filter((token) => ledger.deliveriesTo(token) === 0)).toEqual([]);
});

test("a forgotten campaign's message never goes to the campaign that gets its id", async (context) => {
  const { service, launch, replicate, clock, ledger } = await engineRig(context, {}, { fcm: { ledger: 'full' } });
  await service.start();
  await clock.advance(1000);
  const failOver = await replicate();
  await launch(named('first', 600), { message: { data: { sender: 'first' } }, rate: 100 });
  await clock.advance(1000);
  await failOver();
  const id = await launch(named('second', 600), { message: { data: { sender: 'second' } } });
  await clock.advance(30_000);

  expect(await service.status(id)).toMatchObject({ state: 'finished', accepted: 600 });
  const second = ledger.log.filter(({ target }) => target.startsWith('second'));
  expect(second.map(({ message }) => message.data.sender)).toEqual(Array(600).fill('second'));
});

/** A rig whose service knows that its store can fail over. */
async function rigWithReplicas(context) {
  const rig = await engineRig(context);
  const { world, store, clock } = rig;
  const settings = { store, ramp: '0s', quietWindows: false };
  return { ...rig, service: await world.open(settings, { store: withReplicas(await dialectAt(store, clock)) }) };
}

test('rows that are loaded across a failover never join an audience that is saved meanwhile', async (context) => {
  const { service, replicate, clock, ledger, query } = await rigWithReplicas(context);
  const inOslo = (name, rows = 3) => named(name, rows).map((token) => ({ token, city: 'Oslo' }));
  await service.addAudience('earlier', { rows: inOslo('earlier') });
  const failOver = await replicate();
  async function* customers() {
    // More than is read ahead of the load's first commit.
    yield* inOslo('customer', 3000);
    await failOver();
    await service.addAudience('staff', { rows: inOslo('staff') });
  }
  const saving = service.addAudience('customers', { rows: customers() });
  await expect(saving).rejects.toMatchObject({ code: 'store-failed' });
  expect(await query('select sum(size) as kept from blocks')).toEqual([{ kept: 6 }]);

  const { draft } = await service.prepare({ message: hello, to: { saved: 'staff' }, where: ['city=Oslo'] });
  await service.launch(draft);
  await service.start();
  await clock.advance(2000);
  expect(['staff-0', 'customer-0'].map((token) => ledger.deliveriesTo(token))).toEqual([1, 0]);
});

test('a cancel that crosses a failover never stops a campaign that is launched meanwhile', async (context) => {
  const { service, replicate, clock, ledger } = await rigWithReplicas(context);
  async function launch(id) {
    const { draft } = await service.prepare({ id, message: { data: { id } }, to: { rows: named(id, 3) } });
    await service.launch(draft);
  }
  const failOver = await replicate();
  await launch('forgotten');
  const write = vi.spyOn(Database.prototype, 'write');
  context.onTestFinished(() => write.mockRestore());
  write.mockImplementationOnce(async function (work) {
    await failOver();
    await launch('other');
    return this.write(work);
  });
  await expect(service.cancel('forgotten')).rejects.toMatchObject({ code: 'not-found' });

  await service.start();
  await clock.advance(2000);
  expect(ledger.deliveriesTo('other-0')).toBe(1);
});

test('a cancel ends although the store forgot which rows were given back', async (context) => {
  const { service, launch, replicate, clock, finish } = await engineRig(context);
  const id = await launch(named('token', 3000), { rate: 100 });
  await service.start();
  await clock.advance(1000);
  const failOver = await replicate();
  await service.pause(id);
  await clock.advance(1000);
  await failOver();
  await service.cancel(id);
  const ended = service.wait(id);
  await clock.advance(30_000);
  expect(await service.status(id)).toMatchObject({ state: 'cancelled', pending: 0 });
  expect(await clock.run(ended)).toEqual(await finish(id));
});
