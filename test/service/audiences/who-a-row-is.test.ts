// Who a row is gets decided once. The plan, the results, opt-outs, exclusions and lookups all go by that decision.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import papa from 'papaparse';
import { describe, expect, test } from 'vitest';
import { looksLikeToken } from '../../../src/audience/columns/targets.js';
import { exportResults } from '../../../src/client/export.js';
import { makeTokens } from '../../../src/emulator/index.js';
import { sheetXml, workbook } from '../../audience/support.js';
import { hello, tempFolder } from '../../support/harness.js';
import { jobsFor, silent } from '../rig.js';

async function rig(context) {
  const folder = tempFolder(context);
  const jobs = await jobsFor(context, join(folder, 'store.db'));
  let count = 0;
  function file(content) {
    const path = join(folder, `file-${count++}`);
    writeFileSync(path, content);
    return path;
  }
  return {
    ...jobs,
    file,
    files: (...contents) => ({ files: contents.map(file) }),
    plan: (to, more = {}) => jobs.service.plan({ message: hello, to, ...more }),
    async results(id) {
      const rows = [];
      for await (const page of jobs.service.results(id)) rows.push(...page);
      return rows;
    },
  };
}

const lines = (records) => records.map((record) => JSON.stringify(record)).join('\n');
const flat = (users, name) =>
  users.flatMap(({ userId, devices }) => devices.map(({ id, token }) => ({ id, [name]: userId, token })));
const owners = (users, name) => users.map(({ userId, devices }) => ({ [name]: userId, devices }));
const eachDevice = (shape) => (users, name) => lines(flat(users, name).map((row) => shape(row, name)));

/** Each writes the same users, with `name` for the column of their ids. */
const formats = {
  csv: (users, name) => papa.unparse(flat(users, name)),
  tsv: (users, name) => papa.unparse(flat(users, name), { delimiter: '\t' }),
  xlsx: (users, name) =>
    workbook({ Users: sheetXml([['id', name, 'token'], ...flat(users, name).map(Object.values)]) }),
  parquet(users, name) {
    const rows = flat(users, name);
    const columnData = Object.keys(rows[0]).map((key) => ({
      name: key,
      data: rows.map((row) => row[key]),
      type: 'STRING',
    }));
    return new Uint8Array(parquetWriteBuffer({ columnData }));
  },
  ndjson: eachDevice((row) => row),
  array: (users, name) => JSON.stringify(flat(users, name)),
  wrapped: (users, name) => JSON.stringify({ results: flat(users, name) }),
  envelope: eachDevice((row) => ({ id: row.id, data: row })),
  devices: (users, name) => lines(owners(users, name)),
  wrappedDevices: (users, name) => JSON.stringify({ users: owners(users, name) }),
  devicesInCell: (users, name) =>
    papa.unparse(owners(users, name).map((owner) => ({ ...owner, devices: JSON.stringify(owner.devices) }))),
  userObject: eachDevice((row, name) => ({ user: { id: row[name] }, device: { id: row.id, token: row.token } })),
  referred: eachDevice((row, name) => ({ referrer: { [name]: row.id }, ...row })),
  mongo: eachDevice(({ id, ...row }, name) => ({ _id: { $oid: id }, ...row, [name]: { $oid: row[name] } })),
  dynamo: eachDevice((row) => ({ Item: Object.fromEntries(Object.entries(row).map(([key, S]) => [key, { S }])) })),
  keyedByUser: (users) =>
    JSON.stringify({ users: Object.fromEntries(users.map(({ userId, devices }) => [userId, { devices }])) }),
  keyedByToken: (users, name) =>
    JSON.stringify(Object.fromEntries(flat(users, name).map(({ token, ...row }) => [token, row]))),
};

const spellings = [(n) => `${n}`, (n) => `auth0|${n}`, (n) => `é${n}@example.com`, (n) => `${'x'.repeat(300)}${n}`];
const populations = fc.record({
  name: fc.constantFrom('user_id', 'userId', 'uid', 'External ID', 'customer_id'),
  spell: fc.constantFrom(...spellings),
  deviceCounts: fc.array(fc.integer({ min: 1, max: 3 }), { minLength: 3, maxLength: 5 }),
  turn: fc.nat(4),
});

