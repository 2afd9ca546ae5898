import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deleteApp, getApps, initializeApp } from 'firebase-admin/app';
import { getMessaging as getSdkMessaging } from 'firebase-admin/messaging';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import * as admin from '../../src/library/admin/index.js';
import { getMessaging } from '../../src/library/admin/index.js';
import { callerOf } from '../server/support.js';
import { emulatorFor, hello, lost, serviceFor, tempFolder, until } from '../support/harness.js';
import { apiKey, failureOf, forms, quick, sendKey, serverWith } from './rig.js';
import { agentTo, answers, exportedNames, refusing, shapeOf, surfaceOf } from './sdk-surface.js';

let apps = 0;

/** An emulator and an app, whose SDK dials that emulator. */
async function appFor(context, emulatorOptions = {}, name = `app-${apps++}`) {
  const emulator = await emulatorFor(context, { requireBearer: true, projectId: 'p', ...emulatorOptions });
  const httpAgent = agentTo(emulator);
  const credential = { getAccessToken: async () => ({ access_token: emulator.issueAccessToken(), expires_in: 3600 }) };
  const projectId = emulatorOptions.projectId ?? 'p';
  const app = initializeApp({ projectId, credential, httpAgent }, name);
  context.onTestFinished(() => (getApps().includes(app) ? deleteApp(app) : undefined));
  const sdk = getSdkMessaging(app);
  sdk.enableLegacyHttpTransport();
  return { emulator, app, sdk, serverSettings: { endpoint: emulator.url, projectId, credentials: credential } };
}

/** With `thin`, the settings go to a server, which the look-alike reaches with a key that can only send. */
async function optionsFor(context, { thin, stallTimeout, priority, ...settings }) {
  if (!thin) return { threads: 0, ...quick, ...settings, stallTimeout, priority };
  const server = await serverWith(context, [{ ...settings, threads: 0 }]);
  return { server: server.url, apiKey: sendKey, stallTimeout, priority };
}

/** One app, with both the SDK and pushpace dialling an emulator. */
async function rig(context, emulatorOptions = {}, options = {}, name = undefined) {
  const { serverSettings, ...made } = await appFor(context, emulatorOptions, name);
  const settings = options.thin ? serverSettings : { endpoint: serverSettings.endpoint };
  const ourOptions = await optionsFor(context, { ...settings, ...options });
  return { ...made, ours: getMessaging(name === '[DEFAULT]' ? undefined : made.app, ourOptions) };
}

const codesOf = ({ responses }) => responses.map(({ success, error }) => (success ? 'ok' : error.code));

const newest = JSON.parse(readFileSync(new URL('newest-sdk.json', import.meta.url), 'utf8'));

/** These halt all sending, and the error is the halt's, which belongs to no one request. */
const halting = ['access-token-expired', 'unauthenticated', 'permission-denied', 'api-disabled'];

