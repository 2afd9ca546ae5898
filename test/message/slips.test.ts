import { describe, expect, test } from 'vitest';
import { parseMessage } from '../../src/message/check/parse.js';
import { loadTemplate } from '../../src/message/templates/template.js';
import { parseExactly } from '../../src/text/json-text.js';
import { sendPath, serverFor } from '../server/support.js';

const aps = (fields) => ({ apns: { payload: { aps: fields } } });

test.each([
  [aps({ content_available: true }), 'aps.content_available would be ignored; write it as "content-available"'],
  [aps({ interruptionLevel: 'critical' }), '"interruption-level"'],
  [aps({ Badge: 1 }), '"badge"'],
  [aps({ alert: { loc_key: 'k' } }), '"loc-key"'],
  [{ apns: { headers: { apns_priority: '5' } } }, '"apns-priority"'],
  [{ apns: { headers: { 'apns-priority': 'high' } } }, 'apns-priority must be one of 10, 5, 1'],
  [{ webpush: { headers: { Urgency: '10' } } }, 'Urgency must be one of high'],
  [{ apns: { payload: { order: { id: 2 ** 53 } } } }, 'order.id is a number beyond 2^53'],
  [{ message: { android: { ttl: 3600 } } }, 'write "3600s" for seconds, or "3.6s" for milliseconds'],
  [{ android: { ttl: 3600, notification: { channel_id: 'news' } } }, 'android.ttl has no unit'],
  [{ android_v2: { ttl: 60, backgroundSync: {} } }, 'android_v2.ttl has no unit'],
])('refuses %j', (message, words) => {
  expect(() => parseMessage(message)).toThrow(words);
});

test('a misspelt key beside the right one does no harm', () => {
  const { message } = parseMessage(aps({ content_available: true, contentAvailable: true }));
  expect(message).toEqual(aps({ content_available: true, 'content-available': 1 }));
});

test('a slip stops a new campaign, and not one that is stored', async (context) => {
  const message = aps({ content_available: true });
  const { call } = await serverFor(context);
  const { status, text } = await call('POST', '/api/campaigns', { message, to: { rows: ['abc'] } });
  expect([status, text]).toEqual([400, expect.stringContaining('would be ignored')]);
  expect((await loadTemplate(message, { isStored: true })).render({})).toEqual(message);
});

describe('a time to live that is a number', () => {
  test.each([
    [{ android: { ttl: 3600, collapseKey: 'k' }, data: { order_id: '1' }, validate_only: true }, '3.600000000s'],
    [{ message: { android: { ttl: 0 } } }, '0s'],
    [{ android: { ttl: 86_400_000, collapse_key: 'k' } }, '86400s'],
  ])('is milliseconds in %j', (message, ttl) => {
    expect(parseMessage(message).message.android.ttl).toBe(ttl);
  });

  test('is remarked on where its unit is only in some doubt', async () => {
    expect((await loadTemplate({ android: { ttl: 3600 } })).warnings).toEqual([expect.stringContaining('"3600s"')]);
    expect((await loadTemplate({ message: { android: { ttl: 432_000 } } })).warnings).toHaveLength(1);
    expect((await loadTemplate({ android: { ttl: 60_000 } })).warnings).toEqual([]);
  });
});

describe('JSON that parsing would change', () => {
  test('is told from JSON that only looks like it', () => {
    const json = '{"a":{"a":"a","b":[{"b":1},{"b":2}]},"b":"\\"b\\": 9007199254740993 {","c":9007199254740991}';
    expect(parseExactly(json)).toEqual(JSON.parse(json));
    expect(() => parseExactly('{"a":{},"\\u0061" :1}')).toThrow('the key "a" is given twice');
  });

  test('is refused by the server', async (context) => {
    const { call } = await serverFor(context);
    const faults = {
      '"data":{"a":"1"},"data":{"b":"2"}': 'is given twice',
      '"apns":{"payload":{"id":9007199254740993}}': 'beyond 2^53',
    };
    for (const path of ['/api/messages', '/api/plans', sendPath]) {
      for (const [members, words] of Object.entries(faults)) {
        const body = `{"message":{"token":"abc",${members}}}`;
        const reply = await call('POST', path, body);
        expect([reply.status, reply.text]).toEqual([400, expect.stringContaining(words)]);
      }
    }
  });
});
