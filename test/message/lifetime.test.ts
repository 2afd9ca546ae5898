import { expect, test } from 'vitest';
import { rig } from '../simulator/rig.js';

test("a waiting message expires by its own lifetime only when every platform's is over", async (context) => {
  const { world, service, send, until } = await rig(context, { ramp: '0s' });
  await service.setControls({ paused: true });
  await until(3);
  const webpush = { headers: { TTL: '2' } };
  const apns = { headers: { 'apns-expiration': String(Math.floor(world.clock.now() / 1000) + 5) } };
  const messages = [{ webpush }, { android: { ttl: '0.5s' } }, { android: { ttl: '2s' }, apns, webpush }];
  const ids = [];
  for (const message of messages) ids.push((await send('normal', 1, { message: JSON.stringify(message) }))[0].id);
  await until(20);
  await service.setControls({ paused: false });
  await until(30);
  const results = await Promise.all(ids.map((id) => service.single(id)));
  expect(results.map(({ outcome }) => outcome)).toEqual(['accepted', 'accepted', 'expired']);
});