test('the same people are the same in every format and nesting', { timeout: 120_000 }, async (context) => {
  const property = fc.asyncProperty(populations, async ({ name, spell, deviceCounts, turn }) => {
    const { service, file, files, prepare, results, sendFor, ledger } = await rig(context);
    const tokens = makeTokens(15);
    const userIdAt = (n) => spell(100 + ((n + turn) % deviceCounts.length));
    // Each device's own id is another user's, so that taking one for the other shows.
    const users = deviceCounts.map((length, n) => ({
      userId: userIdAt(n),
      devices: Array.from({ length }, () => ({ id: userIdAt(n + 1), token: tokens.pop() })),
    }));
    const [optedOut, excluded] = users;
    const reasonOf = (user) => (user === optedOut ? 'suppressed' : user === excluded ? 'excluded' : undefined);
    const expected = users.flatMap((user) => user.devices.map(({ token }) => [token, reasonOf(user), user.userId]));
    await service.suppress([optedOut.userId]);
    const exclude = [file(`${excluded.userId}\n`)];

    // A key that looks like a token is taken for one.
    const possible = Object.entries(formats).filter(([id]) => id !== 'keyedByUser' || !looksLikeToken(optedOut.userId));
    const sources = possible.map(([id, write]) => [id, files(write(users, name))]);
    await service.addAudience('saved', files(formats.devices(users, name)));
    sources.push(['rows', { rows: flat(users, name) }], ['saved', { saved: 'saved' }]);
    for (const [id, to] of sources) {
      const { plan, draft } = await prepare(to, { id, exclude, message: { data: { id } } });
      const toSend = expected.filter(([, reason]) => !reason).length;
      expect(plan, id).toMatchObject({ userIds: { kind: 'column' }, toSend });
      await service.launch(draft);
    }
    await sendFor(10_000);

    for (const [id] of sources)
      expect((await results(id)).map((row) => [row.target, row.reason, row.userId]).sort(), id).toEqual(
        expected.toSorted(),
      );
    for (const [token, reason] of expected) expect(ledger.deliveriesTo(token)).toBe(reason ? 0 : sources.length);
    for (const { userId, devices } of users) {
      const { messages } = await service.lookup(userId);
      expect(messages.map((found) => [found.campaign, found.target, found.userId]).sort()).toEqual(
        sources.flatMap(([id]) => devices.map(({ token }) => [id, token, userId])).sort(),
      );
    }
  });
  await fc.assert(property, { seed: 23, numRuns: 8, endOnFailure: true });
});

const [a, b] = makeTokens(2);

test("a row keeps its own id, whole, and that is never taken for its user's", async (context) => {
  const { service, files, run, results, sendFor } = await rig(context);
  const long = 'd'.repeat(300);
  await service.suppress(['2']);
  await run(files(`id,user_id,token\n2,3,${a}\n${long},2,${b}\n`), { id: 'both' });
  await sendFor(2000);
  expect(await results('both')).toMatchObject([
    { id: '2', outcome: 'accepted' },
    { id: long, reason: 'suppressed' },
  ]);

  let exported = '';
  for await (const text of exportResults(service.results('both'), 'csv')) exported += text;
  await service.suppress(['3']);
  expect(await service.plan({ message: silent, to: files(exported) })).toMatchObject({
    toSend: 0,
    userIds: { columns: ['userId'] },
  });
});

test('a column that first appears deep in a file counts', async (context) => {
  const { service, files, plan } = await rig(context);
  const early = makeTokens(252).slice(2);
  const endingIn = (last, ids = {}) =>
    files(lines([...early.map((token) => ({ token, ...ids })), { token: a, ...last }]));
  await service.suppress(['u2']);
  const found = { userIds: { kind: 'column', columns: ['user_id'] }, toSend: 250 };
  expect(await plan(endingIn({ user_id: 'u2' }))).toMatchObject(found);
  expect(await plan(endingIn({ id: 'd2', user_id: 'u2' }, { user_id: 'u1' }))).toMatchObject(found);
  await expect(plan(endingIn({ uid: 'u2' }, { user_id: 'u1' }))).rejects.toThrow('"user_id", "uid"');
});

