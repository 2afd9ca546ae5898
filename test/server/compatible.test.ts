import { once } from 'node:events';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getMessaging } from 'firebase-admin/messaging';
import { beforeEach, describe, test } from 'vitest';
import { makeCertificate, makeTokens } from '../../src/emulator/index.js';
import { limits } from '../../src/server/limits.js';
import { pauseAll } from '../library/rig.js';
import { hello, lost, until } from '../support/harness.js';
import { destroySession } from '../support/http2.js';
import { adminKey, callerOf, sendKey, sendPath, serverFor } from './support.js';

/** firebase-admin, pointed at the server in the way that docs/server.md shows. */
function messagingFor({ onTestFinished }, { url }, { key = sendKey, projectId = 'demo-project' } = {}) {
  const httpAgent = new https.Agent({ keepAlive: true });
  httpAgent.createConnection = () => net.connect(Number(new URL(url).port), '127.0.0.1');
  const credential = { getAccessToken: async () => ({ access_token: key, expires_in: 3600 }) };
  const app = initializeApp({ projectId, credential, httpAgent }, crypto.randomUUID());
  onTestFinished(() => deleteApp(app).then(() => httpAgent.destroy()));
  const messaging = getMessaging(app);
  messaging.enableLegacyHttpTransport();
  return messaging;
}

async function overHttp2(session, path, body, headers = {}) {
  const stream = session.request({
    ':method': body ? 'POST' : 'GET',
    ':path': path,
    authorization: `Bearer ${adminKey}`,
    'content-type': 'application/json',
    ...headers,
  });
  if (body) stream.end(JSON.stringify(body));
  const [head] = await once(stream, 'response');
  return { status: head[':status'], json: JSON.parse(await text(stream)) };
}

