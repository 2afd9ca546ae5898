import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { answerNames, FcmModel, type ModelOptions, makeTokens } from '../../src/emulator/index.js';

const START = Date.UTC(2030, 0, 1);

function setUp(options: ModelOptions = {}) {
  const model = new FcmModel(options);
  const post = (body: object, atMs = 0) => model.handle({ project: 'demo', body: JSON.stringify(body) }, START + atMs);
  return { model, ledger: model.ledger, post, send: (token: string, atMs = 0) => post({ message: { token } }, atMs) };
}

describe('messages', () => {
  const token = 't';
  test.each([
    [{ token, data: { a: 'x', n: 12 } }, "Invalid value at 'message.data[1].value' (TYPE_STRING), 12"],
    [{ token, x: 1 }, `Unknown name "x" at 'message': Cannot find field.`],
    [{ token, android: { notification: { imageUrl: '' } } }, `"imageUrl" at 'message.android.notification'`],
    [{}, 'Recipient of the message is not set.'],
    [{ token, condition: "'a' in topics" }, "Cannot set 'condition'"],
    [{ token: 'two words' }, 'not a valid FCM registration token'],
    [{ topic: '/topics/a' }, 'Topic name contains invalid characters.'],
    [{ condition: "'a' in topics &&" }, 'Request contains an invalid argument.'],
    [{ condition: Array(6).fill("'a' in topics").join('||') }, 'Request contains an invalid argument.'],
    [{ token, notification: { body: 'ก'.repeat(1400) } }, 'Message is too large.'],
    [{ token, android: { ttl: '2419201s' } }, 'TTL [2419201] must not exceed'],
    [{ token, android: { ttl: 3000 } }, "Invalid value at 'message.android.ttl'"],
    [{ token, webpush: { headers: { TTL: '1.5' } } }, 'TTL must be a non-negative integer.'],
    [{ token, apns: { headers: { 'apns-collapse-id': 'x'.repeat(65) } } }, 'must not exceed [64] bytes'],
    [{ token, data: { from: 'x' } }, 'Invalid data payload key: from'],
    [{ token, android: { fcmOptions: { analyticsLabel: 'x'.repeat(51) } } }, 'Invalid analytics label'],
    [{ token, android: {}, android_v2: { background_sync: {} } }, 'Only one of android and android_v2'],
  ])('refuses bad message %#', (message, text) => {
    const answer = setUp().post({ message });
    expect(answer).toMatchObject({ status: 400, delivered: false });
    expect(JSON.parse(answer.body).error.message).toContain(text);
  });

  test.each([
    { fid: 'cAAAAAAAAAAAAAAAAAAAAA' },
    { condition: "!('a' in topics) && ('T' in topics || 'c' in topics)" },
    { token, android: { collapse_key: 'k', fcmOptions: {}, priority: 'high', ttl: '3.5s' }, notification: null },
    { token, android_v2: { ttl: '1s', remote_notification: { notification: { tag: 't' } } } },
    { topic: 'news', apns: { payload: { aps: { anything: [1] } } } },
  ])('accepts good message %#', (message) => {
    const answer = setUp().post({ message });
    expect(answer).toMatchObject({ status: 200, delivered: true });
    expect(JSON.parse(answer.body).name).toMatch(/^projects\/demo\/messages\/\d/);
  });

  test('answers any JSON without throwing', () => {
    const { post } = setUp();
    const field = fc.constantFrom('data', 'android', 'android_v2', 'apns', 'webpush', 'notification', 'topic');
    const property = fc.property(field, fc.jsonValue(), (name, value) => {
      expect([200, 400]).toContain(post({ message: { token, [name]: value } }).status);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('a dry run delivers nothing, finds dead tokens and misses a bad APNs key', () => {
    const { post, ledger } = setUp();
    const dryRun = (token: string) => post({ validate_only: true, message: { token } });
    expect(dryRun('a').body).toContain('fake_message_id');
    expect([dryRun('dead-a').status, dryRun('bad-apns-key-a').status]).toEqual([404, 200]);
    expect(ledger.deliveries).toBe(0);
  });
});

describe('fates', () => {
  test.each([
    ['dead-1', 404, 'UNREGISTERED'],
    ['malformed-1', 400, 'message.token'],
    ['other-project-1', 403, 'SENDER_ID_MISMATCH'],
    ['bad-apns-key-1', 401, 'THIRD_PARTY_AUTH_ERROR'],
    ['hot-1', 429, 'QUOTA_EXCEEDED'],
    ['listed', 404, 'UNREGISTERED'],
  ])('%s gets %i', (token, status, text) => {
    expect(setUp({ dead: ['listed'] }).send(token)).toMatchObject({ status, body: expect.stringContaining(text) });
  });

  test('a malformed fid is unregistered', () => {
    expect(setUp().post({ message: { fid: 'not a fid' } }).status).toBe(404);
  });

  test('shares are stable and agree with the answers', () => {
    const tokens = makeTokens(5000);
    const options = { dead: 0.1, otherProject: 0.05, strictTokens: true };
    const { send, ledger } = setUp(options);
    const other = new FcmModel(options);
    expect(tokens.filter((token) => (send(token).status === 200) !== other.isLive(token))).toEqual([]);
    expect(ledger.count(404) / 5000).toBeCloseTo(0.1, 1);
    expect(ledger.count(403)).toBeGreaterThan(200);
    expect(ledger.count(400)).toBe(0);
    expect(ledger.targets).toBe(5000);
    expect(tokens.every((token) => token.length === 163)).toBe(true);
  });
});

describe('limits', () => {
  test('the bucket counts 404s but not 429s, and refills at its phase', () => {
    const { send } = setUp({ quotaPerMinute: 2, quotaRetryAfter: 'seconds' });
    expect(['hot-a', 'dead-a', 'a', 'b'].map((token) => send(token).status)).toEqual([429, 404, 200, 429]);
    const refused = send('b', 30_000);
    expect(refused.headers['retry-after']).toBe('7');
    expect(JSON.parse(refused.body).error.details[0].metadata.quota_limit_value).toBe('2');
    expect([36_999, 37_000, 37_001, 96_999, 97_000].map((at) => send('b', at).status)).toEqual([
      429, 200, 200, 429, 200,
    ]);
  });

  test('another sender takes its share', () => {
    const { send, ledger } = setUp({ quotaPerMinute: 600, quotaPhaseMs: 0, otherSenderShare: 0.5 });
    for (let i = 0; i < 600; i++) send(`t${i}`, i * 100);
    expect(ledger.count(200)).toBeGreaterThan(395);
    expect(ledger.count(200)).toBeLessThan(405);
  });

  test('one device gets 240 a minute', () => {
    const { send, ledger } = setUp();
    for (let i = 0; i < 250; i++) send('a');
    expect(ledger.byStatus).toEqual({ 200: 240, 429: 10 });
    expect([send('b').status, send('a', 60_000).status]).toEqual([200, 200]);
  });

  test('capacity and latency follow the load and the time', () => {
    const { send } = setUp({
      capacityPerSecond: 2,
      latencyMs: 10,
      latencyUnderLoad: { abovePerSecond: 1, addMsPerThousand: 1000 },
      latencyCurve: [
        { atMs: 0, addMs: 0 },
        { atMs: 10_000, addMs: 100 },
      ],
    });
    const answers = [0, 0, 0, 5000].map((at) => send('a', at));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 503, 200]);
    expect(answers.map(({ latencyMs }) => latencyMs)).toEqual([10, 11, 12, 60]);
  });
});

describe('faults', () => {
  test.each(answerNames.filter((name) => name !== 'ok'))('%s is no delivery and no success', (answer) => {
    const { send, ledger } = setUp({ faults: [{ answer }] });
    send('a');
    expect([ledger.requests, ledger.deliveries, ledger.count(200)]).toEqual([1, 0, 0]);
  });

  test('window, targets, count and Retry-After', () => {
    const retryAfter = { dateInSeconds: 30 };
    const { send } = setUp({
      faults: [
        { answer: 'unavailable', fromMs: 1000, untilMs: 2000, retryAfter },
        { answer: 'internal', targets: ['b'], count: 1 },
      ],
    });
    expect([send('a'), send('b'), send('b'), send('a', 2000)].map(({ status }) => status)).toEqual([
      200, 500, 200, 200,
    ]);
    expect(send('a', 1000).headers['retry-after']).toBe('Tue, 01 Jan 2030 00:00:31 GMT');
  });

  test('a delivery behind a 503 makes the retry a duplicate', () => {
    const { send, ledger } = setUp({ faults: [{ answer: 'unavailable', deliver: true, firstAttempts: 1 }] });
    for (const [at, token] of ['a', 'dead-a', 'a'].entries()) send(token, at);
    expect(ledger.attempts('a')).toEqual([
      { at: START, status: 503, delivered: true },
      { at: START + 2, status: 200, delivered: true },
    ]);
    expect([ledger.duplicates, ledger.duplicated, ledger.deliveriesTo('dead-a')]).toEqual([1, ['a'], 0]);
  });

  test('a hook decides, and a bad update changes nothing', () => {
    const { send, model } = setUp({ hook: ({ index }) => (index === 0 ? 'html-502' : undefined) });
    expect(send('a').status).toBe(502);
    expect(() => model.update({ dead: 1, hot: 0.5 })).toThrow('more than 1');
    expect(() => model.update({ quotaPerMinute: -1 })).toThrow('quotaPerMinute');
    expect(send('a').status).toBe(200);
  });
});

test('the busiest 60 s equals a count by brute force', () => {
  const property = fc.property(fc.array(fc.nat(200_000), { minLength: 1, maxLength: 40 }), (times) => {
    const { send, ledger } = setUp({ ledger: 'counts' });
    for (const at of times.toSorted((a, b) => a - b)) send('a', at);
    const spans = times.map((from) => times.filter((at) => at >= from && at < from + 60_000).length);
    expect(ledger.peakPerMinute).toBe(Math.max(...spans));
    expect(ledger.perSecond.reduce((sum, count) => sum + count)).toBe(times.length);
    expect(() => ledger.duplicates).toThrow('only counts');
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
