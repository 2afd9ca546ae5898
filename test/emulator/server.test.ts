import { once } from 'node:events';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { makeTokens, startEmulator } from '../../src/emulator/index.js';
import { connected, dial, post, SEND_PATH, send, started } from './client.js';

const REFUSED_STREAM = 7;

describe.each([false, true])('with tls: %s', (tls) => {
  test('answers after the latency and records the request', async () => {
    const emulator = await started({ tls, latencyMs: 40, ledger: 'full' });
    const { session } = await connected(emulator);
    const before = performance.now();
    expect((await send(session, 'a', { 'x-note': 'hi' })).status).toBe(200);
    expect(performance.now() - before).toBeGreaterThanOrEqual(39);
    expect(emulator.ledger.log).toMatchObject([{ project: 'demo', target: 'a', headers: { 'x-note': 'hi' } }]);
  });

  test('streams above a GOAWAY are refused and unprocessed', async () => {
    const emulator = await started({ tls, goawayEvery: 20, latencyMs: 20 });
    const { session, goaways, closed } = await connected(emulator);
    const results = await Promise.all(makeTokens(50).map((token) => send(session, token)));
    await closed;
    expect(goaways[0]).toMatchObject({ code: 0, lastStreamId: 39 });
    expect(results.slice(0, 20).map(({ status }) => status)).toEqual(Array(20).fill(200));
    expect(results.slice(20).map(({ resetCode }) => resetCode)).toEqual(Array(30).fill(REFUSED_STREAM));
    expect(emulator.ledger.requests).toBe(20);
  });

  test('a cut leaves delivered messages unanswered', async () => {
    const emulator = await started({ tls, latencyMs: 60_000 });
    const { session } = await connected(emulator);
    const results = Promise.all(makeTokens(10).map((token) => send(session, token)));
    await expect.poll(() => emulator.ledger.deliveries).toBe(10);
    emulator.cutConnections();
    expect((await results).map(({ status }) => status)).toEqual(Array(10).fill(0));
    await expect.poll(() => emulator.connections).toMatchObject({ cuts: 1, open: 0, peakStreams: 10 });
  });

  test('going over the stream limit before late SETTINGS ends the connection', async () => {
    const emulator = await started({ tls, maxStreams: 5, settingsDelayMs: 300, latencyMs: 60_000 });
    const { session, goaways } = dial(emulator);
    await Promise.all(makeTokens(6).map((token) => send(session, token)));
    expect(goaways[0]).toMatchObject({ code: 1, reason: 'exceeded_max_concurrent_streams' });
  });

  test('PINGs can be ignored while requests work', async () => {
    const { session } = await connected(await started({ tls, ignorePings: true }));
    let acknowledged = false;
    session.ping((error) => {
      acknowledged = !error;
    });
    expect((await send(session, 'a')).status).toBe(200);
    expect(acknowledged).toBe(false);
  });
});

describe('connections', () => {
  test('the stream limit changes live', async () => {
    const emulator = await started();
    const { session } = await connected(emulator);
    expect(session.remoteSettings.maxConcurrentStreams).toBe(100);
    emulator.update({ maxStreams: 3 });
    await expect.poll(() => session.remoteSettings.maxConcurrentStreams).toBe(3);
  });

  test('SETTINGS can be withheld', async () => {
    const emulator = await started({ settingsDelayMs: 'never' });
    const { session } = dial(emulator);
    await expect.poll(() => emulator.connections.open).toBe(1);
    expect(await Promise.race([once(session, 'remoteSettings'), sleep(100, 'silent')])).toBe('silent');
    session.destroy();
    await expect.poll(() => emulator.connections.open).toBe(0);
  });

  test('an idle connection is closed', async () => {
    const { goaways, closed } = dial(await started({ idleTimeoutMs: 50 }));
    await closed;
    expect(goaways[0]).toMatchObject({ code: 0, reason: 'session_timed_out' });
  });

  test('a third ping with no request between is too many', async () => {
    const emulator = await started();
    const { session, goaways, closed } = await connected(emulator);
    const ping = () => new Promise((resolve) => session.ping(resolve));
    await Promise.all([ping(), ping()]);
    await send(session, 'a');
    await Promise.all([ping(), ping()]);
    expect(emulator.connections.tooManyPings).toBe(0);
    await Promise.all([ping(), closed]);
    expect(goaways[0]).toMatchObject({ code: 11, reason: 'too_many_pings' });
  });

  test('non-answers', async () => {
    const answers = ['hang', 'headers-only', 'refuse-stream', 'reset-stream', 'cut'] as const;
    const emulator = await started({ faults: answers.map((answer) => ({ answer, targets: [answer] })) });
    const { session } = await connected(emulator);
    const stuck = Promise.all([send(session, 'hang'), send(session, 'headers-only')]);
    expect((await send(session, 'refuse-stream')).resetCode).toBe(REFUSED_STREAM);
    expect((await send(session, 'reset-stream')).resetCode).toBe(2);
    expect((await send(session, 'cut')).status).toBe(0);
    expect(await stuck).toMatchObject([{ status: 0 }, { status: 200, body: '' }]);
  });

  test('a taken port is named', async () => {
    const { port } = await started();
    await expect(startEmulator({ port })).rejects.toThrow(`port ${port}`);
  });
});