async function expectSameError({ expect }, sdk, ours, answer) {
  const [theirs, mine] = await Promise.all([sdk, ours].map((each) => failureOf(each.send({ token: 'a' }))));
  expect(theirs.code, answer).toMatch(/^messaging\//);
  expect(mine, answer).toMatchObject({ code: theirs.code, errorInfo: { code: theirs.code } });
  expect(mine.toJSON()).toMatchObject({ code: theirs.code, message: mine.message });
  const response = halting.includes(answer)
    ? { status: null, retryAfter: null, body: 'undefined', statusInJson: null }
    : {};
  expect(shapeOf(mine), answer).toEqual({ ...newest.errors[answer], ...response });
}

describe.concurrent('pushpace/admin', () => {
  test.for(answers)('gives the SDK\'s code for "%s"', async (answer, context) => {
    const { sdk, ours } = await rig(context, refusing(answer));
    await expectSameError(context, sdk, ours, answer);
  });

  test("gives the SDK's code for each of those as a thin client, with one server for all", async (context) => {
    const made = await Promise.all(
      answers.map((answer) => appFor(context, { ...refusing(answer), projectId: answer })),
    );
    const server = await serverWith(
      context,
      made.map(({ serverSettings }) => serverSettings),
    );
    const options = { server: server.url, apiKey: sendKey };
    await Promise.all(
      made.map(({ app, sdk }) => expectSameError(context, sdk, getMessaging(app, options), app.options.projectId)),
    );
  });

  test('has every export, method and error code of the newest SDK', ({ expect }) => {
    const sources = ['index', 'types'].map((name) => new URL(`../../src/library/admin/${name}.ts`, import.meta.url));
    const ours = surfaceOf(admin);
    expect(sources.flatMap(exportedNames)).toEqual(expect.arrayContaining(newest.exports));
    expect(Object.getOwnPropertyNames(admin.Messaging.prototype)).toEqual(expect.arrayContaining(newest.methods));
    expect(ours).toEqual(newest.surface);
  });

  test("takes no campaign's work from a shared store", async (context) => {
    const store = join(tempFolder(context), 'shared.db');
    const { emulator, ours } = await rig(context, { requireBearer: false }, { store });
    const owner = await serviceFor(context, emulator, { store, projectId: 'p' }, { start: false });
    const id = await owner.launch(makeTokens(50));
    for (const token of ['a', 'b', 'c']) await ours.send({ token });
    await ours.close();
    context.expect(emulator.ledger.requests).toBe(3);
    context.expect(await owner.service.status(id)).toMatchObject({ state: 'running', pending: 50 });
  });

  test('blames the credential for a revoked key, and the network for a server that is down', async (context) => {
    const { app, serverSettings } = await appFor(context);
    const server = await serverWith(context, [serverSettings]);
    const call = callerOf(server.url, apiKey);
    const { key } = (await call('POST', '/api/keys', { name: 'codes', scope: 'send' })).json;
    const ours = getMessaging(app, { server: server.url, apiKey: key });
    await ours.send({ token: 'a' });
    await call('DELETE', '/api/keys/codes');
    const codeOf = (messaging) =>
      messaging.send({ token: 'a' }).then(
        () => 'ok',
        ({ code }) => code,
      );
    await context.expect.poll(() => codeOf(ours)).not.toBe('ok');
    context.expect(await codeOf(ours)).toBe('app/invalid-credential');
    await ours.close();

    const late = getMessaging(app, { server: server.url, apiKey: key });
    context.expect(await codeOf(late)).toBe('app/invalid-credential');
    await server.close();
    context.expect(await codeOf(late)).toBe('app/network-error');
  });

  test("passes topic subscriptions to the app's own SDK", async (context) => {
    const { sdk, ours } = await rig(context);
    const calls = [];
    for (const name of ['subscribeToTopic', 'unsubscribeFromTopic']) {
      sdk[name] = async (...args) => ({ successCount: calls.push([name, ...args]) });
      context.expect(await ours[name](['a'], 'news')).toEqual({ successCount: calls.length });
    }
    context.expect(calls).toEqual([
      ['subscribeToTopic', ['a'], 'news'],
      ['unsubscribeFromTopic', ['a'], 'news'],
    ]);

    for (const name of ['subscribeToTopic', 'unsubscribeFromTopic']) {
      await ours[`${name}Legacy`]('b', 'news');
      context.expect(calls.at(-1)).toEqual([name, 'b', 'news']);
      sdk[`${name}Legacy`] = async () => 'by a newer SDK';
      context.expect(await ours[`${name}Legacy`]('b', 'news')).toBe('by a newer SDK');
    }
  });
});

describe.concurrent.for(forms)('pushpace/admin $form', ({ thin }) => {
  test('sends to installation IDs after tokens, and gives a dead one its own code', async (context) => {
    const { emulator, ours } = await rig(context, { dead: ['gone-fid'] }, { thin });
    ours.enableLegacyHttpTransport();
    const batch = await ours.sendEachForMulticast({ fids: ['gone-fid', 'a-fid'], tokens: ['dead-1', 'a'], ...hello });
    const [token, fid] = ['registration-token', 'installation-id'].map((what) => `messaging/${what}-not-registered`);
    context.expect(codesOf(batch)).toEqual([token, 'ok', fid, 'ok']);
    context.expect(codesOf(await ours.sendEachForMulticast({ fids: ['a-fid'] }))).toEqual(['ok']);
    context.expect(emulator.ledger.deliveriesTo('a-fid')).toBe(2);
  });

  test('sends in the lane that it is given', async (context) => {
    const store = join(tempFolder(context), 'lanes.db');
    const { emulator, ours } = await rig(context, { requireBearer: false }, { thin, store, priority: 'urgent' });
    const { service } = await serviceFor(context, emulator, { store, projectId: 'p' }, { start: false });
    await service.setControls({ paused: true });
    // The pause has reached a server's engine by its next renewal.
    const { nowMs } = await service.overview();
    if (thin) await until(async () => (await service.overview()).workers.some(({ atMs }) => atMs > nowMs));
    const sent = ours.send({ token: 'a' });
    await until(async () => (await service.overview()).backlog.urgent === 1);
    await service.setControls({ paused: false });
    context.expect(await sent).toMatch(/^projects\/p\/messages\//);
  });

  test('does not call the tokens of someone who has opted out dead', async (context) => {
    const store = join(tempFolder(context), 'opt-outs.db');
    const { emulator, ours } = await rig(context, { requireBearer: false }, { thin, store });
    const { service } = await serviceFor(context, emulator, { store, projectId: 'p' }, { start: false });
    await service.suppress(['u2']);
    const send = () => ours.sendEachForMulticast({ tokens: ['a'] }, false, { userId: 'u2', category: 'offers' });
    // A server's engine learns of the opt-out at its next renewal.
    await until(async () => (await send()).failureCount === 1);
    context.expect(codesOf(await send())).toEqual(['messaging/recipient-opted-out']);
  });

  test('does not condemn a token for a 404 that is not about it, as the SDK does', async (context) => {
    const { sdk, ours } = await rig(context, { faults: [{ answer: 'not-found' }] }, { thin });
    const message = { tokens: ['a', 'b'] };
    const notRegistered = 'messaging/registration-token-not-registered';
    context.expect(codesOf(await sdk.sendEachForMulticast(message))).toEqual([notRegistered, notRegistered]);
    context.expect(codesOf(await ours.sendEachForMulticast(message))).toEqual(Array(2).fill('messaging/unknown-error'));
  });

  test('treats bad arguments, and bad messages in a batch, as the SDK does', async (context) => {
    const { sdk, ours } = await rig(context, {}, { thin });
    const calls = [
      (each) => each.send(hello),
      (each) => each.send(null),
      (each) => each.send({ token: 'a' }, 'yes'),
      (each) => each.sendEach([]),
      (each) => each.sendEachForMulticast({ tokens: [] }),
      (each) => each.sendEachForMulticast(null),
      (each) => each.sendEach([{ token: 'a' }, { token: 'b', topic: 't' }, null, { token: 'dead-1' }, { topic: 't' }]),
      (each) => each.sendEachForMulticast({ tokens: ['a', '', undefined, 'a'], token: 'ignored', ...hello }),
      (each) => each.sendEachForMulticast({ tokens: ['a', 'b'], notification: 'text' }),
    ];
    const observe = (call, each) => {
      try {
        return call(each).then((batch) => [codesOf(batch), batch.successCount, batch.failureCount]);
      } catch (error) {
        return `throws ${error.code}`;
      }
    };
    for (const call of calls) context.expect(await observe(call, ours), `${call}`).toEqual(await observe(call, sdk));
  });

  test('answers a multicast larger than the backlog in order, and remembers the dead', async (context) => {
    const { expect } = context;
    const { emulator, ours } = await rig(context, { dead: 0.1 }, { thin, threads: 1, maxBacklog: 300 });
    const tokens = makeTokens(1300);
    const expected = tokens.map((token) =>
      emulator.isLive(token) ? 'ok' : 'messaging/registration-token-not-registered',
    );
    expect(codesOf(await ours.sendEachForMulticast({ tokens, ...hello }))).toEqual(expected);
    expect([lost(emulator, tokens), emulator.ledger.requests]).toEqual([[], 1300]);

    const again = tokens.slice(0, 100);
    const { successCount, ...batch } = await ours.sendEachForMulticast({ tokens: again, ...hello });
    expect(codesOf(batch)).toEqual(expected.slice(0, 100));
    expect(emulator.ledger.requests).toBe(1300 + successCount);
  });

  test('fails a call while FCM cannot be reached, and never sends it later', async (context) => {
    const { emulator, ours } = await rig(context, { tokenFailure: 'unavailable' });
    await ours.close();
    const options = { endpoint: emulator.url, credentials: emulator.serviceAccount(), projectId: 'p' };
    const own = getMessaging(ours.app, await optionsFor(context, { ...options, thin, stallTimeout: '3s' }));
    const tokens = makeTokens(600);
    const codes = async () => codesOf(await own.sendEachForMulticast({ tokens }));
    await until(async () => (await codes()).every((code) => code === 'app/network-error'));
    emulator.update({ tokenFailure: null });
    for (let sent = false; !sent; ) sent = (await own.sendEach([{ token: 'later' }])).successCount === 1;
    context.expect(emulator.ledger.deliveredTargets).toBe(1);
  });

  test('fails a call while the quota is held', async (context) => {
    const faults = [{ answer: 'project-quota', count: 1 }];
    const { emulator, ours } = await rig(context, { faults }, { thin, stallTimeout: '3s' });
    const codeOf = async (token) => (await failureOf(ours.send({ token }))).code;
    // On a busy machine, the first may be given up before it has been tried.
    await until(async () => (await codeOf('refused')) === 'messaging/message-rate-exceeded');
    context.expect(await codeOf('held')).toBe('messaging/message-rate-exceeded');
    context.expect(emulator.ledger.requests).toBe(1);
  });
});

// There is only one default app, so the two forms take turns.
test.for(forms)(
  'pushpace/admin shares one sender for the default app, which deleteApp closes, $form',
  async ({ thin }, context) => {
    const { expect } = context;
    const { emulator, app, ours } = await rig(context, {}, { thin }, '[DEFAULT]');
    expect(await ours.send({ token: 'a', ...hello }, true)).toMatch(/fake_message_id/);
    expect([emulator.ledger.requests, emulator.ledger.deliveries]).toEqual([1, 0]);
    expect(getMessaging(app)).toBe(ours);
    expect(() => getMessaging(app, { quotaPerMinute: 5 })).toThrow(/other options/);
    const last = ours.send({ token: 'b' });
    await deleteApp(app);
    expect(await last).toMatch(/^projects\/p\/messages\//);
    await expect(ours.send({ token: 'c' })).rejects.toMatchObject({ code: 'app/app-deleted' });
  },
);
