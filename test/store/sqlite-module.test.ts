// Which SQLite is loaded, and what a user is told when there is none.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { sql } from 'kysely';
import { describe, expect, test, vi } from 'vitest';
import { openSqliteFile } from '../../src/store/drivers/sqlite-file.js';
import { newFile, openStore } from './support.js';

const database = new URL('../../dist/store/database.js', import.meta.url).href;

/** Opens a store in a process that cannot load native modules, as after an install that ran no build scripts. */
function openWithoutAddons(before = '') {
  const source = `${before}
    const { Database } = await import('${database}');
    const opening = Database.open(':memory:', { now: Date.now, monotonic: Date.now });
    console.log(await opening.then(() => 'opened', (error) => error.code + ': ' + error.message));`;
  return promisify(execFile)(process.execPath, ['--no-addons', '--input-type=module', '-e', source]);
}

test.skipIf(!process.getBuiltinModule('node:sqlite'))(
  "Node's own needs no native module, and warns of nothing",
  async () => {
    expect(await openWithoutAddons()).toEqual({ stdout: 'opened\n', stderr: '' });
  },
);

test('with neither, the error names the remedies', async () => {
  const { stdout } = await openWithoutAddons(`const { getBuiltinModule } = process;
    process.getBuiltinModule = (name) => (name === 'node:sqlite' ? undefined : getBuiltinModule(name));`);
  expect(stdout).toMatch(/^store-failed: .*Node 22 or newer.*npm rebuild better-sqlite3/);
});

test('commits ask macOS to empty the cache of the drive', async (context) => {
  const { db } = await openStore(context, newFile(context));
  expect((await sql`pragma fullfsync`.execute(db.sql)).rows).toEqual([{ fullfsync: 1 }]);
});

describe('a build with the race in resetting the log', () => {
  const buildOf = (version) =>
    class {
      version = version;
      prepare = () => ({ all: () => [{ version }] });
      close() {}
    };

  /** The version that opens the store, given Node's own and better-sqlite3's. */
  async function chosen(path, builtIn, native) {
    const modules = {
      'node:sqlite': { DatabaseSync: buildOf(builtIn) },
      'node:module': { createRequire: () => () => buildOf(native) },
    };
    const spy = vi.spyOn(process, 'getBuiltinModule').mockImplementation((name) => modules[name]);
    return (await openSqliteFile(path).finally(() => spy.mockRestore())).version;
  }

  test.for(['3.44.5', '3.47.2', '3.50.4', '3.51.2'])('%s gives way to a fixed one', async (version, context) => {
    expect(await chosen(newFile(context), version, '3.53.2')).toBe('3.53.2');
  });

  test.for(['3.44.6', '3.50.7', '3.51.3', '3.54.1'])('%s has the fix', async (version, context) => {
    expect(await chosen(newFile(context), version, '3.53.2')).toBe(version);
  });

  test('serves a store in memory, and never touches a file', async (context) => {
    expect(await chosen(':memory:', '3.50.4', '3.49.2')).toBe('3.50.4');
    const path = newFile(context);
    await expect(chosen(path, '3.50.4', '3.49.2')).rejects.toThrow(
      /SQLite 3\.50\.4 can corrupt.*latest release of Node/,
    );
    expect(existsSync(path)).toBe(false);
  });
});
