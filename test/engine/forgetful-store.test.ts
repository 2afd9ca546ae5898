// Failover to a replica that is behind: the store forgets its last commits, and hands out their ids again.
import { expect, test } from 'vitest';
import { engineRig, named } from './rig.js';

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
