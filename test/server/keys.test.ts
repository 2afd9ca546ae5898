import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { createSender } from '../../src/library/index.js';
import { limits } from '../../src/server/limits.js';
import { hello, serviceFor, tempFolder } from '../support/harness.js';
import { callerOf, sendPath, serverFor } from './support.js';

async function keyedServerFor(context, options) {
  const rig = await serverFor(context, options);
  async function addKey(name, rights = {}) {
    const { key } = (await rig.call('POST', '/api/keys', { name, ...rights })).json;
    return Object.assign(callerOf(rig.server.url, key), { key });
  }
  return { ...rig, addKey };
}
const statusOf = async (replying) => (await replying).status;

describe.concurrent('named keys', () => {
  test('are followed without a restart, stored hashed, and named in the audit log', async (context) => {
    const { expect } = context;
    const { server, call, emulator, folder, addKey } = await keyedServerFor(context);
    const store = join(folder, 'store.db');
    const { service: elsewhere } = await serviceFor(context, emulator, { store }, { start: false });
    const { key } = await elsewhere.addKey('on-call', { scope: 'admin' });
    const onCall = callerOf(server.url, key);
    await expect.poll(() => statusOf(onCall('GET', '/api/whoami'))).toBe(200);
    await onCall('POST', '/api/campaigns', { id: 'a', message: hello, to: { rows: ['abc'] } });
    await call('PATCH', '/api/settings', { paused: true });
    // The key was refused until the server had read it.
    const entries = (await call('GET', '/api/audit')).json.entries.filter(({ action }) => action !== 'failedSignIn');
    expect(entries.map(({ actor, action }) => `${actor.replace(/.*@.*/, 'user')} ${action}`)).toEqual([
      'admin key setControls',
      'on-call launch',
      'user addKey',
    ]);
    const everythingKept = [readFileSync(store), readFileSync(`${store}-wal`), (await call('GET', '/api/keys')).text];
    for (const kept of everythingKept) expect(kept.includes(key)).toBe(false);
    expect(await statusOf(call('POST', '/api/keys', { name: 'on-call' }))).toBe(409);
    expect(await statusOf(call('POST', '/api/keys', { name: 'root@host' }))).toBe(400);

    const { url } = (await onCall('POST', '/api/downloads', { path: '/api/campaigns/a/results' })).json;
    await elsewhere.revokeKey('on-call');
    await expect.poll(() => statusOf(onCall('GET', '/api/overview'))).toBe(401);
    expect(await statusOf(call('GET', url, undefined, { authorization: null }))).toBe(401);
    const brief = await addKey('brief');
    await call('DELETE', '/api/keys/brief');
    expect(await statusOf(brief('POST', sendPath, { message: { token: 'a' } }))).toBe(401);
  });

  test("reach no draft or upload of another project's", async (context) => {
    const { expect } = context;
    const { call, addKey, upload } = await keyedServerFor(context, { projects: [{}, { projectId: 'chat' }] });
    const chat = await addKey('chat', { scope: 'admin', projects: ['chat'] });
    const id = await upload('shop.csv', 'token\nabc');
    const request = { message: hello, to: { uploads: [id] } };
    const own = { message: hello, to: { rows: ['own'] } };
    const { draft } = (await call('POST', '/api/drafts', request)).json;
    const tries = [
      ['POST', `/api/drafts/${draft}/launch`, {}],
      ['DELETE', `/api/drafts/${draft}`],
      ['POST', '/api/plans', request],
      ['POST', '/api/plans', { ...own, exclude: [id] }],
      ['PUT', '/api/audiences/taken', { from: request.to }],
      ['GET', `/api/uploads/${id}/columns`],
      ['DELETE', `/api/uploads/${id}`],
    ];
    for (const args of tries) expect(await statusOf(chat(...args)), args.slice(0, 2).join(' ')).toBe(404);
    for (let made = 0; made < limits.drafts; made++) await chat('POST', '/api/drafts', own);

    // A key for both projects needs to name neither again.
    expect(await statusOf(call('POST', '/api/plans?project=chat', request))).toBe(200);
    expect(await statusOf(call('POST', `/api/drafts/${draft}/launch?project=chat`, {}))).toBe(200);
  });

  test('are held to their scope, their projects and their own store', async (context) => {
    const { expect } = context;
    const apart = { projectId: 'apart', store: join(tempFolder(context), 'apart.db') };
    const { addKey } = await keyedServerFor(context, { projects: [{}, { projectId: 'chat' }, apart] });
    const reader = await addKey('reader', { scope: 'read' });
    expect((await reader('GET', '/api/projects')).json.map(({ project }) => project)).toEqual(['demo-project', 'chat']);
    const chat = await addKey('chat', { scope: 'admin', projects: ['chat'] });
    expect((await chat('GET', '/api/overview')).json.project).toBe('chat');
    const message = { message: { token: 'a' } };
    for (const [caller, ...request] of [
      [reader, 'GET', '/api/overview?project=apart'],
      [reader, 'PATCH', '/api/settings', { paused: true }],
      [reader, 'POST', '/api/messages', message],
      [reader, 'GET', '/api/keys'],
      [chat, 'GET', '/api/campaigns?project=demo-project'],
      [chat, 'POST', sendPath, message],
      [chat, 'POST', '/api/downloads', { path: '/api/dead-tokens?project=demo-project' }],
      [chat, 'POST', '/api/keys', { name: 'wider', scope: 'admin' }],
      [chat, 'DELETE', '/api/keys/reader'],
      [chat, 'GET', '/metrics'],
    ])
      expect(await statusOf(caller(...request)), request[1]).toBe(403);
    expect(await statusOf(chat('POST', '/v1/projects/chat/messages:send', message))).toBe(200);
  });

  test('stop working when they expire, and show their last use', async (context) => {
    const { expect } = context;
    const { call, addKey } = await keyedServerFor(context);
    const [lasting, brief] = [await addKey('lasting', { expires: '90d' }), await addKey('brief', { expires: '1s' })];
    await addKey('unused');
    expect(await statusOf(lasting('POST', sendPath, { message: { token: 'a' } }))).toBe(200);
    const listed = async () => (await call('GET', '/api/keys')).json.keys;
    await expect.poll(async () => (await listed())[1].lastUsedAtMs).toBeGreaterThan(0);
    const [, { createdAtMs, expiresAtMs }, unused] = await listed();
    expect([expiresAtMs - createdAtMs, unused.lastUsedAtMs, unused.expiresAtMs]).toEqual([
      90 * 86_400_000,
      undefined,
      undefined,
    ]);

    await expect.poll(() => statusOf(brief('GET', '/api/thin/status'))).toBe(401);
    expect((await brief('POST', sendPath, { message: { token: 'b' } })).json.error.message).toContain('has expired');
    await expect
      .poll(async () => (await call('GET', '/api/audit?action=failedSignIn')).json.entries)
      .toMatchObject([{ subject: 'brief', details: { reason: 'expired-key' } }]);
  });

  test('for one project learn nothing of the others, from the audit log or from an error', async (context) => {
    const { expect } = context;
    const projects = [{ projectId: 'merger', projectNumber: 42 }, { projectId: 'chat' }];
    const { server, addKey } = await keyedServerFor(context, { projects });
    await addKey('merger-cms', { projects: ['merger'] });
    await callerOf(server.url, 'wrong')('GET', '/api/whoami');
    const chat = await addKey('chat', { scope: 'admin', projects: ['chat'] });
    for (const query of ['', '?action=addKey', '?subject=merger-cms', '?action=failedSignIn'])
      expect((await chat('GET', `/api/audit${query}`)).json.entries).toEqual([]);

    const message = { message: { token: 'a' } };
    const viaApi = (name) => chat('GET', `/api/overview?project=${name}`);
    const viaFcm = (name) => chat('POST', `/v1/projects/${name}/messages:send`, message);
    for (const [ask, real, unreal] of [
      [viaApi, 'merger', 'nothing'],
      [viaFcm, 'merger', 'nothing'],
      [viaFcm, '42', '43'],
    ]) {
      const [ofReal, ofUnreal] = [await ask(real), await ask(unreal)];
      expect([ofReal.status, ofReal.text.replace(real, unreal)]).toEqual([403, ofUnreal.text]);
      expect(ofUnreal.text).not.toContain('merger');
    }
  });

  test('are not issued if they could never work', async (context) => {
    const { expect } = context;
    const apart = { projectId: 'apart', store: join(tempFolder(context), 'apart.db') };
    const { call } = await keyedServerFor(context, { projects: [{}, apart] });
    for (const rights of [{ projects: ['demo-project', 'typo'] }, { projects: ['apart'] }, { scope: 'metrics' }]) {
      const { json } = await call('POST', '/api/keys', { name: 'k', ...rights });
      expect(json.error).toMatchObject({
        code: 'invalid-input',
        option: 'projects',
        message: expect.stringContaining('never'),
      });
    }
    expect((await call('GET', '/api/keys')).json.keys).toEqual([]);
    expect(await statusOf(call('POST', '/api/keys?project=apart', { name: 'k', projects: ['apart'] }))).toBe(201);
  });

  test("a send key's lane and its ban on topics hold at every interface", async (context) => {
    const { expect } = context;
    const { server, call, emulator, addKey } = await keyedServerFor(context);
    const codes = await addKey('codes', { priority: 'urgent', denyTopics: true });
    for (const target of [{ topic: 'all' }, { condition: "'a' in topics" }]) {
      const compatible = await codes('POST', sendPath, { message: target });
      expect([compatible.status, compatible.json.error.status]).toEqual([403, 'FAILED_PRECONDITION']);
      expect(await statusOf(codes('POST', '/api/messages', { message: target }))).toBe(403);
      const { json } = await codes('POST', '/api/messages/batch', { messages: [target] });
      expect(json.results).toMatchObject([{ error: { code: 'forbidden' } }]);
    }
    const thin = await createSender({ server: server.url, apiKey: codes.key });
    context.onTestFinished(() => thin.close());
    const [denied, allowed] = await Promise.allSettled([thin.send({ topic: 'all' }), thin.send({ token: 'a' })]);
    expect(denied.reason.message).toContain('cannot send to a topic');
    expect([allowed.value.outcome, emulator.ledger.requests]).toEqual(['accepted', 1]);

    // A blackout holds only bulk, so what stays waiting went into that lane.
    await call('PATCH', '/api/settings', { blackouts: [{ from: '2000-01-01T00:00Z', to: '2999-01-01T00:00Z' }] });
    const digest = await addKey('digest', { priority: 'bulk' });
    const send = (token, more) => digest('POST', '/api/messages', { message: { token }, ...more });
    expect((await send('b', { priority: 'urgent', wait: true })).json.outcome).toBe('accepted');
    await send('c');
    await digest('POST', '/api/messages/batch', { message: hello, tokens: ['d'] });
    const held = digest('POST', sendPath, { message: { token: 'e' } });
    const backlog = async () => (await call('GET', '/api/overview')).json.backlog;
    await expect.poll(backlog).toEqual({ urgent: 0, normal: 0, bulk: 3 });
    await call('PATCH', '/api/settings', { blackouts: [] });
    await held;
  });
});
