// One-time codes go out at once, even while a campaign takes the whole quota.
import { createSender } from 'pushpace';
import { makeTokens, startEmulator } from 'pushpace/emulator';

const emulator = await startEmulator({ latencyMs: 20 });
const sender = await createSender({
  endpoint: emulator.url,
  store: ':memory:',
  quotaPerMinute: 30_000,
  ramp: '1s',
  quietWindows: false,
});

const campaign = await sender.campaign({
  message: { notification: { title: 'Spring sale', body: 'Everything is 20% off today' } },
  to: makeTokens(1000),
});

function sendCode(token, loginId, code) {
  return sender.send(
    { token, notification: { title: 'Your code', body: code } },
    // With the key, a retried login request gets the first outcome and sends nothing more.
    { priority: 'urgent', key: `login-${loginId}`, expires: '2m' },
  );
}

const [phone] = makeTokens(1, 2);
const { outcome } = await sendCode(phone, 8841, '402 913');
console.log(`The code was ${outcome}, with ${(await campaign.status()).pending} campaign rows still waiting`);
await sendCode(phone, 8841, '402 913');
console.log(`Asked for twice, it arrived ${emulator.ledger.deliveriesTo(phone)} time`);

console.log(`The campaign ended with ${(await campaign.done()).accepted} accepted`);
await sender.close();
await emulator.close();
