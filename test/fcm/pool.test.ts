import { execFile } from 'node:child_process';
import http2 from 'node:http2';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { describe, expect } from 'vitest';
import { Http2Transport } from '../../src/fcm/http2-transport.js';
import { probe, type Verdict } from '../../src/fcm/index.js';
import { inNewThread, type PoolThread, type StartThread } from '../../src/fcm/threads.js';
import { systemClock } from '../../src/runtime/clock.js';
import { bodyFor, refusals, test, until } from './rig.js';

describe.concurrent.for([0, 2])('with %i threads', (threads) => {
  test('waits for late SETTINGS and stays under the stream limit', async ({ rig }) => {
    const fcm = await rig.emulator({ tls: true, settingsDelayMs: 200, maxStreams: 40, latencyMs: 100 });
    const driver = await rig.driver(fcm, { threads });
    const verdicts = await driver.send(500);
    expect(verdicts.filter((name) => /^projects\/demo-project\/messages\/./.test(String(name)))).toHaveLength(500);
    expect(fcm.ledger.summary()).toMatchObject({ requests: 500, deliveredTargets: 500 });
    expect(fcm.connections.peakStreams).toBeLessThanOrEqual(40);
    expect(driver.unread).toBe(0);
  });

  test('loses and repeats nothing through clean GOAWAYs', async ({ rig }) => {
    const fcm = await rig.emulator({ goawayEvery: 250, latencyMs: [0, 20] });
    const driver = await rig.driver(fcm, { threads });
    expect(refusals(await driver.send(2000))).toEqual([]);
    expect(fcm.ledger.summary()).toMatchObject({ deliveredTargets: 2000, duplicates: 0 });
    expect(fcm.connections.goaways).toBeGreaterThan(2);
  });

  test('calls the requests on a cut socket unclear, and carries on', async ({ rig }) => {
    const fcm = await rig.emulator({ faults: [{ answer: 'hang', count: 50 }] });
    const driver = await rig.driver(fcm, { threads });
    const cut = driver.send(50);
    await until(() => fcm.ledger.requests === 50);
    fcm.cutConnections();
    expect(await cut).toMatchObject(Array(50).fill({ kind: 'unclear', reason: 'CONNECTION_LOST' }));
    expect(refusals(await driver.send(50))).toEqual([]);
  });

  test('never keeps the process alive, except during a probe', async ({ rig }) => {
    const fcm = await rig.emulator({ tls: true });
    const options = { endpoint: fcm.url, ca: fcm.ca, credentials: fcm.serviceAccount(), threads, timeoutMs: 15_000 };
    const script = `
      import { connectFcm, probe } from '${new URL('../../dist/fcm/index.js', import.meta.url)}';
      const { open } = await connectFcm({ ...JSON.parse(process.argv[1]), proxy: '' });
      console.log(await probe(open));
      const hold = setInterval(() => {}, 1000);
      open({ ready: () => clearInterval(hold), answers() {}, trouble() {} }).want(1);`;
    const args = ['--input-type=module', '-e', script, JSON.stringify(options)];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 150_000 });
    expect(stdout).toContain('projects/demo-project/messages/');
  });
});

/** Connections are opened only while there is work, so one request is kept wanted for as long as that takes. */
async function warmUp(driver) {
  await driver.send(1);
  await until(() => {
    driver.transport.want(1);
    return driver.transport.free() >= 500;
  });
  driver.transport.want(0);
}

