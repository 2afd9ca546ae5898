import net from 'node:net';
import { describe, expect } from 'vitest';
import { refusals, test, until } from './rig.js';

/** A NAT in front of the emulator. Once it has forgotten a connection, it resets or drops whatever is sent on it. */
async function warmBehindNat(rig, forgotten) {
  const fcm = await rig.emulator();
  const known = new Set();
  const server = net.createServer((client) => {
    const upstream = net.connect(fcm.port, '127.0.0.1').on('error', () => {});
    known.add(client);
    client.on('close', () => upstream.destroy());
    upstream.on('data', (bytes) => known.has(client) && client.write(bytes));
    client.on('data', (bytes) => {
      if (known.has(client)) upstream.write(bytes);
      else if (forgotten === 'reset') client.resetAndDestroy();
    });
  });
  const driver = await rig.driver(await rig.listen(server));
  await driver.send(1);
  await until(() => driver.transport.free() >= 500);
  return { fcm, driver, forget: () => known.clear() };
}

describe.concurrent.for(['reset', 'silent'])('when forgotten connections are %s', (forgotten) => {
  test.for([
    ['20 s of idling', (clock) => clock.skip(20_000)],
    ['a stopped process', (clock) => clock.jump(20_000)],
    ['a suspended machine', (clock) => clock.stepWall(20_000)],
  ])('sends after %s arrive once, with no failed attempt', async ([, wait], { rig }) => {
    const { fcm, driver, forget } = await warmBehindNat(rig, forgotten);
    forget();
    await wait(rig.clock);
    const sent = driver.send(250);
    await rig.clock.skip(1250);
    expect(refusals(await sent)).toEqual([]);
    expect(fcm.ledger.summary()).toMatchObject({ requests: 251, deliveredTargets: 251, duplicates: 0 });
    expect(driver.troubles).toEqual([]);
  });
});

describe.concurrent('connections that are still alive', () => {
  test('are used again after one ping for each send, within the limit on pings', async ({ rig }) => {
    const { fcm, driver } = await warmBehindNat(rig, 'silent');
    const { opened } = fcm.connections;
    for (let round = 0; round < 5; round++) {
      await rig.clock.skip(20_000);
      expect(refusals(await driver.send(1))).toEqual([]);
    }
    expect(fcm.connections).toMatchObject({ opened, pings: 5, tooManyPings: 0 });
  });

  test('give up the answers that came while the process was stopped', async ({ rig }) => {
    const server = await rig.raw((stream) => {
      stream.respond({ ':status': 200 }, { endStream: true });
      rig.clock.jump(60_000);
    });
    expect(await (await rig.driver(server)).send(1)).toEqual(['']);
  });
});
