// Rows that are read again from the store, as a saved audience or for a resend, are judged as their files would be.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { Database } from '../../../src/store/database.js';
import { emulatorFor, serviceFor, tempFolder } from '../../support/harness.js';
import { jobsFor } from '../rig.js';

const [a, b, c] = makeTokens(3);
const accepted = (campaign) => ({ campaign, outcomes: ['accepted'] });
const refusal = (words) => ({ code: 'invalid-input', message: expect.stringContaining(words) });

async function rigFor(context) {
  const emulator = await emulatorFor(context, { ledger: 'full' });
  const { service, run } = await serviceFor(context, emulator);
  const folder = tempFolder(context);
  return {
    service,
    /** The tokens that the campaign arrives at. */
    async reach(to, request = {}) {
      await run(to, { again: true, ...request });
      return new Set(emulator.ledger.log.splice(0).map(({ message }) => message.token));
    },
    file(name, ...lines) {
      writeFileSync(join(folder, name), `${lines.join('\n')}\n`);
      return join(folder, name);
    },
  };
}

test('a column that is blank in every row is still a column', async (context) => {
  const { service, reach, file } = await rigFor(context);
  const files = [file('users.csv', 'token,opted_out,lane', `${a},,`, `${b},,`)];
  await service.addAudience('all', { files });
  const request = { where: ['opted_out!=true'], priorityColumn: 'lane' };
  expect(await reach({ files }, { id: 'first', ...request })).toEqual(new Set([a, b]));
  for (const to of [{ saved: 'all' }, accepted('first')]) {
    expect(await reach(to, request)).toEqual(new Set([a, b]));
    await expect(reach(to, { where: ['optout_at!=true'] })).rejects.toMatchObject(refusal('no column "optout_at"'));
  }
});

test('a resend can use a locale column that the first campaign named and did not need', async (context) => {
  const emulator = await emulatorFor(context, { ledger: 'full' });
  const { service, run } = await serviceFor(context, emulator);
  await service.addAudience('all', { rows: [{ token: a, speaks: 'de' }] });
  await run({ saved: 'all' }, { id: 'first', localeColumn: 'speaks' });
  const message = { notification: { title: 'Hi' }, locales: { de: { notification: { title: 'Hallo' } } } };
  await run(accepted('first'), { message, localeColumn: 'speaks' });
  expect(emulator.ledger.log.at(-1).message.notification.title).toBe('Hallo');
});

test('a column that one of the saved files lacks cannot choose rows or name people', async (context) => {
  const { service, reach, file } = await rigFor(context);
  const files = [
    file('eu.csv', 'token,opted_out,account,Plan', `${a},1,7,pro`),
    file('none.csv', 'token'),
    file('us.csv', 'token,unsubscribed,plan', `${b},1,`),
  ];
  await service.addAudience('all', { files });
  for (const [request, column] of [
    [{ where: ['opted_out!=true'] }, 'opted_out'],
    [{ idColumn: 'account' }, 'account'],
  ])
    await expect(reach({ saved: 'all' }, request)).rejects.toMatchObject(refusal(`us.csv has no column "${column}"`));
  expect(await reach({ saved: 'all' }, { where: ['plan=pro'] })).toEqual(new Set([a]));
});

test('a saved file has a column that only its last record names', async (context) => {
  const { service, reach, file } = await rigFor(context);
  const records = [...makeTokens(600, 2).map((token) => ({ token })), { token: b, vip: true }];
  const files = [
    file('eu.csv', 'token,vip', `${a},1`),
    file('us.ndjson', ...records.map((one) => JSON.stringify(one))),
  ];
  await service.addAudience('all', { files });
  expect(await reach({ saved: 'all' }, { where: ['vip=true'] })).toEqual(new Set([a, b]));
});

const sharing = [
  { token: a, user_id: '1', account: '20' },
  { token: a, user_id: '2', account: '30' },
  { token: b, user_id: '3', account: '40' },
];

test('a resend leaves out a shared device when its other user is excluded', async (context) => {
  const { reach, file } = await rigFor(context);
  await reach(sharing, { id: 'first' });
  expect(await reach(accepted('first'), { exclude: [file('list.csv', 'user_id', '2')] })).toEqual(new Set([b]));
  await reach([{ token: c, user_id: '2' }], { id: 'other' });
  expect(await reach(accepted('first'), { excludeCampaigns: ['other'] })).toEqual(new Set([b]));
});

test('another id column replaces all the user ids of a shared device', async (context) => {
  const { service, reach } = await rigFor(context);
  await service.addAudience('all', { rows: sharing });
  await service.suppress(['2']);
  for (const idColumn of ['account', 'none'])
    for (const to of [sharing, { saved: 'all' }]) expect(await reach(to, { idColumn })).toEqual(new Set([a, b]));
});

test('a resend may name the id column that its first campaign had', async (context) => {
  const { service, reach } = await rigFor(context);
  await reach(sharing, { id: 'first', idColumn: 'account' });
  await service.suppress(['30']);
  expect(await reach(accepted('first'), { idColumn: 'account' })).toEqual(new Set([b]));
});

test('excludeCampaigns refuses user ids that are ambiguous, if the campaign reached people', async (context) => {
  const { reach } = await rigFor(context);
  await reach([{ token: a, user_id: 'ana' }], { id: 'people' });
  await reach([c], { id: 'devices' });
  const rows = [{ token: b, user_id: 'ana', external_id: 'x' }];
  const excludeCampaigns = ['people'];
  await expect(reach(rows, { excludeCampaigns })).rejects.toMatchObject({ code: 'invalid-input', option: 'idColumn' });
  expect(await reach(rows, { excludeCampaigns, idColumn: 'user_id' })).toEqual(new Set());
  expect(await reach(rows, { excludeCampaigns, idColumn: 'none' })).toEqual(new Set([b]));
  expect(await reach(rows, { excludeCampaigns: ['devices'] })).toEqual(new Set([b]));
});

test.for(['lookup_index', 'shared_devices'])(
  'an audience whose %s a failover has lost is not sent to',
  async (table, context) => {
    const store = join(tempFolder(context), 'store.db');
    const { service, prepare } = await jobsFor(context, store);
    const { draft } = await prepare(['ann', 'bo'].map((user_id) => ({ token: a, user_id })));
    const db = await Database.open(store, systemClock);
    context.onTestFinished(() => db.close());
    await db.write((trx) => trx.deleteFrom(table).execute());
    await expect(service.launch(draft)).rejects.toMatchObject({
      code: 'store-failed',
      message: expect.stringContaining('lost part of the audience'),
    });
  },
);