describe.concurrent('connections', () => {
  test('are not opened before the first want', async ({ rig }) => {
    const fcm = await rig.emulator();
    const driver = await rig.driver(fcm, { credentials: fcm.serviceAccount() });
    driver.transport.want(0);
    await sleep(150);
    expect([fcm.connections.opened, fcm.oauth.requests, driver.transport.free()]).toEqual([0, 0, 0]);
  });

  test('are kept warm for a burst of 500 in one round trip', async ({ rig }) => {
    const fcm = await rig.emulator();
    const driver = await rig.driver(fcm);
    await warmUp(driver);
    await driver.send(500);
    expect(driver.peakInFlight).toBe(500);
    expect(fcm.ledger.deliveries).toBe(501);
  });

  test('follow a stream limit that drops', async ({ rig }) => {
    const fcm = await rig.emulator({ latencyMs: 30 });
    const driver = await rig.driver(fcm);
    await driver.send(100);
    fcm.update({ maxStreams: 25 });
    await sleep(100);
    expect(refusals(await driver.send(600))).toEqual([]);
    expect(fcm.ledger.summary()).toMatchObject({ deliveredTargets: 700, duplicates: 0 });
    await until(() => fcm.connections.open >= 20);
  });

  test('tell processed streams from the rest after a GOAWAY with an error code', async ({ rig }) => {
    let isFirst = true;
    const server = await rig.raw((stream) => {
      if (!isFirst) stream.respond({ ':status': 200 }, { endStream: true });
      else if (stream.id === 19) {
        isFirst = false;
        setImmediate(() => stream.session?.goaway(http2.constants.NGHTTP2_REFUSED_STREAM, 7));
      }
    });
    const driver = await rig.driver(server);
    expect(await driver.send(10)).toMatchObject([...Array(4).fill({ kind: 'unclear' }), ...Array(6).fill('')]);
  });

  test('time out a request from its write, and trust a status that has no body', async ({ rig }) => {
    const fcm = await rig.emulator({
      faults: [
        { answer: 'hang', targets: ['token-0'] },
        { answer: 'headers-only', targets: ['token-1'] },
      ],
    });
    const driver = await rig.driver(fcm, { timeoutMs: 15_000 });
    const sent = driver.send(3);
    await until(() => fcm.ledger.requests === 3 && driver.answered === 1);
    await rig.clock.skip(15_000);
    expect(await sent).toMatchObject([{ kind: 'unclear', reason: 'TIMEOUT' }, '', expect.any(String)]);
    await until(() => fcm.connections.open < fcm.connections.opened);
    expect(refusals(await driver.send(3))).toEqual([]);
  });

  // Alone, since real time counts towards the timeout too.
  test.sequential('do not count the wait for a connection against the timeout', async ({ rig }) => {
    const streams = [];
    const server = await rig.raw((stream) => streams.push(stream));
    const sent = (await rig.driver(server, { timeoutMs: 10_000 })).send(1);
    rig.clock.jump(4000);
    await until(() => streams.length === 1);
    await rig.clock.skip(7000);
    streams[0].respond({ ':status': 200 }, { endStream: true });
    expect(await sent).toEqual(['']);
  });

  test('are replaced when they ignore a ping, while their requests keep their full time', async ({ rig }) => {
    const fcm = await rig.emulator({ ignorePings: true, faults: [{ answer: 'hang', count: 1 }] });
    const driver = await rig.driver(fcm, { timeoutMs: 600_000 });
    const hanging = driver.send(1);
    await until(() => fcm.ledger.requests === 1);
    await rig.clock.skip(7000);
    await until(() => fcm.connections.opened > 1);
    expect(driver.answered).toBe(0);
    await rig.clock.skip(600_000);
    expect(await hanging).toMatchObject([{ kind: 'unclear', reason: 'TIMEOUT' }]);
    await until(() => fcm.connections.open < fcm.connections.opened);
  });

  test('are not pinged or reopened while idle, and return on demand', async ({ rig }) => {
    const fcm = await rig.emulator();
    const driver = await rig.driver(fcm);
    await warmUp(driver);
    await rig.clock.skip(1200);
    fcm.update({ idleTimeoutMs: 300 });
    await until(() => fcm.connections.goaways === fcm.connections.opened && driver.transport.free() === 0);
    const { opened } = fcm.connections;
    await rig.clock.skip(30_000);
    expect(fcm.connections).toMatchObject({ opened, pings: 0 });
    expect(refusals(await driver.send(1))).toEqual([]);
    expect(driver.troubles).toEqual([]);
  });

  test('do not spin on a server that refuses every stream', async ({ rig }) => {
    let streams = 0;
    const server = await rig.raw((stream) => {
      streams++;
      setImmediate(() => stream.close(http2.constants.NGHTTP2_REFUSED_STREAM));
    });
    const driver = await rig.driver(server);
    void driver.send(1);
    await until(() => driver.unread >= 2);
    await sleep(1000);
    expect(streams).toBeLessThan(25);
  });

  test('do not spin on a server that hangs up on every connection', async ({ rig }) => {
    let sessions = 0;
    const server = net.createServer((socket) => {
      sessions++;
      const emptySettingsFrame = Buffer.from([0, 0, 0, 4, 0, 0, 0, 0, 0]);
      socket.resume().end(emptySettingsFrame);
    });
    const { open } = await rig.connect(await rig.listen(server));
    const trouble = await new Promise((resolve) => {
      const transport = open({ trouble: resolve, answers() {}, ready() {} });
      rig.closers.push(() => transport.close());
      transport.want(1);
    });
    expect(trouble).toMatchObject({ kind: 'unreachable' });
    expect(sessions).toBeLessThan(10);
  });

  test('carry large bodies without running out of session memory', async ({ rig }) => {
    const fcm = await rig.emulator({ ledger: 'counts' });
    const driver = await rig.driver(fcm);
    expect(refusals(await driver.send(4000, { text: 'x'.repeat(4000) }))).toEqual([]);
    expect(fcm.ledger.summary()).toMatchObject({ requests: 4000, deliveries: 4000 });
  });

  test('read a reset with no status as unclear, and an endless error body by its status', async ({ rig }) => {
    const server = await rig.raw((stream) => {
      if (stream.id === 1) return void setImmediate(() => stream.close());
      stream.respond({ ':status': 502, 'retry-after': '30' });
      stream.end('<html>'.repeat(200_000));
    });
    const [reset, html] = refusals(await (await rig.driver(server)).send(2));
    expect(reset).toMatchObject({ kind: 'unclear', reason: 'CONNECTION_LOST' });
    expect(html).toMatchObject({ kind: 'unclear', status: 502, retryAfterMs: 30_000 });
    expect(html?.body).toHaveLength(4096);
  });

  test('read an answer of over 64 KB to its end, without waiting for the timeout', async ({ rig }) => {
    const server = await rig.raw((stream) => {
      stream.respond({ ':status': 403 });
      stream.end('<html>'.repeat(50_000));
    });
    const driver = await rig.driver(server, { threads: 1, timeoutMs: 600_000 });
    expect(refusals(await driver.send(3))).toMatchObject(Array(3).fill({ kind: 'project', status: 403 }));
  });

  test('do not judge a refusal whose body was cut off', async ({ rig }) => {
    const server = await rig.raw((stream) => {
      stream.respond({ ':status': 403 });
      setTimeout(() => stream.session.destroy(), 50);
    });
    expect(refusals(await (await rig.driver(server)).send(1))).toMatchObject([{ kind: 'unclear' }]);
  });

  test('write nothing once the lease has ended', async ({ rig }) => {
    const fcm = await rig.emulator();
    const verdicts: Verdict[] = [];
    const { open } = await rig.connect(fcm, { threads: 1 });
    const transport = open({ answers: (answers) => verdicts.push(...answers.verdicts), ready() {}, trouble() {} });
    rig.closers.push(() => transport.close());
    transport.want(1);
    await until(() => transport.free() > 0);
    transport.send({ firstId: 0, bodies: [bodyFor('late')], notAfter: systemClock.monotonic() });
    await until(() => verdicts.length > 0);
    expect(verdicts).toMatchObject([{ kind: 'unsent' }]);
    expect(fcm.ledger.requests).toBe(0);
  });
});

