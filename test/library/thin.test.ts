// What only the thin client has: its options, its key, and a server and a network that can fail.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { getMessaging } from '../../src/library/admin/index.js';
import { createSender } from '../../src/library/index.js';
import { callerOf, serveCli } from '../server/support.js';
import { emulatorFor, hello, lost, tempFolder, until } from '../support/harness.js';
import { apiKey, failureOf, pauseAll, sendKey, serverWith } from './rig.js';

async function clientOf(context, server, key = sendKey) {
  const sender = await createSender({ server, apiKey: key });
  context.onTestFinished(() => sender.close({ timeout: '0s' }));
  return sender;
}

/**
 * Passes each request to the server that `choose` names, and cuts the connection in place of a reply if it says so.
 * With `holdBack` it answers 504, and hands over a function that passes the request on late.
 */
async function proxyFor(context, choose) {
  const proxy = createServer(async (request, response) => {
    const { url, losesReply, holdBack } = choose(request.url);
    const { method, headers } = request;
    const body = method === 'GET' ? undefined : await buffer(request);
    const forwarded = { authorization: headers.authorization, 'content-type': headers['content-type'] };
    if (holdBack) {
      holdBack(() => fetch(url + request.url, { method, body, headers: forwarded }));
      return response.writeHead(504).end();
    }
    const reply = await fetch(url + request.url, { method, body, headers: forwarded }).catch(() => undefined);
    const text = await reply?.text().catch(() => undefined);
    if (losesReply || text === undefined) response.destroy();
    else response.writeHead(reply.status).end(text);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}`;
}

/** Some callers each send their share, one message after another. */
async function sendAll(sender, tokens, callers) {
  const queue = tokens.values();
  const results = [];
  const caller = async () => {
    for (const token of queue) results.push(await sender.send({ token, ...hello }));
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return results;
}

function expectEachOnce({ expect }, emulator, tokens, results) {
  expect(new Set(results.map(({ outcome }) => outcome))).toEqual(new Set(['accepted']));
  expect(new Set(results.map(({ id }) => id)).size).toBe(tokens.length);
  expect([lost(emulator, tokens), emulator.ledger.duplicates]).toEqual([[], 0]);
}

describe.concurrent('the thin client', () => {
  test('names the cause of a bad option, key, project or address', async (context) => {
    const { url } = await serverWith(context, [{ endpoint: (await emulatorFor(context)).url }]);
    for (const [options, cause] of [
      [{ server: url, apiKey, store: 'a.db' }, /`store` cannot go with `server`/],
      [{ apiKey }, /`apiKey` is for a server/],
      [{ server: url, apiKey: 'wrong' }, /not one of this pushpace server's keys/],
      [{ server: url, apiKey, projectId: 'other' }, /does not serve the project "other"/],
      [{ server: 'localhost:8080', apiKey }, /must look like http/],
    ])
      await context.expect(createSender(options)).rejects.toThrow(cause);
  });

  test("passes every option on with a send key, which hears of nobody else's tokens", async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { ledger: 'full' });
    const { url } = await serverWith(context, [{ endpoint: emulator.url }]);
    const [sender, admin] = [await clientOf(context, url), await clientOf(context, url, apiKey)];
    const heard = { sender: [], admin: [] };
    sender.on('dead', ({ target }) => heard.sender.push(target));
    admin.on('dead', ({ target }) => heard.admin.push(target));
    await admin.send({ token: 'dead-other' });
    const { id } = await sender.send({ token: 'dead-own' });
    expect(await sender.result(id)).toMatchObject({ outcome: 'dead' });

    await Promise.all([
      sender.send({ token: 'brief' }, { expires: '90s' }),
      sender.send({ token: 'dry' }, { dryRun: true }),
    ]);
    const { message } = emulator.ledger.log.find(({ target }) => target === 'brief');
    expect(Number.parseFloat(message.android.ttl)).toBeLessThanOrEqual(90);
    expect(emulator.ledger.deliveriesTo('dry')).toBe(0);
    await expect(sender.campaigns()).rejects.toThrow(/cannot use this route/);
    await Promise.all([sender.close(), admin.close()]);
    expect(heard).toEqual({ sender: ['dead-own'], admin: ['dead-other', 'dead-own'] });
  });

  test("takes its key's lane unless it names one", async (context) => {
    const { url } = await serverWith(context, [{ endpoint: (await emulatorFor(context)).url }]);
    const { key } = (
      await callerOf(url, apiKey)('POST', '/api/keys', { name: 'codes', scope: 'send', priority: 'urgent' })
    ).json;
    const [sender, admin] = [await clientOf(context, url, key), await clientOf(context, url, apiKey)];
    await pauseAll(admin);
    await Promise.all([sender.enqueue({ token: 'a' }), sender.enqueue({ token: 'b' }, { priority: 'normal' })]);
    context.expect((await admin.overview()).backlog).toMatchObject({ urgent: 1, normal: 1 });
  });

  test('has its messages checked again by the server, which withdraws nothing that has a key or a guessed id', async (context) => {
    const emulator = await emulatorFor(context);
    const { url } = await serverWith(context, [{ endpoint: emulator.url }]);
    const call = callerOf(url, sendKey);
    const group = { message: '{}', kind: 'token', options: {}, targets: ['a'], numbers: [0] };
    const offer = (change) =>
      call('POST', '/api/thin/sends', { client: 'c'.repeat(22), types: [], groups: [{ ...group, ...change }] });
    for (const change of [{ message: '{' }, { message: '{"data":{"n":{}}}' }, { targets: [''] }, { numbers: [] }])
      context.expect((await offer(change)).status, JSON.stringify(change)).toBe(400);

    const admin = await clientOf(context, url, apiKey);
    await pauseAll(admin);
    const { id } = (await offer({})).json.events[0].receipts[0];
    const keyed = (await offer({ options: { key: 'k' }, numbers: [1] })).json.events[0].receipts[0].id;
    const { json } = await call('POST', '/api/thin/withdrawals', { ids: [id.replace(/-\w+$/, ''), keyed] });
    context.expect(json.unsure).toEqual([keyed]);
    await admin.setControls({ paused: false });
    await until(() => emulator.ledger.deliveriesTo('a') === 2);
  });

  test('does not call a send refused while an earlier offer of it may still arrive', async (context) => {
    const emulator = await emulatorFor(context);
    const { url } = await serverWith(context, [{ endpoint: emulator.url, maxBacklog: 1 }]);
    const admin = await clientOf(context, url, apiKey);
    await pauseAll(admin);
    await admin.enqueue({ token: 'fills the backlog' });
    const late = [];
    const holdsBack = (path) => path.includes('sends') && late.length === 0;
    const proxy = await proxyFor(context, (path) => ({
      url,
      holdBack: holdsBack(path) && ((pass) => late.push(pass)),
    }));
    const sender = await clientOf(context, proxy);
    const unsure = { code: 'store-failed', fate: 'unsure', maybeDone: true };
    context.expect(await failureOf(sender.send({ token: 'a' }))).toMatchObject(unsure);
    const refused = { code: 'backlog-full', maybeDone: undefined };
    context.expect(await failureOf(sender.send({ token: 'b' }))).toMatchObject(refused);

    await admin.setControls({ paused: false });
    await until(async () => (await admin.overview()).singles.pending === 0);
    await late[0]();
    await until(() => emulator.ledger.deliveriesTo('a') === 1);
  });

  test('says that a change may have been made when its reply is lost, and not when it is refused', async (context) => {
    const { url } = await serverWith(context, [{ endpoint: (await emulatorFor(context)).url }]);
    const proxy = await proxyFor(context, (path) => ({ url, losesReply: /launch|suppressions/.test(path) }));
    const sender = await clientOf(context, proxy, apiKey);
    for (const change of [
      () => sender.campaign({ id: 'job', message: hello, to: ['a'] }),
      () => sender.suppress(['b']),
    ])
      context.expect(await failureOf(change())).toMatchObject({ code: 'store-failed', maybeDone: true });
    await sender.getCampaign('job');
    context.expect(await failureOf(sender.removeAudience('none'))).toMatchObject({ maybeDone: undefined });
  });

  test('loses and doubles nothing when replies are lost', async (context) => {
    const emulator = await emulatorFor(context);
    const { url } = await serverWith(context, [{ endpoint: emulator.url }]);
    const counts = new Map();
    const proxy = await proxyFor(context, (path) => {
      counts.set(path, (counts.get(path) ?? 0) + 1);
      return { url, losesReply: counts.get(path) % 3 === 2 };
    });
    const tokens = makeTokens(300);
    expectEachOnce(context, emulator, tokens, await sendAll(await clientOf(context, proxy), tokens, 50));
  });

  test('works through a load balancer that gives each request to another server', async (context) => {
    const emulator = await emulatorFor(context);
    const settings = [{ endpoint: emulator.url, store: join(tempFolder(context), 'fleet.db') }];
    const servers = [await serverWith(context, settings), await serverWith(context, settings)];
    let count = 0;
    const proxy = await proxyFor(context, () => ({ url: servers[++count % 2].url, losesReply: count % 7 === 0 }));
    const tokens = makeTokens(120);
    expectEachOnce(context, emulator, tokens, await sendAll(await clientOf(context, proxy), tokens, 40));
  });

  test('loses and doubles nothing when the server is killed, with a send stored and not yet confirmed', async (context) => {
    const emulator = await emulatorFor(context);
    const store = join(tempFolder(context), 'killed.db');
    const killed = await serveCli(context, ['--endpoint', emulator.url, '--store', store]);
    const route = { url: killed.url, losesReply: false };
    const sender = await clientOf(context, await proxyFor(context, () => route), apiKey);
    const watcher = await clientOf(context, killed.url, apiKey);
    await pauseAll(watcher);
    const tokens = makeTokens(300);
    const sendSome = (from) => tokens.slice(from, from + 100).map((token) => sender.send({ token }));

    const confirmed = sendSome(0);
    await sender.enqueue({ token: 'after the first hundred' });
    route.losesReply = true;
    const unconfirmed = sendSome(100);
    await until(async () => (await watcher.overview()).singles.total === 201);
    await watcher.close();
    killed.child.kill('SIGKILL');
    await once(killed.child, 'exit');
    const unoffered = sendSome(200);
    const status = sender.overview();

    Object.assign(route, {
      url: (await serverWith(context, [{ endpoint: emulator.url, store }])).url,
      losesReply: false,
    });
    context.expect((await status).controls.paused).toBe(true);
    await sender.setControls({ paused: false });
    expectEachOnce(context, emulator, tokens, await Promise.all([...confirmed, ...unconfirmed, ...unoffered]));
  });

  test('says what it does not know, when the server has gone or has lost its store', async (context) => {
    const settings = [{ endpoint: (await emulatorFor(context)).url }];
    const first = await serverWith(context, settings);
    const route = { url: first.url };
    const sender = await clientOf(context, await proxyFor(context, () => route), apiKey);
    await pauseAll(sender);
    const forgotten = sender.send({ token: 'a' });
    await sender.enqueue({ token: 'b' });
    await first.close();
    const second = await serverWith(context, settings);
    route.url = second.url;
    context.expect(await forgotten).toMatchObject({ outcome: 'unknown', reason: 'lost-by-store', maybeSent: true });

    await second.close();
    const unanswered = failureOf(sender.send({ token: 'c' }));
    await once(sender, 'storeFailed');
    await sender.close({ timeout: '0s' });
    context.expect(await unanswered).toMatchObject({ code: 'closed', fate: 'unsure' });
  });

  test('withdraws a message once its server is back, and says meanwhile that it could not', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context);
    const { url } = await serverWith(context, [{ endpoint: emulator.url }]);
    const admin = await clientOf(context, url, apiKey);
    await pauseAll(admin);
    let isBack = false;
    const server = await proxyFor(context, (path) => ({ url: isBack || !path.includes('withdraw') ? url : 'gone:' }));
    const messaging = getMessaging({ name: 'away', options: {} }, { server, apiKey: sendKey, stallTimeout: '1s' });
    context.onTestFinished(() => messaging.close());
    await expect(messaging.send({ token: 'a', ...hello })).rejects.toThrow(/may still be sent/);
    isBack = true;
    await until(async () => (await admin.overview()).backlog.normal === 0);
    expect(emulator.ledger.requests).toBe(0);
  });

  test('does not wait for a server that has begun to refuse its key', async (context) => {
    const { url } = await serverWith(context, [{ endpoint: (await emulatorFor(context)).url }]);
    const admin = await clientOf(context, url, apiKey);
    await pauseAll(admin);
    const sender = await clientOf(context, url, (await admin.keys.add('job', { scope: 'send' })).key);
    const failing = once(sender, 'storeFailed');
    const sending = failureOf(sender.send({ token: 'a', ...hello }));
    await until(async () => (await admin.overview()).backlog.normal === 1);
    await admin.keys.revoke('job');
    context.expect(await failing).toMatchObject([{ passing: false }]);
    context.expect((await sending).message).toMatch(/not one of this pushpace server's keys/);
  });

  test('ignores local settings, starts no thread, and exits with a listener and no close', async (context) => {
    const emulator = await emulatorFor(context);
    const { url } = await serverWith(context, [{ endpoint: emulator.url }]);
    const source = `import { createSender } from 'pushpace'; import { getMessaging } from 'pushpace/admin';
      const sender = await createSender({ server: '${url}' });
      process.on('worker', () => console.log('a thread started'));
      sender.on('throttled', () => {});
      console.log((await sender.send({ token: 'a' })).outcome);
      await getMessaging({ name: 'app', options: {} }, { server: '${url}' }).send({ token: 'b' });
      sender.enqueue({ token: 'c' });`;
    const env = {
      PUSHPACE_API_KEY: sendKey,
      PUSHPACE_STORE: 'mysql://no',
      PUSHPACE_RAMP: 'x',
      PUSHPACE_CONFIG: 'no.json',
    };
    const cwd = new URL('../..', import.meta.url);
    const run = promisify(execFile)(process.execPath, ['--input-type=module', '-e', source], {
      cwd,
      env,
      timeout: 150_000,
    });
    context.expect((await run).stdout).toBe('accepted\n');
    context.expect(lost(emulator, ['a', 'b', 'c'])).toEqual([]);
  });
});
