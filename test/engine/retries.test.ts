// What waits for a retry, on the virtual clock.
import { expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { hello } from '../support/harness.js';
import { engineRig } from './rig.js';

async function started(context, fcm, settings = {}) {
  const rig = await engineRig(context, settings, { fcm });
  await rig.service.start();
  return rig;
}

test('a retry waits as long as Retry-After says', async (context) => {
  const faults = [{ answer: 'unavailable', retryAfter: 16, count: 1 }];
  const { service, submit, clock, ledger } = await started(context, { faults });
  const id = await submit('one', hello);
  await clock.advance(25_000);
  expect(await service.single(id)).toMatchObject({ outcome: 'accepted', attempts: 2 });
  const [first, second] = ledger.attempts('one');
  expect(second.at - first.at).toBeGreaterThanOrEqual(16_000);
});

test('a delivered 503 is resent under the same replace keys, and counted as a possible duplicate', async (context) => {
  const faults = [{ answer: 'unavailable', deliver: true, targets: ['b'], count: 1 }];
  const { run, ledger } = await started(context, { ledger: 'full', faults });
  expect(await run(['a', 'b'])).toMatchObject({ accepted: 2, maybeSent: 1 });
  const [first, second] = ledger.log.filter(({ target }) => target === 'b').map(({ message }) => message);
  expect(first.android.notification.tag).toMatch(/./);
  expect(first.apns.headers['apns-collapse-id']).toMatch(/./);
  expect(second).toEqual(first);

  await run(['c']);
  expect(ledger.log.at(-1).message.android.notification.tag).not.toBe(first.android.notification.tag);
});

test('a request that is never answered times out and is retried', async (context) => {
  const { run } = await started(context, { faults: [{ answer: 'hang', count: 5 }] }, { timeout: '10s' });
  expect(await run(makeTokens(100))).toMatchObject({ accepted: 100, maybeSent: 5 });
});

test('an answer after 12 s is one delivery', async (context) => {
  const { run, ledger } = await started(context, { latencyMs: 12_000 });
  expect(await run(makeTokens(20))).toMatchObject({ accepted: 20, maybeSent: 0 });
  expect(ledger.requests).toBe(20);
});
