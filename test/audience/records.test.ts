import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { A, B, C, collect, fid, read, targets, token } from './support.js';

const lines = (...records: unknown[]) => records.map((record) => JSON.stringify(record)).join('\n');

test.each([
  ['NDJSON with a comment', `// export\n${lines({ fcmToken: A }, { fcmToken: B })}`],
  ['an array of strings', JSON.stringify([A, B], null, 2)],
  ['an array of objects', JSON.stringify([{ address: A }, { address: B }])],
  ['a wrapped array', JSON.stringify({ users: [{ token: A }, { token: B }] }, null, 2)],
  ['an array in a record', lines({ id: 1, tokens: [A, B] })],
  ['tokens as keys', lines({ fcmTokens: { [A]: true, [B]: true } })],
  ['tokens beside installation IDs', lines({ tokens: [A, B], fids: [fid, fid] })],
  ['a nested topic', lines({ token: A }, { token: B, settings: { topic: 'news' } })],
])('reads %s', async (_, content) => {
  expect(await targets(content)).toEqual([A, B]);
});

describe('keyed records', () => {
  const [first, second] = ['-NxK3fQ9aZ7bT2mLp0Rs', '-NxK4gR0bA8cU3nMq1St'];

  test.each([
    ['by user', { users: { u1: { fcmToken: A }, u2: { fcmToken: B } }, settings: { a: 1 } }],
    ['by user, to a token', { u1: A, u2: B }],
    ['by user, to tokens as keys', { tokens: { u1: { [A]: true }, u2: { [B]: true } } }],
    ['by user and then by device', { u1: { [first]: { token: A } }, u2: { [second]: { token: B } } }],
    ['by token', { [A]: { uid: 'u1' }, [B]: { uid: 'u2' } }],
  ])('%s, cut anywhere', async (_, content) => {
    expect(await read(JSON.stringify(content, null, 1), {}, 1)).toMatchObject([
      { target: A, id: 'u1', row: 1 },
      { target: B, id: 'u2', row: 2 },
    ]);
  });

  test('may be more than one record could hold', async () => {
    const users = Array.from({ length: 900 }, (_, at) => [`u${at}`, { token: token(at), bio: 'x'.repeat(10_000) }]);
    const rows = await read(JSON.stringify({ users: Object.fromEntries(users) }));
    expect(rows.map(({ id, target }) => [id, target])).toEqual(users.map(([id, user]) => [id, user.token]));
  });

  test('are refused when the file is cut short, or has tokens elsewhere too', async () => {
    const users = { u1: { token: A }, u2: { token: B, bio: 'x'.repeat(200_000) } };
    await expect(read(JSON.stringify({ users }).slice(0, -1))).rejects.toThrow(/never closed/);
    await expect(read(JSON.stringify({ users, staff: [C] }))).rejects.toThrow(/both "users" and "staff" hold tokens/);
  });

  test('within a record are found by their generated keys, or named with a wildcard', async () => {
    const generated = lines({ devices: { [first]: { token: A } } }, { devices: { [second]: { token: B } } });
    expect(await targets(generated)).toEqual([A, B]);
    const named = lines({ id: 1, devices: { phone: { token: A }, tablet: { token: B } } });
    await expect(read(named)).rejects.toThrow('or all of them with the path "devices.*.token"');
    expect(await targets(named, { column: 'devices.*.token' })).toEqual([A, B]);
  });

  test("are not seen in one user's record", async () => {
    expect(await targets(JSON.stringify({ address: A, line1: 'a', line2: 'b' }))).toEqual([A]);
    const rows = await read(JSON.stringify({ name: 'Ada', tokens: { [A]: true } }), { keep: ['name'] });
    expect(rows).toMatchObject([{ target: A, fields: { name: 'Ada' } }]);
  });
});

test('each target in an array sees its own item', async () => {
  const devices = [
    { os: 'ios', token: A, fid },
    { os: 'web', fid },
    { os: 'android', token: B },
  ];
  const rows = await read(lines({ external_id: 'u1', devices }), { keep: ['devices.os', 'os'] });
  expect(rows.map(({ target, id, fields }) => [target, id, fields?.os, fields?.['devices.os']])).toEqual([
    [A, 'u1', 'ios', 'ios'],
    [B, 'u1', 'android', 'android'],
    [fid, 'u1', 'web', 'web'],
  ]);
});

