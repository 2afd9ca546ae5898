// Pauses, cancels and withdrawals, on the virtual clock.
import { expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { engineRig, named } from './rig.js';

test('pause gives everything back, and resume sends each row once', async (context) => {
  const { service, launch, finish, until, query, clock, ledger } = await engineRig(
    context,
    {},
    { fcm: { latencyMs: 50 } },
  );
  await service.start();
  const id = await launch(makeTokens(1500), { rate: 500, atMostOnce: true });
  await until(() => ledger.requests > 200);
  await service.pause(id);
  await clock.advance(1000);
  const sent = ledger.requests;
  await clock.advance(1000);
  expect(ledger.requests).toBe(sent);
  expect(await service.status(id)).toMatchObject({ state: 'paused', accepted: sent });
  expect(await query('select id from chunks where holder is not null')).toEqual([]);
  await service.resume(id);
  expect(await finish(id)).toMatchObject({ accepted: 1500, unknown: 0 });
  expect(ledger.requests).toBe(1500);
});

test('cancel stops retries too, says who got it, and leaves other traffic alone', async (context) => {
  const faults = [{ answer: 'internal', probability: 0.05, targetPrefix: 'a-' }];
  const { service, launch, finish, results, until, clock, ledger } = await engineRig(context, {}, { fcm: { faults } });
  await service.start();
  const tokens = named('a', 5000);
  const id = await launch(tokens, { rate: 400 });
  const other = await launch(makeTokens(600), { rate: 50 });
  await until(() => ledger.count(500) > 15);
  await service.cancel(id);
  const cancelledAt = clock.now();
  const status = await finish(id);
  expect(await finish(other)).toMatchObject({ accepted: 600 });
  await clock.advance(20_000);

  const rows = await results(id);
  const last = Math.max(...tokens.flatMap((token) => ledger.attempts(token).map(({ at }) => at)));
  expect(last).toBeLessThan(cancelledAt + 1000);
  expect(
    rows.filter(({ target, outcome }) => (outcome === 'accepted') !== (ledger.deliveriesTo(target) === 1)),
  ).toEqual([]);
  expect(status).toMatchObject({
    state: 'cancelled',
    pending: 0,
    cancelled: 5000 - status.accepted,
    maybeSent: ledger.count(500),
  });
  expect(rows.filter(({ maybeSent }) => maybeSent)).toHaveLength(status.maybeSent);
});

test('a newer message supersedes one that waits for a retry', async (context) => {
  const fcm = { ledger: 'full', faults: [{ answer: 'internal', count: 1 }] };
  const { service, submit, clock, ledger } = await engineRig(context, {}, { fcm });
  await service.start();
  const older = await submit('one', { data: { score: '1-0' } }, { replaceKey: 'match' });
  await clock.advance(500);
  await submit('one', { data: { score: '2-0' } }, { replaceKey: 'match' });
  await clock.advance(20_000);
  expect(await service.single(older)).toMatchObject({ outcome: 'cancelled', reason: 'superseded' });
  expect(ledger.log.map(({ message }) => message.data.score)).toEqual(['1-0', '2-0']);
});

test("a sender of single sends alone takes no campaign's work", async (context) => {
  const { service, launch, submit, clock, ledger } = await engineRig(context);
  const id = await launch(makeTokens(100));
  await service.start({ singlesOnly: true });
  await submit('one');
  await clock.advance(3000);
  expect([ledger.requests, ledger.deliveriesTo('one')]).toEqual([1, 1]);
  expect(await service.status(id)).toMatchObject({ pending: 100 });
});

test('a process that ends while suspended leaves nothing in doubt', async (context) => {
  const { service, open, launch, world, clock, ledger } = await engineRig(context);
  const id = await launch(makeTokens(2000), { atMostOnce: true });
  await service.start();
  await clock.advance(500);
  await clock.run(service.setSuspended(true));
  world.freeze(service);
  const successor = await open();
  await successor.start();
  expect(await clock.run(successor.wait(id))).toMatchObject({ accepted: 2000, maybeSent: 0 });
  expect(ledger.requests).toBe(2000);
});
