import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { WireMessage } from '../../src/message/check/parse.js';
import { compileMessage, type EncodeAttempt, ownDeadlineMs, payloadBytes } from '../../src/message/encode/encode.js';

const nowMs = 1_900_000_000_000;
const notification = { title: 'Hi' };
const target = { kind: 'token', target: 't' } as const;
const compile = (message: WireMessage) => compileMessage(message, { validateOnly: false });

function sent(message: WireMessage, attempt: Partial<EncodeAttempt>) {
  const { token, ...rest } = JSON.parse(compile(message).encode(target, { nowMs, ...attempt })).message;
  expect(token).toBe('t');
  return rest;
}

const lifetimes = (ttl: string, expiration: string, TTL: string) => ({
  android: { ttl },
  apns: { headers: { 'apns-expiration': expiration } },
  webpush: { headers: { TTL } },
});

test('any target arrives whole, in its own field', () => {
  const encoder = compileMessage({}, { validateOnly: true });
  const kinds = fc.constantFrom('token', 'fid', 'topic', 'condition');
  const property = fc.property(kinds, fc.oneof(fc.string(), fc.string({ unit: 'binary' })), (kind, value) => {
    const body = encoder.encode({ kind, target: value }, { nowMs });
    expect(JSON.parse(body)).toEqual({ message: { [kind]: value }, validate_only: true });
  });
  fc.assert(property, { seed: 1 });
});

describe('lifetime', () => {
  const expiresAtMs = nowMs + 600_000;

  test('shrinks on every platform as the message waits', () => {
    const encoder = compile({});
    for (const [waitedMs, left] of [
      [0, 600],
      [0, 600],
      [240_500, 359],
      [700_000, 0],
    ] as const) {
      const { message } = JSON.parse(encoder.encode(target, { nowMs: nowMs + waitedMs, expiresAtMs }));
      expect(message).toEqual({ token: 't', ...lifetimes(`${left}s`, '1900000600', `${left}`) });
    }
  });

  test("never lengthens the message's own", () => {
    for (const own of [lifetimes('3.5s', '1900000001', '5'), lifetimes('0s', '0', '0')]) {
      expect(sent(own, { expiresAtMs })).toEqual(own);
    }
  });

  test('replaces a longer one, in the spelling that it has', () => {
    const message = (seconds: number) => ({
      androidV2: { ttl: `${seconds}s`, backgroundSync: {} },
      apns: { headers: { 'APNS-Expiration': `${nowMs / 1000 + seconds}`, 'apns-priority': '5' } },
      webpush: { headers: { ttl: `${seconds}` }, data: {} },
    });
    expect(sent(message(9000), { expiresAtMs })).toEqual(message(600));
  });

  test('stops at 28 days', () => {
    expect(sent({}, { expiresAtMs: Infinity })).toEqual(lifetimes('2419200s', '1902419200', '2419200'));
  });

  test.each([
    [{}, undefined, undefined],
    [lifetimes('3.5s', '1900000001', '2'), 3500, undefined],
    [{ android_v2: { ttl: '0s' } }, 0, undefined],
    [{ android: { ttl: '0.5s' } }, 0, undefined],
    [{ android: { ttl: '1s' }, webpush: { headers: { ttl: '60' } } }, 60_000, undefined],
    [{ apns: { headers: { 'apns-expiration': '1900000001' } } }, undefined, nowMs + 1000],
    [{ apns: { headers: { 'apns-expiration': '0' } } }, undefined, undefined],
  ])('of %j is known', (message, lifetimeMs, endMs) => {
    const { ownLifetimeMs, ownExpiresAtMs } = compile(message);
    expect([ownLifetimeMs, ownExpiresAtMs]).toEqual([lifetimeMs, endMs]);
  });

  test.each([
    [{ webpush: { headers: { TTL: '2' } } }, undefined],
    [{ android: { ttl: '2s' }, webpush: { headers: { TTL: '2' } } }, undefined],
    [lifetimes('2s', '1900000060', '5'), nowMs + 60_000],
    [lifetimes('90s', '1900000060', '5'), nowMs + 90_000],
    [lifetimes('0.5s', '1900000060', '5'), undefined],
    [lifetimes('2s', '0', '5'), undefined],
  ])('%j bounds the wait for a first attempt only if every platform would give up', (message, deadlineMs) => {
    expect(ownDeadlineMs(message, nowMs)).toBe(deadlineMs);
  });
});

describe('replace key', () => {
  const apns = { headers: { 'apns-collapse-id': 'k' } };
  const webpush = { notification: { tag: 'k' } };
  const payload = { aps: { alert: 'Hi' } };

  test.each([
    [{ notification }, { android: { notification: { tag: 'k' } }, apns, webpush }],
    [{ android: { notification } }, { android: { notification: { ...notification, tag: 'k' } } }],
    [{ apns: { payload } }, { apns: { ...apns, payload } }],
    [
      { notification, android: { notification: { tag: 'own' } } },
      { apns, webpush },
    ],
    [
      { notification, android_v2: { background_sync: {} } },
      { apns, webpush },
    ],
    [
      { notification, android_v2: { remote_notification: { other: 1 } } },
      { android_v2: { remote_notification: { other: 1, notification: { tag: 'k' } } }, apns, webpush },
    ],
    [
      { notification, apns: { headers: { 'APNS-Collapse-ID': 'own' } } },
      { android: { notification: { tag: 'k' } }, webpush },
    ],
    [{ data: { title: 'Hi' } }, {}],
    [{ data: {}, notification: {}, android: {}, apns: { payload: { aps: { 'content-available': 1 } } } }, {}],
    [{ apns: { payload, headers: { 'apns-push-type': 'liveactivity' } } }, {}],
    [{ apns: { payload, live_activity_token: 'a' } }, {}],
    [{ android_v2: { remote_notification: { notification: { ...notification, id: 0 } } } }, {}],
    [{ webpush: { notification } }, { webpush: { notification: { ...notification, tag: 'k' } } }],
    [{ webpush: { notification: { ...notification, tag: 'own' } } }, {}],
  ])('goes only where %j is displayed and has none', (message, changes) => {
    expect(sent(message, { replaceKey: 'k' })).toEqual({ ...message, ...changes });
    expect(sent(message, {})).toEqual(message);
  });

  test('may change from call to call', () => {
    const encoder = compile({ notification });
    const keys = ['a', 'a', 'b"', undefined, 'a'];
    const bodies = keys.map((replaceKey) => JSON.parse(encoder.encode(target, { nowMs, replaceKey })));
    expect(bodies.map((body) => body.message.android?.notification.tag)).toEqual(keys);
  });
});

test('payloadBytes counts the bytes of keys and values, on the platform that gets the most', () => {
  expect(payloadBytes({ data: { key: 'value' }, notification })).toBe(15);
  expect(payloadBytes({ notification: { body: 'ก'.repeat(1400) } })).toBe(4204);
  expect(payloadBytes({ data: { a: 'b' }, android: { data: { c: 'ddd' } }, webpush: { data: { e: 'ff' } } })).toBe(4);
});
