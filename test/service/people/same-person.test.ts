// Exports spell one user id in several ways. Opt-outs and lookups must agree with exclusion lists on which are the same.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { hello, tempFolder } from '../../support/harness.js';
import { jobsFor, people } from '../rig.js';

const uuid = '6f9619ff-8b86-d011-b42d-00c04fc964ff';
const exported = ['Ana@Example.com', uuid.toUpperCase(), '12.0', 'AbCd'];
const typed = ['ana@example.COM', uuid, '12', 'abcd'];

test('addresses and UUIDs match in any case, and whole numbers with or without ".0"', async (context) => {
  const { service, prepare, sendFor, ledger } = await jobsFor(context, join(tempFolder(context), 'store.db'));
  const tokens = people(4);
  await service.suppress(typed);
  const { plan, draft } = await prepare(tokens.map((token, index) => ({ token, user_id: exported[index] })));
  await service.launch(draft);
  await sendFor(2000);
  expect(tokens.map((token) => ledger.deliveriesTo(token))).toEqual([0, 0, 0, 1]);
  expect(plan.skipped.suppressed.count).toBe(3);

  const found = await Promise.all(typed.map((who) => service.lookup(who)));
  expect(found.map(({ messages }) => messages.map(({ userId }) => userId))).toEqual([
    ...exported.slice(0, 3).map((id) => [id]),
    [],
  ]);
  expect((await service.suppressions({ who: exported[0] })).suppressions).toMatchObject([{ who: typed[0] }]);
  expect(await service.suppress(['ANA@example.com', 'Ben@example.com', 'ben@example.com'])).toBe(1);
  expect(await service.unsuppress(exported)).toBe(3);
});

async function rig(context) {
  const folder = tempFolder(context);
  const jobs = await jobsFor(context, join(folder, 'store.db'));
  let files = 0;
  function file(content) {
    const path = join(folder, `file-${files++}`);
    writeFileSync(path, content);
    return path;
  }
  return { ...jobs, file };
}

test('padding, decomposed accents and the prefix of a topic make no difference', async (context) => {
  const { service, prepare } = await rig(context);
  await service.suppress(['u7', 'jos\u00e9', '/topics/news']);
  const rows = [' u7 ', 'jose\u0301', 'other'].map((user_id, index) => ({ token: `t${index}`, user_id }));
  expect((await prepare(rows)).plan.skipped.suppressed.count).toBe(2);
  expect((await prepare([{ topic: 'news' }])).plan.toSend).toBe(0);
});

test.for([
  ['two columns of ids', 'token,uid,user_id\na,1,501\nb,501,9', /"uid", "user_id".*`idColumn: NAME`/],
  ['a rounded id', 'token,user_id\na,17\nb,1.23457E+17', /:3 .*spreadsheet/],
])('ids that may not be the real ones stop a send once there are opt-outs: %s', async ([, content, why], context) => {
  const { service, prepare, file } = await rig(context);
  const files = [file(content)];
  await service.addAudience('saved', { files });
  expect((await prepare({ files })).plan.toSend).toBeGreaterThan(0);
  await service.suppress(['501']);
  await expect(prepare({ files })).rejects.toThrow(why);
  await expect(prepare({ saved: 'saved' })).rejects.toThrow(why);
  await expect(prepare({ saved: 'saved' }, { where: ['token!=z'] })).rejects.toThrow(why);
});

test('the ids of a named column, of a key and of whole messages are held against opt-outs', async (context) => {
  const { service, prepare, file, run, sendFor, ledger } = await rig(context);
  const [a, b] = makeTokens(2);
  await service.suppress(['u7']);
  const named = await prepare({ files: [file('token,id,user_id\na,1,u7\nb,u7,9\nc,2,u7')] }, { idColumn: 'user_id' });
  expect(named.plan.toSend).toBe(1);
  const keyed = file(JSON.stringify({ u7: { id: 'phone', token: a }, u8: { id: 'tablet', token: b } }));
  expect((await prepare({ files: [keyed] })).plan).toMatchObject({ toSend: 1, columns: { id: ['id'] } });

  const whole = [
    { token: a, user_id: 'u7', ...hello },
    { message: { token: b, ...hello }, user_id: 'u8' },
  ];
  await run(whole, { message: undefined, idColumn: 'user_id' });
  await sendFor(2000);
  expect([ledger.requests, ledger.deliveriesTo(b)]).toEqual([1, 1]);
});

test('an export of opt-outs excludes by name, and what cannot be matched is reported', async (context) => {
  const { service, prepare, file } = await rig(context);
  const [a, b] = makeTokens(2);
  const rows = { files: [file(`token,user_id\n${a},1\n${b},501`)] };
  const { plan } = await prepare(rows, { exclude: [file('who,category,at,id\n501,,2027-01-01T00:00:00Z,1')] });
  expect(plan.skipped.excluded.at).toEqual([expect.stringMatching(/:3$/)]);

  const withBlank = await prepare(rows, { exclude: [file(`user_id,token\n1,${a}\n501,`)] });
  expect(withBlank.plan.warnings).toEqual([expect.stringMatching(/no target.*: 1, first at .*:3/)]);
  const damaged = { files: [file(Buffer.from('token,user_id\na,jos\xe9', 'latin1'))] };
  await expect(prepare(damaged, { exclude: [file('user_id\njos\u00e9')] })).rejects.toThrow('`encoding`');
  await service.suppress(['jos\u00e9']);
  await expect(prepare(damaged)).rejects.toThrow(/:2 .*`encoding`/);
});
