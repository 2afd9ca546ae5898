import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getMessaging, type Message } from 'firebase-admin/messaging';
import { expect, onTestFinished, test } from 'vitest';
import { parseMessage } from '../../src/message/check/parse.js';
import { compileMessage } from '../../src/message/encode/encode.js';

const some = (fields: Record<string, fc.Arbitrary<unknown>>, requiredKeys: string[] = []) =>
  fc.record(fields, { requiredKeys, noNullPrototype: true });
const each = (names: string, value: fc.Arbitrary<unknown>) =>
  Object.fromEntries(names.split(' ').map((name) => [name, value]));

const text = fc.oneof(fc.string(), fc.string({ unit: 'grapheme' }));
const word = fc.stringMatching(/^[a-zA-Z0-9_.~%-]{1,20}$/);
const flag = fc.boolean();
const url = word.map((name) => `https://example.com/${name.replaceAll('%', '')}.png`);
const millis = fc.oneof(fc.nat(2_419_200_000), fc.double({ min: 0, max: 5000, noNaN: true }));
const texts = fc.array(text, { maxLength: 3 });
const strings = fc.dictionary(
  word.map((key) => `x${key}`),
  text,
  { maxKeys: 3, noNullPrototype: true },
);
// The SDK loses a key called __proto__ when it copies a message, and pushpace keeps it.
const custom = fc
  .json({ maxDepth: 2 })
  .filter((value) => !value.includes('__proto__'))
  .map((value) =>
    JSON.parse(value, (_, item) => (typeof item === 'number' && Math.abs(item) > Number.MAX_SAFE_INTEGER ? 1 : item)),
  );

const androidNotification = some(
  {
    ...each('title body icon sound tag clickAction channelId ticker', text),
    ...each('sticky localOnly defaultVibrateTimings defaultSound defaultLightSettings', flag),
    ...each('bodyLocKey titleLocKey', word),
    ...each('bodyLocArgs titleLocArgs', texts),
    color: fc.stringMatching(/^#[0-9a-fA-F]{6}$/),
    imageUrl: url,
    eventTimestamp: fc.date({ min: new Date(0), max: new Date(4e12), noInvalidDate: true }),
    priority: fc.constantFrom('min', 'low', 'default', 'high', 'max'),
    visibility: fc.constantFrom('private', 'public', 'secret'),
    proxy: fc.constantFrom('allow', 'deny', 'if_priority_lowered'),
    vibrateTimingsMillis: fc.array(millis, { minLength: 1, maxLength: 3 }),
    notificationCount: fc.nat(99),
    lightSettings: fc.record({
      color: fc.stringMatching(/^#[0-9a-fA-F]{6}([0-9a-f]{2})?$/),
      ...each('lightOnDurationMillis lightOffDurationMillis', millis),
    }),
  },
  ['bodyLocKey', 'titleLocKey'],
);

const alert = some(
  {
    ...each('title subtitle body actionLocKey launchImage', text),
    ...each('locKey titleLocKey subtitleLocKey', word),
    ...each('locArgs titleLocArgs subtitleLocArgs', texts),
  },
  ['locKey', 'titleLocKey', 'subtitleLocKey'],
);

const aps = some({
  alert: fc.oneof(text, alert),
  sound: fc.oneof(word, some({ name: word, critical: flag, volume: fc.constantFrom(0, 0.5, 1) }, ['name'])),
  badge: fc.nat(99),
  ...each('contentAvailable mutableContent', flag),
  ...each('category threadId', text),
  customKey: custom,
});

const content = some({
  data: strings,
  notification: some({ title: text, body: text, imageUrl: url }),
  fcmOptions: some({ analyticsLabel: word }),
  futureField: custom,
  android: some({
    ...each('collapseKey restrictedPackageName', text),
    ...each('directBootOk bandwidthConstrainedOk restrictedSatelliteOk', flag),
    priority: fc.constantFrom('high', 'normal'),
    ttl: millis,
    data: strings,
    notification: androidNotification,
    fcmOptions: some({ analyticsLabel: word }),
  }),
  apns: some({
    liveActivityToken: word,
    headers: strings,
    payload: some({ aps, threadId: custom }),
    fcmOptions: some({ analyticsLabel: word, imageUrl: url }),
  }),
  webpush: some({
    headers: fc.oneof(strings, some({ TTL: fc.nat().map(String) })),
    data: strings,
    notification: some({ title: text, imageUrl: url, requireInteraction: flag, data: custom }),
    fcmOptions: some({ link: url }),
  }),
});

const target = fc.oneof(
  word.map((token) => ({ token })),
  word.map((topic) => ({ topic })),
  word.map((topic) => ({ topic: `/topics/${topic}` })),
  word.map((topic) => ({ condition: `'${topic}' in topics && !('b' in topics)` })),
);

function ourBody(input: unknown, validateOnly: boolean) {
  const { message, target } = parseMessage(input);
  return target && JSON.parse(compileMessage(message, { validateOnly }).encode(target, { nowMs: 0 }));
}

test('sends what firebase-admin sends for the same message', async () => {
  let received: unknown;
  const server = createServer(async (request, response) => {
    received = await json(request);
    response.setHeader('content-type', 'application/json').end('{"name":"projects/p/messages/1"}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  // The SDK has no endpoint option, so its agent ignores the host that it is given and dials our server.
  const httpAgent = Object.assign(new Agent({ keepAlive: true }), {
    createConnection: () => connect((server.address() as AddressInfo).port, '127.0.0.1').setNoDelay(),
  });
  const credential = { getAccessToken: async () => ({ access_token: 'fake', expires_in: 3600 }) };
  const app = initializeApp({ projectId: 'p', credential, httpAgent }, 'parity');
  onTestFinished(async () => {
    await deleteApp(app);
    httpAgent.destroy();
    server.close();
  });

  const property = fc.asyncProperty(content, target, flag, async (fields, to, dryRun) => {
    const message = structuredClone({ ...fields, ...to }) as Message;
    const before = structuredClone(message);
    const ours = ourBody(message, dryRun);
    expect(message).toEqual(before);
    await getMessaging(app).send(before, dryRun);
    expect(ours).toEqual(received);
    expect(ourBody(JSON.parse(JSON.stringify(message)), dryRun)).toEqual(received);
    expect(ourBody(received, dryRun)).toEqual(received);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
