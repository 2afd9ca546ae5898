// An opt-out that is misread matches nobody, and nothing later shows it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readNames } from '../../src/cli/commands/suppress-file.js';
import { tempFolder } from '../support/harness.js';

async function read(context, text, options = {}) {
  const path = join(tempFolder(context), 'opt-outs.csv');
  writeFileSync(path, text);
  return (await readNames(path, options)).get(undefined);
}

test.for([
  ['user_id;name\r\nu5;Ana\r\nu6;Ben\r\n', { column: 'user_id' }, ['u5', 'u6']],
  ['name\tuser_id\nLee, Ana\tu5\n', { column: 'user_id' }, ['u5']],
  ['name|user_id\nAna|u5\n', { column: 'user_id' }, ['u5']],
  ['who,category\nu5,offers\nu6,\n', { column: 'who' }, ['u6']],
  ['auth0|1\nauth0|2', {}, ['auth0|1', 'auth0|2']],
  ['Email\nana@example.com\n', {}, ['ana@example.com']],
])('reads %j', async ([text, options, names], context) => {
  expect(await read(context, text, options)).toEqual(names);
});

test.for([
  ['user_id;name\r\nu5;Ana\r\n', 'Name one with --column'],
  ['user_id\n17\n1.23457E+17\n', /:3: .* a spreadsheet has rounded/],
  [Buffer.from('jos\xe9', 'latin1'), /:1: .*not UTF-8/],
  ['["u9"]', 'JSON list'],
  ['{"token":"a"}\n', 'no "who"'],
])('refuses %j', async ([text, why], context) => {
  await expect(read(context, text)).rejects.toThrow(why);
});