test('a path settles ambiguity, and a wrong one lists the paths', async () => {
  const content = lines({ old: A, devices: [{ token: B }, { token: C }] });
  await expect(read(content)).rejects.toThrow(/"old", "devices.token".*`column`/);
  expect(await targets(content, { column: 'devices[].token' })).toEqual([B, C]);
  await expect(read(content, { column: 'device.token' })).rejects.toThrow(/no column.*"devices.token"/);
});

test('finds targets that first appear far into the file', async () => {
  const found = await targets(lines(...Array(500).fill({ devices: [] }), { devices: [{ token: A }] }, { fid }));
  expect(found.slice(499)).toEqual(['empty', A, fid]);
});

test('topics followed by devices with topics are ambiguous', async () => {
  const content = lines(...Array(300).fill({ topic: 'news' }), { topic: 'news', token: A });
  await expect(read(content)).rejects.toThrow(/"token", "topic".*`column`/);
});

test('ids keep every digit', async () => {
  const rows = await read(`[{"_id":{"$oid":"ab12"},"token":"${A}"},{"id":9007199254740993,"token":"${B}"}]`);
  expect(rows).toMatchObject([
    { id: 'ab12', row: 1 },
    { id: '9007199254740993', row: 2 },
  ]);
});

test('any record comes back, however the bytes arrive', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'\\"{}[],#\né') });
  const property = fc.asyncProperty(fc.array(text), fc.integer({ min: 1, max: 30 }), async (texts, size) => {
    const records = texts.map((value) => ({ token: 'tok-1', data: { value } }));
    for (const content of [JSON.stringify(records), lines(...records)]) {
      const rows = await read(content, { keep: ['data'] }, size);
      expect(rows.map(({ fields }) => fields?.data)).toEqual(records.map(({ data }) => data));
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test("reads a caller's own strings and objects", async () => {
  async function* cursor() {
    yield { user_id: 7n, push_token: A, visits: 3n };
    yield { user_id: 8n, push_token: null };
  }
  expect(await collect({ rows: cursor() }, { keep: ['visits'] })).toEqual([
    { kind: 'token', target: A, file: 0, row: 1, id: '7', userId: '7', fields: { visits: '3' } },
    { kind: 'token', target: '', file: 0, row: 2, id: '8', userId: '8', skip: 'empty' },
  ]);
  expect(await collect({ rows: ['tok-1', null] })).toMatchObject([{ target: 'tok-1' }, { skip: 'empty' }]);
});

test('whole messages carry their own targets', async () => {
  const good = { message: { topic: 'news', data: { a: '1' } } };
  expect(await read(lines(good), { messages: true })).toEqual([
    { kind: 'topic', target: 'news', file: 0, row: 1, message: '{"data":{"a":"1"}}' },
  ]);
  const bad = lines(good, { token: A, notification: { title: [] } });
  await expect(read(bad, { messages: true })).rejects.toThrow(/input, row 2: .*notification\.title/);
  await expect(read(lines({ data: { a: '1' } }), { messages: true })).rejects.toThrow(/row 1: .*needs a token/);
  await expect(read(A, { messages: true })).rejects.toThrow(/not JSON/);
});

test.each([
  ['a table', { name: 'devices', data: [{ Name: 'Ana', token: A }, { token: B }] }, ['Ana', undefined]],
  ['a list of people', { name: 'export', fans: [{ user_id: 1, name: 'Ana', token: A }] }, ['Ana']],
  [
    'a table of people with devices',
    { name: 'fans', rows: [{ name: 'Ana', devices: [{ name: 'Pixel', token: A }] }] },
    ['Ana'],
  ],
  ['a user', { user_id: 1, name: 'Ana', items: [{ name: 'Pixel', token: A }] }, ['Ana']],
  ['a person with no id', { name: 'Ana', devices: [{ name: 'Pixel', token: A }] }, ['Ana']],
])("in %s, a name is the person's", async (_, record, names) => {
  const rows = await read(JSON.stringify([{ ...record, plan: 'pro' }]), { keep: ['name', 'plan'] });
  expect(rows.map(({ fields }) => fields)).toEqual(names.map((name) => ({ name, plan: 'pro' })));
});

test('a whole message is refused rather than changed, and its user id may be a long number', async () => {
  const message = (members) => read(`{"token":"${A}",${members}}`, { messages: true, idColumn: 'uid' });
  await expect(message('"data":{"a":"1","a":"2"}')).rejects.toThrow('line 1: the key "a" is given twice');
  await expect(message('"apns":{"payload":{"id":9007199254740993}}')).rejects.toThrow('beyond 2^53');
  expect(await message('"uid":9007199254740993')).toMatchObject([{ userId: '9007199254740993' }]);
});
