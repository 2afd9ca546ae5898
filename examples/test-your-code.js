// Your own sending code, tested against what really arrives.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { createSender } from 'pushpace';
import { startEmulator } from 'pushpace/emulator';

/** The code under test. */
async function notifyShipped(sender, user, orderId) {
  const { outcome } = await sender.send(
    { token: user.token, notification: { title: 'On its way' }, data: { orderId } },
    { key: `shipped-${orderId}` },
  );
  if (outcome === 'dead') user.token = undefined;
}

const emulator = await startEmulator({ ledger: 'full' });
const sender = await createSender({ endpoint: emulator.url });
after(async () => {
  await sender.close();
  await emulator.close();
});

test('a shipped order is announced once', async () => {
  const user = { token: 'phone-1' };
  await notifyShipped(sender, user, 'A17');
  await notifyShipped(sender, user, 'A17');
  assert.equal(emulator.ledger.deliveriesTo('phone-1'), 1);
  assert.deepEqual(emulator.ledger.log[0].message.data, { orderId: 'A17' });
});

// A token's prefix chooses the emulator's answer.
test('only a dead token is forgotten', async () => {
  const [gone, unlucky] = [{ token: 'dead-phone' }, { token: 'bad-apns-key-phone' }];
  await notifyShipped(sender, gone, 'A18');
  await notifyShipped(sender, unlucky, 'A19');
  assert.deepEqual([gone.token, unlucky.token], [undefined, 'bad-apns-key-phone']);
});
