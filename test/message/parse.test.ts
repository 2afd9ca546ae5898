import { describe, expect, test } from 'vitest';
import { checkTarget, parseMessage } from '../../src/message/check/parse.js';

const cycle: Record<string, unknown> = {};
cycle.self = cycle;
const onAndroid = (notification: object) => ({ android: { notification } });

describe('parseMessage', () => {
  test.each([
    [{ token: 'a:b' }, 'token', 'a:b'],
    [{ fid: 'cAbCdEfGhIjKlMnOpQrStU' }, 'fid', 'cAbCdEfGhIjKlMnOpQrStU'],
    [{ topic: '/topics/news', token: '' }, 'topic', 'news'],
    [{ message: { condition: "'a' in topics", topic: null } }, 'condition', "'a' in topics"],
  ])('sets the target of %j apart', (input, kind, target) => {
    expect(parseMessage(input)).toEqual({ message: {}, target: { kind, target } });
  });

  test('keeps a dry run wherever it is asked for', () => {
    expect(parseMessage({ message: {}, validate_only: true }).validateOnly).toBe(true);
    expect(parseMessage({ message: { validateOnly: true }, validate_only: false }).validateOnly).toBe(true);
    expect(parseMessage({ validate_only: true })).toEqual({ message: {}, validateOnly: true });
  });

  test("leaves FCM's own form and unknown fields as they are, in a copy", () => {
    const json = `{"data":{"__proto__":"x","google_id":"1"},"future":{"someKey":[1,null]},"fcm_options":{"analytics_label":"a"},
      "android":{"ttl":"3.5s","priority":"HIGH","notification":{"notification_priority":"PRIORITY_MAX","newField":1}},
      "apns":{"payload":{"aps":{"content-available":1,"interruption-level":"active"},"threadId":2}}}`;
    const input = JSON.parse(json);
    const { message } = parseMessage(input);
    input.future.someKey.push(2);
    expect(JSON.stringify(message)).toBe(JSON.stringify(JSON.parse(json)));
  });

  test("knows the flags of android_v2's remote notification, in both spellings", () => {
    const flags = { mutable_content: true, use_as_v1_data_message: false };
    for (const given of [flags, { mutableContent: true, useAsV1DataMessage: false }]) {
      const { message } = parseMessage({ android_v2: { remote_notification: given } });
      expect(message).toEqual({ android_v2: { remote_notification: flags } });
    }
  });

  test('takes android_v2 in camelCase', () => {
    const { message } = parseMessage({
      androidV2: { ttl: 1000, remoteNotification: { notification: { channelId: 'c' } } },
    });
    expect(message).toEqual({ android_v2: { ttl: '1s', remote_notification: { notification: { channel_id: 'c' } } } });
  });

  test.each([
    ['message must be an object, not a list', []],
    ['message must be an object, not a string', { message: 'Hello' }],
    ['token cannot stand beside', { message: {}, token: 't' }],
    ['two targets, token and fid', { token: 't', fid: 'f' }],
    ['token is empty', { token: '' }],
    ['legacy', { to: 't' }],
    ['validate_only must be true or false', { message: {}, validate_only: 'yes' }],
    ['message.data.count must be a string, not a number', { data: { count: 1 } }],
    ['message.data must be an object, not a Map', { data: new Map([['a', 'b']]) }],
    ['message.data.from is a key that FCM reserves', { data: { from: 'a' } }],
    ['message.android.data.google.x is a key', { android: { data: { 'google.x': 'a' } } }],
    ['message.data.\uFFFD[2J must', { data: { '\u001b[2J': 1 } }],
    ['notification.title must be a string', { notification: { title: {} } }],
    ['both image and imageUrl', { notification: { image: 'https://a.test', imageUrl: 'https://b.test' } }],
    ['notification.imageUrl must be a URL', { notification: { imageUrl: 'cat.png' } }],
    ['android.ttl must be at most 28 days', { android: { ttl: '2419201s' } }],
    ['android.ttl must be seconds', { android: { ttl: '3600' } }],
    ['android.ttl must be seconds', { android: { ttl: -1 } }],
    ['android.priority', { android: { priority: 'urgent' } }],
    ['analytics_label must be at most 50', { android: { fcm_options: { analytics_label: 'a'.repeat(51) } } }],
    ['notification.color', onAndroid({ color: 'red' })],
    ['notification.visibility', onAndroid({ visibility: 'all' })],
    ['notification.eventTimestamp', onAndroid({ eventTimestamp: '2030-01-01 09:00' })],
    ['body_loc_args but no body_loc_key', onAndroid({ bodyLocArgs: ['a'] })],
    ['light_on_duration is required', onAndroid({ lightSettings: { color: '#000000' } })],
    ['both android and android_v2', { android: {}, android_v2: { background_sync: {} } }],
    ['exactly one of remote_notification', { android_v2: {} }],
    ['apns-priority must be a string', { apns: { headers: { 'apns-priority': 5 } } }],
    ['APNS-Collapse-Id must be at most 64 bytes', { apns: { headers: { 'APNS-Collapse-Id': 'é'.repeat(33) } } }],
    ['sound.volume', { apns: { payload: { aps: { sound: { name: 'a', volume: 2 } } } } }],
    ['webpush.headers.TTL', { webpush: { headers: { TTL: '1h' } } }],
    ['JSON cannot hold', { extra: 1n }],
    ['contains itself', { apns: { payload: cycle } }],
    ['past 65536 characters', { data: { a: 'x'.repeat(70_000) } }],
    ['past 65536 characters', { extra: new Array(1e6) }],
  ])('refuses with "%s"', (cause, input) => {
    expect(() => parseMessage(input)).toThrow(
      expect.objectContaining({ code: 'invalid-input', message: expect.stringContaining(cause) }),
    );
  });

  test('leaves the size to FCM', () => {
    expect(parseMessage({ data: { a: 'x'.repeat(5000) } }).message.data?.a).toHaveLength(5000);
  });
});

describe('checkTarget', () => {
  const terms = (count: number) => Array.from({ length: count }, (_, n) => `'t${n}' in topics`).join(' || ');

  test.each([terms(5), `!('a' in topics)&&("b" in topics || !'c' in topics)`])(
    'takes the condition %s',
    (condition) => {
      expect(checkTarget('condition', condition)).toBe(condition);
    },
  );

  test.each([
    ['condition', terms(6)],
    ['condition', "'a' in topics &&"],
    ['condition', "'a' in topics & 'b' in topics"],
    ['condition', "'a' in topics 'b' in topics"],
    ['condition', "('a' in topics"],
    ['condition', "'a' in topics) || ('b' in topics"],
    ['condition', "'a b' in topics"],
    ['condition', 'news'],
    ['topic', 'two words'],
    ['topic', '/topics/'],
    ['fid', 'cAbCdEfGhIjKlMnOpQrStU:APA91b'],
    ['token', 7],
  ] as const)('refuses the %s %s', (kind, value) => {
    expect(() => checkTarget(kind, value)).toThrow(new RegExp(`^${kind} `));
  });
});