describe.concurrent('the FCM-compatible endpoint', () => {
  test('takes a gzip body, up to the size of a plain one', async (context) => {
    const { call, emulator } = await serverFor(context);
    const post = async (body, encoding = 'gzip') => {
      const { status, json } = await call('POST', sendPath, body, { 'content-encoding': encoding });
      return `${status} ${json.error?.status ?? ''}`.trim();
    };
    const plain = JSON.stringify({ message: { token: 'a' } });
    context.expect(await post(gzipSync(plain))).toBe('200');
    context.expect(await post(gzipSync(plain + ' '.repeat(300_000)))).toBe('413 FAILED_PRECONDITION');
    context.expect(await post(gzipSync(plain).subarray(0, 20))).toBe('400 FAILED_PRECONDITION');
    context.expect(await post(plain, 'br')).toBe('400 FAILED_PRECONDITION');
    context.expect(emulator.ledger.requests).toBe(1);
  });

  test("takes a project's number, and never guesses among several projects", async (context) => {
    const post = ({ call }, number) =>
      call('POST', `/v1/projects/${number}/messages:send`, { message: { token: 'a' } });
    context.expect((await post(await serverFor(context), 123456789012)).status).toBe(200);
    const projects = [{ projectId: 'other' }, { projectId: 'demo-project', projectNumber: 123456789012 }];
    const several = await serverFor(context, { projects });
    context.expect((await post(several, 123456789012)).json.name).toMatch(/^projects\/demo-project\//);
    context
      .expect((await post(several, 42)).json.error.message)
      .toMatch(/no project with the number 42.*projectNumber/);
    context.expect(several.emulator.ledger.requests).toBe(1);
  });

  // Alone, because an answer that took over 10 s would be "queued".
  test.sequential('firebase-admin sees the right successes and dead tokens', async (context) => {
    const { expect } = context;
    const { server, emulator } = await serverFor(context, { fcm: { dead: 0.2 } });
    const messaging = messagingFor(context, server);
    const tokens = makeTokens(100);
    const expected = tokens.map((token) =>
      emulator.isLive(token) ? 'ok' : 'messaging/registration-token-not-registered',
    );
    const dead = tokens.filter((token) => !emulator.isLive(token));
    expect(dead.length).toBeGreaterThan(5);

    for (const round of [1, 2]) {
      const { responses } = await messaging.sendEachForMulticast({ ...hello, tokens });
      expect(responses.map(({ error }) => error?.code ?? 'ok')).toEqual(expected);
      expect(emulator.ledger.deliveries).toBe(round * (100 - dead.length));
    }
    // The second time they were known to be dead, and FCM was not asked.
    expect(emulator.ledger.count(404)).toBe(dead.length);
    expect(await messaging.send({ ...hello, topic: 'news' })).toMatch(/^projects\/demo-project\/messages\/\d/);
    await expect(messaging.send({ ...hello, token: 'other-project-1' })).rejects.toMatchObject({
      code: 'messaging/mismatched-credential',
    });
    await messaging.send({ ...hello, token: 'dry' }, true);
    expect(emulator.ledger.deliveriesTo('dry')).toBe(0);
  });

  test("none of its own refusals reads to firebase-admin as the token's fault", async (context) => {
    const { server, call, send } = await serverFor(context, { settings: { maxBacklog: 1 } });
    const codeOf = (options, data = {}) =>
      messagingFor(context, server, options)
        .send({ token: 'abc', data })
        .catch((error) => error.code);
    const codes = [
      await codeOf({ key: 'wrong' }),
      await codeOf({ projectId: 'not-served' }),
      await codeOf({}, { big: 'x'.repeat(270_000) }),
    ];
    await call('PATCH', '/api/settings', { paused: true });
    await until(async () => (await call('POST', '/api/messages', { message: { token: 'a' } })).status === 429);
    codes.push(await codeOf({}));
    context
      .expect(codes.map((code) => code.replace('messaging/', '')))
      .toEqual(['third-party-auth-error', 'unknown-error', 'unknown-error', 'message-rate-exceeded']);

    for (const path of ['/v1/v1', '/api/v1', '', '/v2'].map((base) => `${base}/projects/demo-project/messages:send`))
      context.expect((await call('POST', path, {})).json.error.status).toBe('FAILED_PRECONDITION');
    context.expect((await call('POST', '/fcm/send', {})).status).toBe(400);
    context.expect(await call('GET', '/nothing')).toMatchObject({ status: 404, json: undefined });
    context.expect((await send('a', { 'pushpace-priority': 'soon' })).json.error).toMatchObject({
      status: 'FAILED_PRECONDITION',
      message: context.expect.stringContaining('pushpace-priority'),
    });
  });

  test.for([false, true])('speaks both protocols on one port (TLS: %s)', async (secure, context) => {
    const tls = secure ? await makeCertificate() : undefined;
    const { server, emulator } = await serverFor(context, { tls });
    const session = http2.connect(server.url, { ca: tls?.cert });
    context.onTestFinished(() => destroySession(session));
    const tokens = makeTokens(200);
    const replies = await Promise.all(tokens.map((token) => overHttp2(session, sendPath, { message: { token } })));
    context.expect(replies.every(({ status }) => status === 200)).toBe(true);
    context.expect(lost(emulator, tokens)).toEqual([]);
    context.expect((await overHttp2(session, '/api/messages/batch', { messages: [{ token: 'a' }] })).status).toBe(202);
    context.expect((await overHttp2(session, '/api/uploads', ['a', 'b'])).json.bytes).toBe(9);
    context.expect((await overHttp2(session, '/api/projects')).json).toHaveLength(1);
    context.expect((await overHttp2(session, sendPath, {}, { authorization: 'Bearer no' })).status).toBe(401);
    for (const path of [sendPath, '/api/messages'])
      context.expect((await overHttp2(session, path, { big: 'x'.repeat(300_000) })).status).toBe(413);
    if (!tls) return;
    const [response] = await once(https.get(`${server.url}/healthz`, { ca: tls.cert }), 'response');
    context.expect([response.resume().httpVersion, response.statusCode]).toEqual(['1.1', 200]);
  });

  test("relays FCM's last answer, but never as a status that makes an SDK send again", async (context) => {
    const faults = [
      { answer: 'unavailable', targets: ['a'] },
      { answer: 'internal', targets: ['b'] },
    ];
    const { send, emulator } = await serverFor(context, { fcm: { faults } });
    const atMostOnce = { 'pushpace-at-most-once': 'true' };
    const replies = [await send('a', atMostOnce), await send('b', {}, { android: { ttl: '0s' } })];
    context.expect(replies.map(({ status, json }) => [status, json.error.code])).toEqual([
      [502, 503],
      [502, 500],
    ]);
    const direct = await fetch(emulator.url + sendPath, {
      method: 'POST',
      body: '{"message":{"token":"malformed-1"}}',
    });
    context.expect(await send('malformed-1')).toMatchObject({ status: 400, text: await direct.text() });

    emulator.update({ faults: [{ answer: 'not-found' }] });
    const bare = await send('alive');
    context.expect([bare.status, bare.json.error.status]).toEqual([502, 'UNKNOWN']);
  });

  test('on a halt it answers what it holds as queued, and refuses the rest before storing', async (context) => {
    const faults = [{ answer: 'api-disabled' }];
    const { send, call } = await serverFor(context, { fcm: { faults } });
    const held = await send('first', { 'idempotency-key': 'k' });
    context.expect([held.status, held.headers.get('pushpace-outcome')]).toEqual([200, 'queued']);
    const [refused, repeat] = await Promise.all([send('second'), send('first', { 'idempotency-key': 'k' })]);
    context.expect([refused.status, refused.headers.get('retry-after')]).toEqual([503, '30']);
    context.expect([repeat.status, repeat.text]).toEqual([200, held.text]);
    context.expect(refused.json.error.message).toContain('disabled');
    context.expect((await call('GET', '/api/overview')).json.singles).toMatchObject({ total: 1, pending: 1 });
    for (const path of ['/healthz', '/readyz']) context.expect((await call('GET', path)).status).toBe(200);
  });

  test('takes the lane, expiry and idempotency key from headers', async (context) => {
    const { expect } = context;
    const { send, call, emulator } = await serverFor(context, { fcm: { ledger: 'full' } });
    const headers = { 'idempotency-key': 'otp-1', 'pushpace-expires': '90s' };
    const replies = [...(await Promise.all([send('a', headers), send('a', headers)])), await send('a', headers)];
    expect(new Set(replies.map(({ status, text }) => `${status} ${text}`)).size).toBe(1);
    expect(emulator.ledger.deliveriesTo('a')).toBe(1);
    expect(Number.parseFloat(emulator.ledger.log[0].message.android.ttl)).toBeLessThanOrEqual(90);
    expect((await send('b', headers)).status).toBe(409);

    emulator.update({ faults: [{ answer: 'unavailable' }] });
    void send('c', { 'pushpace-priority': 'urgent' }).catch(() => {});
    await until(async () => (await call('GET', '/api/overview')).json.backlog.urgent === 1);
  });

  test('reads a user id and a category as UTF-8, so that an opt-out holds on every route', async (context) => {
    const { expect } = context;
    const { call, send, emulator } = await serverFor(context);
    await call('POST', '/api/suppressions', { who: ['José', '用户1'], category: 'promoções' });
    // fetch sends each character of a header as one byte.
    const inUtf8 = (text) => Buffer.from(text).toString('latin1');
    const labels = (userId) => ({ 'pushpace-user-id': userId, 'pushpace-category': inUtf8('promoções') });
    for (const userId of ['José', '用户1']) expect((await send('a', labels(inUtf8(userId)))).status).toBe(409);
    expect((await send('a', labels('José'))).json.error.message).toMatch(/pushpace-user-id.*UTF-8/);

    expect((await send('a', { 'pushpace-userid': inUtf8('用户1') })).json.error.message).toMatch(
      /pushpace-userid.*pushpace-user-id/,
    );

    const rest = await call('POST', '/api/messages', { message: { token: 'a' } }, labels(inUtf8('José')));
    expect(rest.json.error.message).toMatch(/`userId` in the body/);
    expect(emulator.ledger.requests).toBe(0);
  });

  test('a send-only key reads only the messages whose ids it was given', async (context) => {
    const { server, send, call } = await serverFor(context);
    const id = (await send('a')).headers.get('pushpace-id');
    const [block, slot] = id.split('-');
    const asSender = callerOf(server.url, sendKey);
    const statusOf = async (caller, guess) => (await caller('GET', `/api/messages/${guess}`)).status;
    const unsigned = `${block}-${slot}`;
    context.expect(await statusOf(asSender, id)).toBe(200);
    context.expect(await statusOf(asSender, unsigned)).toBe(404);
    context.expect(await statusOf(asSender, `${unsigned}-${'0'.repeat(20)}`)).toBe(404);
    context.expect(await statusOf(call, unsigned)).toBe(404);
  });

  test('refuses a bad message as FCM would, without quoting it', async (context) => {
    const { call, emulator } = await serverFor(context);
    for (const body of ['{"message":{"token":secret-token}}', '', '[]', '{"message":{}}', Buffer.from([0xff])]) {
      const { status, json, text } = await call('POST', sendPath, body);
      context.expect([status, json.error.status, text.includes('secret')]).toEqual([400, 'INVALID_ARGUMENT', false]);
    }
    context.expect(emulator.ledger.requests).toBe(0);
  });
});

// Every server in the process reads the same limits, so these run alone.
describe('with its waits of 10 s cut short', () => {
  beforeEach(({ expect }) => {
    const { holdMs, headersMs } = limits;
    expect([holdMs, headersMs]).toEqual([10_000, 10_000]);
    Object.assign(limits, { holdMs: 1000, headersMs: 1000 });
    return () => Object.assign(limits, { holdMs, headersMs });
  });

  test('answers "queued" when the outcome is late, and the message still goes', async (context) => {
    const { send, call, emulator, server } = await serverFor(context);
    await pauseAll(server.services[0]);
    const { status, headers, json } = await send('abc');
    context.expect([status, headers.get('pushpace-outcome')]).toEqual([200, 'queued']);
    await call('PATCH', '/api/settings', { paused: false });
    const id = json.name.replace('projects/demo-project/messages/', '');
    await until(async () => (await call('GET', `/api/messages/${id}`)).json.outcome === 'accepted');
    context.expect(emulator.ledger.deliveriesTo('abc')).toBe(1);
  });

  test('lets go of clients that are silent or slow', async (context) => {
    const { server } = await serverFor(context);
    const heard = (sent) => {
      const socket = net.connect(Number(new URL(server.url).port), '127.0.0.1');
      socket.write(sent);
      return text(socket);
    };
    const head = `POST ${sendPath} HTTP/1.1\r\nHost: localhost\r\n`;
    const slowBody = `${head}Authorization: Bearer ${sendKey}\r\nContent-Length: 99\r\n\r\n{`;
    const answers = await Promise.all(['', head, slowBody].map(heard));
    context.expect(answers.map((answer) => answer.slice(9, 12))).toEqual(['', '408', '408']);
  });
});