describe.concurrent('when FCM cannot be reached', () => {
  test('a server without SETTINGS is trouble until it recovers', async ({ rig }) => {
    const fcm = await rig.emulator({ settingsDelayMs: 'never' });
    const driver = await rig.driver(fcm);
    const sent = driver.send(1);
    while (driver.troubles.length === 0) await rig.clock.skip(250);
    fcm.update({ settingsDelayMs: 0 });
    expect(refusals(await sent)).toEqual([]);
    expect(driver.troubles).toMatchObject([{ kind: 'unreachable', reason: 'CONNECT_TIMEOUT' }, undefined]);
  });

  test('a probe names a closed port', async ({ rig }) => {
    const server = net.createServer();
    const { open } = await rig.connect(await rig.listen(server));
    server.close();
    expect(await probe(open)).toMatchObject({ kind: 'unreachable', reason: 'ECONNREFUSED' });
  });

  test('a probe names an untrusted certificate', async ({ rig }) => {
    const { open } = await rig.connect({ url: (await rig.emulator({ tls: true })).url });
    expect(await probe(open)).toMatchObject({ kind: 'unreachable', detail: expect.stringContaining('certificate') });
  });

  test('a probe ends by its deadline, and delivers nothing', async ({ rig }) => {
    const fcm = await rig.emulator();
    const { open } = await rig.connect(fcm);
    expect(await probe(open)).toBeTypeOf('string');
    expect(fcm.ledger.summary()).toMatchObject({ requests: 1, deliveries: 0 });
    fcm.update({ faults: [{ answer: 'hang' }] });
    expect(await probe(open, undefined, 200)).toMatchObject({ kind: 'unreachable', reason: 'TIMEOUT' });
  });
});

