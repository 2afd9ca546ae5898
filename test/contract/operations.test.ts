import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { campaignOptions } from '../../src/contract/campaign-options.js';
import { apiMethods, apiOperations } from '../../src/contract/rest/api.js';
import { requestOf } from '../../src/contract/rest/requests.js';
import { makeTokens } from '../../src/emulator/index.js';
import { checkReply } from '../server/replies.js';
import { serverFor } from '../server/support.js';
import { hello } from '../support/harness.js';

test('a call becomes a request, with values from any interface in their REST form', () => {
  const request = { message: hello, rate: '5', at: new Date(0), where: 'a=b', spread: null, idempotencyKey: 'k' };
  expect(requestOf(apiOperations.startCampaign, [request])).toEqual({
    method: 'POST',
    path: 'api/campaigns',
    query: {},
    headers: { 'idempotency-key': 'k' },
    body: { message: hello, rate: 5, at: '1970-01-01T00:00:00.000Z', where: ['a=b'] },
  });
  expect(requestOf(apiOperations.setRate, ['a b?', null])).toMatchObject({
    path: 'api/campaigns/a%20b%3F',
    body: { rate: null },
  });
  expect(requestOf(apiOperations.campaigns, [{ states: ['paused', 'halted'] }]).query).toEqual({
    state: 'paused,halted',
  });
  expect(() => requestOf(apiOperations.plan, [{ sprad: '5m' }])).toThrow('"sprad" is not an option');
});

test("each option's flag is its name, in the singular for one that is repeated", () => {
  for (const [name, { flag, schema }] of Object.entries(campaignOptions)) {
    const word = schema.type === 'array' ? name.replace(/s$/, '') : name;
    expect(flag.split(' ')[0]).toBe(`--${word.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`);
  }
});

test('the replies of every subject keep to the contract, and a bad request names its field', async (context) => {
  const { call, server } = await serverFor(context);
  // `call` checks each reply against the operation's declared type.
  const api = apiMethods(async ({ method, path, query, headers, body }) => {
    const { json, status } = await call(method, `/${path}?${new URLSearchParams(query)}`, body, headers);
    if (status >= 400) throw json.error;
    return json;
  });
  const [token, ...tokens] = makeTokens(5);
  await api.addAudience('fans', { rows: [token, ...tokens, 'dead-1'] });
  const request = { id: 'a', message: hello, to: { saved: 'fans' }, nightHours: '01:00-01:01', defaultZone: 'UTC' };
  await api.discard((await api.prepare(request)).draft);
  await api.launch((await api.prepare({ ...request, nightHours: undefined, defaultZone: undefined })).draft);
  await server.services[0].wait('a');
  expect(await api.recipient('a', token)).toMatchObject([{ outcome: 'accepted' }]);
  await api.startCampaign({ id: 'b', message: hello, to: { rows: ['abc'] }, at: new Date(Date.now() + 3_600_000) });
  for (const command of ['pause', 'resume', 'cancel']) await api[command]('b');
  await api.startRollout(await api.planRollout({ targetRps: 100 }));
  expect((await api.steerRollout('abort')).phase).toBe('aborted');
  for (const [name, { route, args }] of Object.entries(apiOperations))
    if (route.startsWith('GET') && !args) await api[name]();
  expect(await api.clearDeadTokens(undefined, { all: true })).toBe(1);

  await expect(api.clearDeadTokens()).rejects.toMatchObject({ code: 'invalid-input' });
  for (const [body, message] of [
    [{ rate: '5' }, 'rate: must be of type number'],
    [{ priority: 'soon' }, 'priority: must be one of urgent, normal, bulk'],
    [{ to: { files: ['a'] } }, 'to: must be { uploads: [ids] }, { rows }, { saved } or { campaign, outcomes }'],
  ]) {
    const { json } = await call('POST', '/api/plans', body);
    expect(json.error).toEqual({ code: 'invalid-input', message, option: Object.keys(body)[0] });
  }

  const store = await api.store();
  expect(() => checkReply('GET', '/api/store', 200, { ...store, extra: 1 })).toThrow('breaks the contract');
  expect(() => checkReply('GET', '/api/store', 200, { ...store, kind: undefined })).toThrow('breaks the contract');
});

test('the HTTP client loads the contract, and no service, store or schema library', async () => {
  const { metafile } = await build({
    absWorkingDir: fileURLToPath(new URL('../..', import.meta.url)),
    entryPoints: ['src/client/http/client.ts'],
    // It is loaded only to upload a file.
    external: ['../../audience/*'],
    bundle: true,
    platform: 'node',
    format: 'esm',
    write: false,
    metafile: true,
  });
  const allowed = /^src\/(client\/http|contract)\/|\/parse-duration\//;
  expect(Object.keys(metafile.inputs).filter((path) => !allowed.test(path))).toEqual([]);
});
