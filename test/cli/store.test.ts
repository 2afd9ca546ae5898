import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../support/cli.js';
import { emulatorFor, serviceFor, tempFolder } from '../support/harness.js';

test('store copy moves the store, and store restored says what it did and what is lost', async (context) => {
  const cwd = tempFolder(context);
  const run = (...args) => runCli(context, args, { cwd });
  const options = { store: join(cwd, 'old.db') };
  const { service, launch } = await serviceFor(context, await emulatorFor(context), options, { start: false });
  await launch(['a', 'b'], { id: 'sale', atMostOnce: true });
  await service.addKey('cms', { scope: 'admin' });
  await service.close();

  const copied = await run('store', 'copy', 'new.db', '--store', 'old.db', '--json');
  expect([copied.code, copied.json]).toMatchObject([0, { to: expect.stringMatching(/.new\.db$/), pending: 2 }]);
  const refused = await run('status', '--store', 'old.db');
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining(`was moved to ${copied.json.to}`)]);

  const { code, stdout } = await run('store', 'restored', '--store', 'new.db');
  expect(code).toBe(0);
  for (const words of [/sale \(paused\).* 2 +2 +end unknown/, /Revoked.*cms \(admin\)/, /Opt-outs/, /Erasures/])
    expect(stdout).toMatch(words);
});
