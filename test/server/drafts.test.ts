import { join } from 'node:path';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { limits } from '../../src/server/limits.js';
import { hello, tempFolder } from '../support/harness.js';
import { serverFor } from './support.js';

const prepare = async (call, token) =>
  (await call('POST', '/api/drafts', { message: hello, to: { rows: [token] } })).json.draft;

describe.concurrent('drafts', () => {
  test('abandoned ones give way to new ones, the oldest first', async (context) => {
    const { call } = await serverFor(context);
    const drafts = [];
    for (let made = 0; made <= limits.drafts; made++) drafts.push(await prepare(call, `token-${made}`));
    const launch = async (draft) => (await call('POST', `/api/drafts/${draft}/launch`, {})).status;
    context.expect(await Promise.all([drafts[0], drafts[1], drafts.at(-1)].map(launch))).toEqual([404, 200, 200]);
  });

  test('one that is gone says whether it was launched, during its launch and after a restart', async (context) => {
    const { expect } = context;
    const settings = { store: join(tempFolder(context), 'store.db') };
    const before = await serverFor(context, { settings });
    const [service] = before.server.services;
    const launched = await prepare(before.call, 'one');
    const left = await prepare(before.call, 'two');
    const [{ status }, during] = await Promise.all([
      service.launch(launched),
      service.discard(launched).catch((error) => error),
    ]);
    expect(during).toMatchObject({ code: 'not-found', campaign: status.id });
    await before.server.close();

    const { call } = await serverFor(context, { settings: { ...settings, endpoint: before.emulator.url } });
    const fateOf = async (draft) => (await call('DELETE', `/api/drafts/${draft}`)).json.error;
    expect(await fateOf(launched)).toMatchObject({ code: 'not-found', campaign: status.id });
    for (const draft of [left, '_'.repeat(launched.length)])
      expect(await fateOf(draft)).toEqual({ code: 'not-found', message: expect.stringContaining('started nothing') });
  });
});

test('a repeat under an Idempotency-Key names its campaign when its upload has gone, or it differs', async (context) => {
  const { call, upload } = await serverFor(context);
  const start = async (to) =>
    (await call('POST', '/api/campaigns', { message: hello, to }, { 'idempotency-key': 'k' })).json;
  const uploads = [await upload('fans', 'one\ntwo')];
  const { id } = (await start({ uploads })).status;
  await call('DELETE', `/api/uploads/${uploads[0]}`);
  context.expect((await start({ uploads })).error).toMatchObject({ code: 'conflict', campaign: id });
  context.expect((await start({ rows: ['other'] })).error.message).toContain('Idempotency-Key');
});

test("an upload's columns are named, even when it is not clear which holds the targets", async (context) => {
  const { call, upload } = await serverFor(context);
  const [old, fresh] = makeTokens(2);
  const columnsOf = async (content, query = '') =>
    (await call('GET', `/api/uploads/${await upload('fans', content)}/columns${query}`)).json;
  const { expect } = context;
  expect(await columnsOf(`old,new,First Name\n${old},${fresh},Ada`)).toEqual(['old', 'new', 'First Name']);
  expect(await columnsOf(JSON.stringify([{ old, fresh, user: { city: 'Oslo' } }]))).toEqual([
    'old',
    'fresh',
    'user.city',
  ]);
  expect(await columnsOf(Buffer.from(`token,a\xf1o\n${old},1`, 'latin1'), '?encoding=windows-1252')).toEqual([
    'token',
    'año',
  ]);
  expect((await columnsOf(`token\n${old}`, '?encoding=klingon')).error.option).toBe('encoding');
});