describe('user ids that are not sure', () => {
  test.for([
    ['a token list', [a], 'absent'],
    ['a column of another name', [`member_no,token\n2,${a}`], 'absent'],
    ['a bare id', [`id,account_id,token\n2,3,${a}`], 'absent'],
    ['one file of two', [`user_id,token\n2,${a}`, b], 'absent'],
    ['keys of devices', [JSON.stringify({ devices: { d1: { token: a }, d2: { token: b } } })], 'absent'],
    ['two columns', [`uid,customer_id,token\n2,3,${a}`], 'ambiguous'],
    ['a rounded id', [`user_id,token\n1.23457E+17,${a}`], 'damaged'],
    ['a list for an id', [lines([{ user_id: [2, 3], token: a }])], 'damaged'],
    ['an id too long to opt out', [`user_id,token\n${'u '.repeat(3000)},${a}`], 'damaged'],
  ])('stop a campaign only once an opt-out by user id covers it: %s', async ([, contents, kind], context) => {
    const { service, files, plan } = await rig(context);
    const to = files(...contents);
    await service.suppress([makeTokens(3)[2], '/topics/news']);
    await service.suppress(['2'], { category: 'offers' });
    expect((await plan(to)).userIds.kind).toBe(kind);
    await expect(plan(to, { category: 'offers' })).rejects.toThrow(/`idColumn: NAME`.*`idColumn: none`/);
    expect((await plan(to, { category: 'offers', idColumn: 'none' })).userIds.kind).toBe('none');
  });

  test('are no concern of topics, or of a message with its own target', async (context) => {
    const { service, plan } = await rig(context);
    await service.suppress(['2']);
    expect((await plan({ rows: [{ topic: 'news' }] })).toSend).toBe(1);
    expect((await plan(undefined, { message: { token: a, ...hello } })).toSend).toBe(1);
  });

  test('stop a list that excludes people, even if some rows have ids like theirs', async (context) => {
    const { file, files, plan } = await rig(context);
    const to = files(`user_id,token\nu1,${a}`, b);
    await expect(plan(to, { exclude: [file('u1\nu2\n')] })).rejects.toThrow('user ids are not found in');
  });

  test('stop a list that excludes both tokens and people', async (context) => {
    const { file, plan } = await rig(context);
    const exclude = [file(`${a}\nu2\n`)];
    await expect(plan({ rows: [a, b] }, { exclude })).rejects.toThrow('`idColumn: none`');
    expect((await plan({ rows: [a, b] }, { exclude, idColumn: 'none' })).toSend).toBe(1);
  });
});

describe('a saved audience', () => {
  const members = `id,member_no,token\n2,3,${a}\n3,2,${b}\n`;

  test('can be given its id column when it is sent to', async (context) => {
    const { service, files, plan } = await rig(context);
    await service.addAudience('fans', files(members));
    await service.suppress(['2']);
    await expect(plan({ saved: 'fans' })).rejects.toThrow('`idColumn: NAME`');
    await expect(plan({ saved: 'fans' }, { idColumn: 'member' })).rejects.toThrow('no column "member"');
    const { skipped } = await plan({ saved: 'fans' }, { idColumn: 'member_no' });
    expect(skipped.suppressed.at).toEqual([expect.stringMatching(/:3$/)]);
  });

  test('keeps the id column that it was given when it is replaced', async (context) => {
    const { service, files } = await rig(context);
    const save = async (content, options = {}) => (await service.addAudience('fans', files(content), options)).userIds;
    await save(members, { idColumn: 'member_no' });
    expect(await save(members)).toMatchObject({ kind: 'column', columns: ['member_no'] });
    await expect(save(`${a}\n${b}`)).rejects.toThrow('no column "member_no"');
    await save(`${a}\n${b}`, { idColumn: 'none' });
    expect((await save(`${a}\n${b}`)).kind).toBe('none');
    expect((await save(members.replace('member_no', 'uid'))).columns).toEqual(['uid']);
    expect((await save(members.replace('member_no', 'user_id'))).columns).toEqual(['user_id']);
  });
});

test('a row with a blank zone needs a default zone', async (context) => {
  const { files, plan } = await rig(context);
  const to = files(`token,timezone\n${a},Asia/Tokyo\n${b},\n`);
  await expect(plan(to, { nightHours: '22:00-08:00' })).rejects.toThrow(/:3: .*`defaultZone`/);
  const { zones } = await plan(to, { nightHours: '22:00-08:00', defaultZone: 'Europe/Paris' });
  expect(zones).toMatchObject({ unknownRows: 1, defaultZone: 'Europe/Paris' });
});
