// `dead` is the only outcome that means "delete it". A token that failed for another reason may be fine.
import { createSender } from 'pushpace';
import { makeTokens, startEmulator } from 'pushpace/emulator';

const devices = new Set(makeTokens(500));
const emulator = await startEmulator({ dead: [...devices].slice(0, 40), badApnsKey: [...devices].slice(40, 50) });
const sender = await createSender({ endpoint: emulator.url, store: ':memory:', ramp: '1s', quietWindows: false });

// As they are found, by single sends and campaigns alike.
sender.on('dead', ({ target }) => devices.delete(target));

const campaign = await sender.campaign({ message: { data: { sync: 'inbox' } }, to: [...devices] });
const { dead, failed } = await campaign.done();

// A nightly job catches those that another process found, or that a crash kept from the listener.
for await (const { target } of sender.deadTokens({ since: new Date(Date.now() - 48 * 3600_000) }))
  devices.delete(target);

console.log(`${dead} dead tokens were deleted, ${failed} that failed were kept, and ${devices.size} devices are left`);
await sender.close();
await emulator.close();
