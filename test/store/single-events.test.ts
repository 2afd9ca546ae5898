import { expect, test } from 'vitest';
import { engineRig } from '../engine/rig.js';

test('a single send that ends other than accepted is told of once, by its id, and a campaign row never', async (context) => {
  const faults = [
    { answer: 'unavailable', targets: ['late'] },
    { answer: 'unavailable', targets: ['retried'], firstAttempts: 1 },
    { answer: 'cut', targets: ['unsure'] },
  ];
  const { service, clock, submit, run } = await engineRig(context, {}, { fcm: { faults } });
  const queue = { hook: 'h', topic: 'message' };
  await service.subscribeWebhook(queue);
  await service.start();
  await run(['dead-row']);
  for (const target of ['fine', 'retried']) await submit(target);
  const dead = await submit('dead-a');
  const failed = await submit('other-project-a');
  const late = await submit('late', {}, { expiresMs: 30_000 });
  const unsure = await submit('unsure', {}, { atMostOnce: true });
  await clock.advance(60_000);

  const { events } = await service.takeWebhookBatch(queue, 1000);
  expect(events.toSorted((a, b) => a.type.localeCompare(b.type))).toMatchObject([
    { type: 'message.dead', data: { id: dead, kind: 'token', target: 'dead-a', reason: 'UNREGISTERED', attempts: 1 } },
    { type: 'message.expired', data: { id: late, target: 'late', outcome: 'expired' } },
    { type: 'message.failed', data: { id: failed, reason: 'SENDER_ID_MISMATCH', maybeSent: false } },
    { type: 'message.unknown', data: { id: unsure, maybeSent: true } },
  ]);
});
