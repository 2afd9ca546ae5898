// Which SQLite is loaded, and what a user is told when there is none.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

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
  expect(stdout).toMatch(/^store-failed: .*Node 22\.13 or newer.*npm rebuild better-sqlite3/);
});
