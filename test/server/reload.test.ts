import { createHmac, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { join } from 'node:path';
import tls from 'node:tls';
import { describe, test } from 'vitest';
import { makeCertificate } from '../../src/emulator/credentials.js';
import { makeTokens } from '../../src/emulator/index.js';
import { Front } from '../../src/server/http/front.js';
import { rigFor, send } from '../cli/rig.js';
import { runCli, startCli } from '../support/cli.js';
import { emulatorFor, serviceFor, tempFolder, until } from '../support/harness.js';
import { replaceFile, tokenEndpointFor } from '../support/token-endpoint.js';
import { callerOf, receiverFor, sendPath, serverFor } from './support.js';

describe.concurrent('a service-account key that is replaced', () => {
  async function keyFileFor(context) {
    const emulator = await emulatorFor(context, { requireBearer: true });
    const google = await tokenEndpointFor(context, emulator);
    const credentials = join(tempFolder(context), 'key.json');
    replaceFile(credentials, google.key('old'));
    return { emulator, google, credentials };
  }

  test('is read when Google refuses the old one, and no message fails', async (context) => {
    const { emulator, google, credentials } = await keyFileFor(context);
    const { send, events } = await serviceFor(context, emulator, { credentials });
    await send({ token: 'before' });
    replaceFile(credentials, google.key('new'));
    google.deleteKey('old');
    emulator.revokeAccessToken();
    context.expect(await send({ token: 'after' })).toMatchObject({ outcome: 'accepted', attempts: 1 });
    context.expect(google.signIns).toEqual(['old', 'new']);
    context.expect(events.filter(({ type }) => type === 'halted')).toEqual([]);
  });

  test("is taken by a worker at SIGHUP, unless it is bad, refused or another project's", async (context) => {
    const { emulator, google, credentials } = await keyFileFor(context);
    const args = ['worker', '--endpoint', emulator.url, '--threads', 0, '--port', 0, '--drain-delay', '1h'];
    const worker = startCli(context, args, { env: { PUSHPACE_CREDENTIALS_FILE: credentials } });
    const [, url] = await worker.printed(/are at (\S+)\. .*Worker started/s);
    google.deleteKey('deleted');
    for (const [key, words] of [
      ['{"type":', /Did not reload the key: .*cut off/],
      [google.key('deleted'), /the old one stays in use: invalid_grant/],
      [google.key('other', { project_id: 'other-project' }), /now for the project other-project/],
      [google.key('new'), /Reloaded the key/],
    ]) {
      replaceFile(credentials, key);
      worker.child.kill('SIGHUP');
      await worker.printed(words);
    }
    context.expect(new Set(google.signIns)).toEqual(new Set(['new']));

    worker.child.kill('SIGTERM');
    await until(async () => (await fetch(`${url}/readyz`, { method: 'OPTIONS' })).status === 503);
    context.expect(worker.output.stderr).not.toContain('Stopping');
  });
});

describe.concurrent('a reload', () => {
  test('changes keys and webhooks, keeps a part that is bad, and names what needs a restart', async (context) => {
    const { expect } = context;
    const [kept, added] = [await receiverFor(context), await receiverFor(context)];
    const [old, fresh] = ['the-old-secret-of-the-hook', 'the-new-secret-of-the-hook'];
    const { server, options, send } = await serverFor(context, { webhooks: [{ url: kept.url, secret: old }] });
    const statusWith = async (key) => (await callerOf(server.url, key)('GET', '/api/projects')).status;
    const webhooks = [
      { url: added.url, secret: fresh },
      { url: kept.url, secret: [old, fresh] },
    ];
    expect(await server.reload({ ...options, webhooks, sendKeys: ['a key'], host: '::1' })).toEqual({
      reloaded: expect.arrayContaining(['TLS', 'webhooks', 'key of demo-project']),
      failed: { 'API keys': expect.stringContaining('holds a space') },
      needRestart: ['host'],
    });
    await send('dead-one');
    await until(() => kept.calls.length > 0 && added.calls.length > 0);
    const [{ signature, body }] = kept.calls;
    const [, time] = /^t=(\d+)/.exec(signature);
    const signed = (secret) => createHmac('sha256', secret).update(`${time}.${body}`).digest('hex');
    expect(signature).toBe(`t=${time},v1=${signed(old)},v1=${signed(fresh)}`);

    await server.reload({ ...options, apiKey: 'second-admin-key\nthird-admin-key' });
    const statuses = await Promise.all([options.apiKey, 'second-admin-key', 'third-admin-key'].map(statusWith));
    expect(statuses).toEqual([401, 200, 200]);
  });

  test('changes the certificate for new connections, but not to one that does not match its key', async (context) => {
    const [old, fresh] = await Promise.all([makeCertificate(), makeCertificate()]);
    const { server, options } = await serverFor(context, { tls: old });
    async function served() {
      const socket = tls.connect(Number(new URL(server.url).port), '127.0.0.1', { rejectUnauthorized: false });
      await once(socket, 'secureConnect');
      const { fingerprint } = socket.getPeerCertificate();
      socket.destroy();
      return fingerprint;
    }
    const { failed } = await server.reload({ ...options, tls: { key: old.key, cert: fresh.cert } });
    context.expect(failed.TLS).toContain('cannot be used');
    context.expect(await served()).toBe(new X509Certificate(old.cert).fingerprint);
    await server.reload({ ...options, tls: fresh });
    context.expect(await served()).toBe(new X509Certificate(fresh.cert).fingerprint);
  });
});

describe.concurrent('going away', () => {
  test('a draining server fails /readyz, sends as before, and ends each connection', async (context) => {
    const { server, call } = await serverFor(context);
    await server.drain();
    context.expect((await call('GET', '/readyz')).status).toBe(503);
    for (const path of [sendPath, '/api/messages']) {
      const { status, headers } = await call('POST', path, { message: { token: makeTokens(1)[0] } });
      context.expect([status < 300, headers.get('connection')]).toEqual([true, 'close']);
    }
  });

  test.for(['plain', 'TLS'])(
    'a reply that outlasts the closing of a %s port never ends as if it were whole',
    async (kind, context) => {
      const routed = (_, response) => response.write('the first part');
      const front = new Front({ isDirect: () => false, routed }, kind === 'TLS' ? await makeCertificate() : undefined);
      const port = await front.listen(0, '127.0.0.1');
      const socket = (kind === 'TLS' ? tls : net).connect({ port, host: '127.0.0.1', rejectUnauthorized: false });
      socket.write('GET / HTTP/1.0\r\n\r\n');
      await once(socket, 'data');
      const [ended] = await Promise.all([once(socket, 'end').catch(({ code }) => code), front.close()]);
      context.expect(ended).toBe('ECONNRESET');
    },
  );

  test('a terminal that closes interrupts `send` cleanly, however often it says so', async (context) => {
    const { emulator, start } = await rigFor(context, 100, { latencyMs: 600 });
    const sending = start(`${send} --rate 1`);
    await until(() => emulator.ledger.deliveries > 0);
    sending.child.kill('SIGHUP');
    await sending.printed(/Pausing/);
    const again = setInterval(() => sending.child.kill('SIGHUP'), 50);
    const { code, json } = await sending.done.finally(() => clearInterval(again));
    context.expect([code ?? 3, json.state, json.error]).toEqual([3, 'paused', undefined]);
    context.expect(json.accepted).toBe(emulator.ledger.deliveries);
  });

  test('`serve` exits 3 when PostgreSQL is down, so that it is started again', async (context) => {
    const gone = await emulatorFor(context);
    await gone.close();
    const args = ['serve', '--port', 0, '--endpoint', gone.url, '--store', `postgres://u@127.0.0.1:${gone.port}/db`];
    context.expect((await runCli(context, args)).code).toBe(3);
  });
});
