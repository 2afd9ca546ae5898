import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { systemClock } from '../../src/runtime/clock.js';
import { Database } from '../../src/store/database.js';
import { forgetUploadsAndDrafts } from '../../src/store/people/unlaunched.js';
import { openScope } from '../../src/store/scope.js';
import { hello, until } from '../support/harness.js';
import { bothStores, countRows, serverFor, twoServers } from './support.js';

const prepare = async (call, token) =>
  (await call('POST', '/api/drafts', { message: hello, to: { rows: [token] } })).json.draft;

const stores = bothStores();

describe.concurrent.for(Object.keys(stores))('a draft on %s', (kind) => {
  test('outlives its server, and once it is gone any server says whether it was launched', async (context) => {
    const { expect } = context;
    const [first, { call }] = await twoServers(context, await stores[kind](context));
    const [launched, discarded] = [await prepare(first.call, 'one'), await prepare(first.call, 'two')];
    await first.server.close();
    const { status } = (await call('POST', `/api/drafts/${launched}/launch`)).json;
    await until(() => first.emulator.ledger.deliveriesTo('one') === 1);

    const discard = async (draft) => (await call('DELETE', `/api/drafts/${draft}`)).json?.error;
    expect(await discard(launched)).toMatchObject({ code: 'not-found', campaign: status.id });
    expect(await discard(discarded)).toBeUndefined();
    for (const draft of [discarded, '_'.repeat(launched.length)])
      expect(await discard(draft)).toEqual({ code: 'not-found', message: expect.stringContaining('started nothing') });
  });

  test('goes to one of those who ask for it at once, and the rest are told the truth', async (context) => {
    const { expect } = context;
    const servers = await twoServers(context, await stores[kind](context));
    const [one, other] = servers.map(({ server }) => server.services[0]);
    for (let turns = 0; turns < 8; turns++) {
      const draft = await prepare(servers[0].call, `token-${turns}`);
      const discardLater = sleep(turns * turns).then(() => other.discard(draft));
      const ends = await Promise.allSettled([one.launch(draft), other.launch(draft), discardLater]);
      const [winner, ...more] = ends.filter(({ status }) => status === 'fulfilled');
      expect(more).toEqual([]);
      const campaign = winner.value?.status.id;
      for (const { reason } of ends.filter((end) => end !== winner))
        expect([reason.code, reason.campaign], reason.message).toEqual(['not-found', campaign]);
      if (campaign) expect(await one.wait(campaign)).toMatchObject({ accepted: 1 });
    }
  });

  test('expires with its rows, and so does an upload', async (context) => {
    const { expect } = context;
    const store = await stores[kind](context);
    const { call, upload, server } = await serverFor(context, { settings: { store } });
    await upload('fans', 'one');
    const draft = await prepare(call, 'one');
    const db = await Database.open(store, systemClock);
    context.onTestFinished(() => db.close());
    const scope = await openScope(db, 'demo-project', server.services[0].destination);
    const left = () => Promise.all(['drafts', 'audiences', 'upload_pieces'].map((table) => countRows(store, table)));

    await forgetUploadsAndDrafts(scope, db.now() + 20 * 60_000);
    expect(await left()).toEqual([1, 1, 1]);
    await forgetUploadsAndDrafts(scope, db.now() + 30 * 60_000);
    expect(await left()).toEqual([0, 0, 1]);
    expect((await call('POST', `/api/drafts/${draft}/launch`)).status).toBe(404);
    await prepare(call, 'two');
    await forgetUploadsAndDrafts(scope, Number.MAX_SAFE_INTEGER);
    expect(await left()).toEqual([0, 0, 0]);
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

  await until(async () => (await call('GET', `/api/campaigns/${id}`)).json.state === 'finished');
  context.expect((await call('DELETE', `/api/campaigns/${id}`)).status).toBeLessThan(300);
  context.expect((await start({ uploads })).error).toMatchObject({ code: 'conflict', campaign: id });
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
