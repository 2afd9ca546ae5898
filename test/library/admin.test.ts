import { Agent } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { deleteApp, getApps, initializeApp } from 'firebase-admin/app';
import { getMessaging as getSdkMessaging } from 'firebase-admin/messaging';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { getMessaging } from '../../src/library/admin/index.js';
import { emulatorFor, hello, lost, serviceFor, tempFolder, until } from '../support/harness.js';
import { failureOf, quick } from './rig.js';

let apps = 0;

/** One app, with both the SDK and pushpace dialling an emulator. */
async function rig(context, emulatorOptions = {}, options = {}, name = `app-${apps++}`) {
  const emulator = await emulatorFor(context, { requireBearer: true, projectId: 'p', ...emulatorOptions });
  // The SDK has no endpoint option, so its agent ignores the host that it is given.
  const httpAgent = Object.assign(new Agent(), {
    createConnection: () => connect(Number(new URL(emulator.url).port), '127.0.0.1'),
  });
  const credential = { getAccessToken: async () => ({ access_token: emulator.issueAccessToken(), expires_in: 3600 }) };
  const app = initializeApp({ projectId: 'p', credential, httpAgent }, name);
  context.onTestFinished(() => (getApps().includes(app) ? deleteApp(app) : undefined));
  const sdk = getSdkMessaging(app);
  sdk.enableLegacyHttpTransport();
  const given = name === '[DEFAULT]' ? undefined : app;
  return {
    emulator,
    app,
    sdk,
    ours: getMessaging(given, { endpoint: emulator.url, threads: 0, ...quick, ...options }),
  };
}

const codesOf = ({ responses }) => responses.map(({ success, error }) => (success ? 'ok' : error.code));

const answers = `invalid-token invalid-token-bare invalid-token-old bad-device-token invalid-payload invalid-argument
  too-large access-token-expired unauthenticated third-party-auth third-party-auth-misleading sender-id-mismatch
  permission-denied api-disabled unregistered unregistered-apns project-quota device-rate topic-rate overloaded bare-429
  internal unspecified html-502 unavailable deadline-exceeded empty-body cut-off-json`.split(/\s+/);

describe.concurrent('pushpace/admin', () => {
  test.for(answers)('gives the SDK\'s code for "%s"', async (answer, context) => {
    // Neither retries after so long a wait.
    const { sdk, ours } = await rig(context, { faults: [{ answer, retryAfter: 120 }] });
    const [theirs, mine] = await Promise.all([sdk, ours].map((each) => failureOf(each.send({ token: 'a' }))));
    context.expect(theirs.code).toMatch(/^messaging\//);
    context.expect(mine).toMatchObject({ code: theirs.code, errorInfo: { code: theirs.code } });
    context.expect(mine.toJSON()).toEqual({ code: theirs.code, message: mine.message });
  });

  test('does not condemn a token for a 404 that is not about it, as the SDK does', async (context) => {
    const { sdk, ours } = await rig(context, { faults: [{ answer: 'not-found' }] });
    const message = { tokens: ['a', 'b'] };
    const notRegistered = 'messaging/registration-token-not-registered';
    context.expect(codesOf(await sdk.sendEachForMulticast(message))).toEqual([notRegistered, notRegistered]);
    context.expect(codesOf(await ours.sendEachForMulticast(message))).toEqual(Array(2).fill('messaging/unknown-error'));
  });

  test('treats bad arguments, and bad messages in a batch, as the SDK does', async (context) => {
    const { sdk, ours } = await rig(context);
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
    const { emulator, ours } = await rig(context, { dead: 0.1 }, { threads: 1, maxBacklog: 300 });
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

  test('shares one sender for the default app, which deleteApp closes', async (context) => {
    const { expect } = context;
    const { emulator, app, ours } = await rig(context, {}, {}, '[DEFAULT]');
    expect(await ours.send({ token: 'a', ...hello }, true)).toMatch(/fake_message_id/);
    expect([emulator.ledger.requests, emulator.ledger.deliveries]).toEqual([1, 0]);
    expect(getMessaging(app)).toBe(ours);
    expect(() => getMessaging(app, { quotaPerMinute: 5 })).toThrow(/other options/);
    const last = ours.send({ token: 'b' });
    await deleteApp(app);
    expect(await last).toMatch(/^projects\/p\/messages\//);
    await expect(ours.send({ token: 'c' })).rejects.toMatchObject({ code: 'app/app-deleted' });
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

  test('fails a call while FCM cannot be reached, and never sends it later', async (context) => {
    const { emulator, ours } = await rig(context, { tokenFailure: 'unavailable' });
    await ours.close();
    const options = { endpoint: emulator.url, credentials: emulator.serviceAccount(), projectId: 'p', threads: 0 };
    const own = getMessaging(ours.app, { ...options, ...quick, stallTimeout: '3s' });
    const tokens = makeTokens(600);
    const codes = async () => codesOf(await own.sendEachForMulticast({ tokens }));
    await until(async () => (await codes()).every((code) => code === 'app/network-error'));
    emulator.update({ tokenFailure: null });
    for (let sent = false; !sent; ) sent = (await own.sendEach([{ token: 'later' }])).successCount === 1;
    context.expect(emulator.ledger.deliveredTargets).toBe(1);
  });

  test('fails a call while the quota is held', async (context) => {
    const faults = [{ answer: 'project-quota', count: 1 }];
    const { emulator, ours } = await rig(context, { faults }, { stallTimeout: '3s' });
    const codeOf = async (token) => (await failureOf(ours.send({ token }))).code;
    // On a busy machine, the first may be given up before it has been tried.
    await until(async () => (await codeOf('refused')) === 'messaging/message-rate-exceeded');
    context.expect(await codeOf('held')).toBe('messaging/message-rate-exceeded');
    context.expect(emulator.ledger.requests).toBe(1);
  });
});