test('tunnels messages and token requests through a proxy, and never shows its password', async ({ rig }) => {
  const fcm = await rig.emulator({ tls: true, requireBearer: true });
  const { url, targets } = await rig.proxy('me:p@ss');
  const proxy = url.replace('//', '//me:p%40ss@');
  const { open, using } = await rig.connect(fcm, { proxy, credentials: fcm.serviceAccount(), threads: 1 });
  expect(refusals(await rig.drive(open).send(1))).toEqual([]);
  expect(targets.slice(0, 2)).toEqual(Array(2).fill(`127.0.0.1:${fcm.port}`));
  expect(using.proxy).toBe(url);

  const refused = await probe((await rig.connect(fcm, { proxy: url.replace('//', '//me:wrong@') })).open);
  expect(refused).toMatchObject({ kind: 'unreachable', detail: expect.stringContaining('407') });
  expect(JSON.stringify(refused)).not.toContain('wrong');
});

test('replaces a thread that dies, and calls its requests unclear', async ({ rig }) => {
  const fcm = await rig.emulator({ faults: [{ answer: 'hang', count: 20 }] });
  const threads: PoolThread[] = [];
  const startThread: StartThread = (...args) => {
    const thread = inNewThread(...args);
    threads.push(thread);
    return thread;
  };
  const upstream = {
    url: `${fcm.url}/v1/projects/p/messages:send`,
    proxy: undefined,
    ca: undefined,
    timeoutMs: 15_000,
  };
  const driver = rig.drive(
    (to) => new Http2Transport({ upstream, fetchToken: undefined, startThread, maxThreads: 4, clock: systemClock }, to),
  );
  const doomed = driver.send(20);
  await until(() => fcm.ledger.requests === 20);
  expect(threads).toHaveLength(1);
  threads[0]?.run({ type: 'send', firstId: 0, bodies: null as never, notAfter: 0 });
  expect(await doomed).toMatchObject(Array(20).fill({ kind: 'unclear', reason: 'THREAD_DIED' }));
  expect(refusals(await driver.send(20))).toEqual([]);
});