describe('HTTP/1.1', () => {
  test('works over TLS', async () => {
    const { url, ca } = await started({ tls: true });
    const request = https.request(url + SEND_PATH, { ca, method: 'POST' }).end('{"message":{"topic":"a"}}');
    const [response] = await once(request, 'response');
    expect(response.resume().statusCode).toBe(200);
  });

  test('sends, controls and inspects', async () => {
    const { url } = await started({ ledger: 'full' });
    const get = async (path: string) => (await fetch(`${url}/emulator/${path}`)).json();
    await post(`${url}/emulator/settings`, { dead: ['a:b'] });
    const sent = await post(url + SEND_PATH, { message: { token: 'a:b' } }, { authorization: 'Bearer secret' });
    expect(sent.status).toBe(404);
    expect(await get('target?target=a:b')).toMatchObject({ fate: 'dead', attempts: [{ status: 404 }] });
    expect(JSON.stringify(await get('requests'))).not.toContain('secret');
    expect((await post(`${url}/emulator/settings`, { quota: 1 })).json.error).toContain('"quota"');
    expect((await post(`${url}/emulator/reset`, {}, { origin: 'http://localhost' })).status).toBe(403);
    expect(await get('ledger')).toMatchObject({ requests: 1 });
    await post(`${url}/emulator/reset`);
    expect(await get('ledger')).toMatchObject({ requests: 0, targets: 0 });
    expect((await post(url + SEND_PATH, 'x'.repeat(2 ** 21))).json.error.message).toContain('exceeds');
  });
});

test('access tokens are issued, required, revoked and refused', async () => {
  const emulator = await started({ requireBearer: true, tokenLifetimeSeconds: 500 });
  const key = emulator.serviceAccount();
  const exchange = async (skewSeconds = 0) => {
    const iat = Date.now() / 1000 + skewSeconds;
    const scope = 'https://www.googleapis.com/auth/firebase.messaging';
    const claims = Buffer.from(JSON.stringify({ iss: key.client_email, scope, iat, exp: iat + 3600 }));
    const body = new URLSearchParams({
      grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
      assertion: `e30.${claims.toString('base64url')}.signature`,
    });
    return (await fetch(key.token_uri, { method: 'POST', body })).json();
  };
  const { access_token: bearer, expires_in } = await exchange();
  expect(expires_in).toBe(500);
  const { session } = await connected(emulator);
  const headers = { authorization: `Bearer ${bearer}` };
  expect([(await send(session, 'a')).status, (await send(session, 'a', headers)).status]).toEqual([401, 200]);
  const later = emulator.model.handle({ project: 'demo', bearer, body: {} }, Date.now() + 501_000);
  expect(later.body).toContain('ACCESS_TOKEN_EXPIRED');
  emulator.revokeAccessToken(bearer);
  expect((await send(session, 'a', headers)).body).toContain('ACCESS_TOKEN_EXPIRED');
  expect((await exchange(900)).error).toBe('invalid_grant');
  emulator.update({ tokenFailure: 'invalid_grant' });
  expect((await exchange()).error).toBe('invalid_grant');
  expect(emulator.oauth).toEqual({ requests: 3, issued: 1 });
});
