// An opt-out that is misread matches nobody, and nothing later shows it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readNames } from '../../src/cli/given-people.js';
import { makeTokens } from '../../src/emulator/index.js';
import { tempFolder } from '../support/harness.js';

const [token] = makeTokens(1);

function read(context, text, flags = {}) {
  const path = join(tempFolder(context), 'opt-outs.csv');
  writeFileSync(path, text);
  return readNames(path, flags);
}

test.for([
  ['user_id;name\r\nu5;Ana\r\nu6;Ben\r\n', {}, ['u5', 'u6']],
  ['name\tmember\nLee, Ana\tu5\n', { column: 'member' }, ['u5']],
  ['name|member\nAna|u5\n', { column: 'member' }, ['u5']],
  ['id,User ID,reason\n1,u5,asked\n', {}, ['u5']],
  ['user_id,topic\nu5,news\n', {}, ['u5']],
  [`user_id,token\nu5,${token}\n`, {}, [token]],
  [`user_id,token\nu5,${token}\nu6,\n`, { column: 'user_id' }, ['u5', 'u6']],
  ['auth0|1\nauth0|2', {}, ['auth0|1', 'auth0|2']],
  ['user_id\nauth0|1\nauth0|2', {}, ['auth0|1', 'auth0|2']],
  ['Email\nana@example.com\n', {}, ['ana@example.com']],
  ['Opt-outs in January\n\nUser ID\nu5\n', {}, ['u5']],
  ['Opt-outs\n\nuser_id,reason\nu5,asked\n', {}, ['u5']],
  ['+---------+\n| user_id |\n+---------+\n| u2      |\n+---------+\n', {}, ['u2']],
  [' user_id\n---------\n u2\n(1 row)\n', {}, ['u2']],
  [`ana\nben\n${token}\n`, {}, ['ana', 'ben', token]],
  ['ana\ntopic\nben\n', {}, ['ana', 'topic', 'ben']],
  ['"a22"\n', {}, ['a22']],
  ['["u9", 17]', {}, ['u9', '17']],
  ['{"userId":"u9","category":"Gold tier, yearly"}\n', {}, ['u9']],
  [Buffer.from('jos\xe9', 'latin1'), { encoding: 'windows-1252' }, ['josé']],
])('reads %j', async ([text, flags, names], context) => {
  expect((await read(context, text, flags)).names).toEqual(new Map([[undefined, names]]));
});

test.for([
  `who,category,at,id\nu5,Topic,2027-01-01T00:00:00Z,3\n'+4915112345678,,2027-01-01T00:00:00Z,2\n${token},,2027-01-01T00:00:00Z,1\n`,
  ['{"who":"u5","category":"topic"}', '{"who":"+4915112345678","category":null}', `{"who":"${token}"}`].join('\n'),
])('an export keeps its categories (%#)', async (text, context) => {
  expect([...(await read(context, text)).names]).toEqual([
    ['topic', ['u5']],
    [undefined, ['+4915112345678', token]],
  ]);
  await expect(read(context, text, { category: 'offers' })).rejects.toThrow('categories of its own');
});

test('says which column it read, and what it passed over', async (context) => {
  expect((await read(context, 'name,user_id\nAna,u5\nBen,NULL\n')).notes).toEqual([
    expect.stringContaining('the column "user_id"'),
    expect.stringMatching(/1 row with a word.*:3/),
  ]);
});

test.for([
  ['member;name\r\nu5;Ana\r\n', 'Name one with `column`'],
  ['id,member\n1,u5\n', 'Name one with `column`'],
  ['uid,customer_id\n1,2\n', /"uid", "customer_id".*`column`/],
  [`user_id,token\nu5,${token}\nu6,\n`, /:3 has a user id and no target/],
  ['a16, a17\n', 'Name one with `column`'],
  [`u1\n"u2\n${'u3\n'.repeat(1000)}`, /line 2: a quote is not closed/],
  ['u1\n"u2\nu3\nu4"\nu5\n', /:2 .*several lines/],
  ['user_id\n17\n1.23457E+17\n', /:3 .* a spreadsheet has rounded/],
  [Buffer.from('jos\xe9', 'latin1'), /:1 .*`encoding`/],
])('refuses %j', async ([text, why], context) => {
  await expect(read(context, text)).rejects.toThrow(why);
});
