import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { postgresLabel, storeKind } from '../../src/contract/store-location.js';
import { runCli } from '../support/cli.js';
import { tempFolder } from '../support/harness.js';
import { openStore } from './support.js';

test.for([
  'jdbc:postgresql://127.0.0.1/app?password=secret',
  'jdbc:postgresql:app?password=secret',
  'postgresql+psycopg://me:secret@127.0.0.1/app',
  'postgress://me:secret@127.0.0.1/app',
  'postgres:/me:secret@127.0.0.1/app',
  'postgres//me:secret@127.0.0.1/app',
  'postgres:\\\\me:secret@127.0.0.1/app',
  '"postgres://me:secret@127.0.0.1/app"',
  'DATABASE_URL=postgres://me:secret@127.0.0.1/app',
  'postgres://me:pass/secret@127.0.0.1/app',
  'postgres://me:12/secret@127.0.0.1/app',
  'postgres://me:12#secret@127.0.0.1/app',
  'host=127.0.0.1 user=me password=secret',
  'Server=127.0.0.1;User Id=me;Password=secret',
  'me:secret@127.0.0.1/app',
  '127.0.0.1:5432/app',
  'sqlite:store.db',
  'file:store.db?key=secret',
  '$DATABASE_URL',
])('%s is refused, and not repeated', (location) => {
  expect(() => storeKind(location)).toThrow(
    expect.objectContaining({ code: 'invalid-input', message: expect.not.stringContaining('secret') }),
  );
});

test.for([
  'store.db',
  'postgres/store.db',
  'C:\\data\\me@work\\store.db',
  'C:/data/store.db',
  '\\\\?\\C:\\data\\store.db',
  '/home/me@work/2027-01-01T10:00/store.db',
  'data/host=a/store.db',
  './odd:name.db',
])('%s is a file', (location) => {
  expect(storeKind(location)).toBe('sqlite');
});

test("a PostgreSQL store's label has no password", () => {
  const urls = ['postgresql://me:p%2Fw@127.0.0.1:5/app?password=a@b', 'POSTGRES://me:secret@/app?host=/run/postgresql'];
  expect(urls.map(storeKind)).toEqual(['postgres', 'postgres']);
  expect(urls.map(postgresLabel)).toEqual(['postgres://127.0.0.1:5/app', 'postgres://localhost/app']);
});

test('a URL of another database is not taken for a path', async (context) => {
  await expect(openStore(context, 'mysql://me:secret@127.0.0.1/db')).rejects.toThrow(/URL, not a mysql:\/\/ URL$/);
});

test('a connection string in a flag or a config makes no file, and its password is not printed', async (context) => {
  const cwd = tempFolder(context);
  const store = 'jdbc:postgresql://127.0.0.1/app?password=secret';
  writeFileSync(join(cwd, 'config.json'), JSON.stringify({ store }));
  for (const args of [
    ['--store', store],
    ['--config', 'config.json'],
  ]) {
    const { code, stdout, stderr } = await runCli(context, ['status', ...args], { cwd });
    expect([code, stderr]).toEqual([2, expect.stringContaining('not a jdbc:postgresql:// URL')]);
    expect(stdout + stderr).not.toContain('secret');
  }
  expect(readdirSync(cwd)).toEqual(['config.json']);
});
