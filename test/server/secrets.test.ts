import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { secretVariable, settingVariables } from '../../src/client/secrets.js';
import { readServerConfig } from '../../src/server/config.js';
import { tempFolder } from '../support/harness.js';

test('a secret can come from a file, and no error shows it', async (context) => {
  const { expect } = context;
  const folder = tempFolder(context);
  const file = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const env = { PUSHPACE_STORE_FILE: file('url', 'postgres://u:p@db/push\n'), PUSHPACE_CREDENTIALS_FILE: 'key.json' };
  expect(await settingVariables(env)).toMatchObject({
    PUSHPACE_STORE: 'postgres://u:p@db/push',
    PUSHPACE_CREDENTIALS: 'key.json',
  });
  await expect(settingVariables({ ...env, PUSHPACE_STORE: 'a.db' })).rejects.toThrow('not both');
  for (const [path, words] of [
    ['the-secret-itself', 'KEY_FILE: there is no such file'],
    [file('empty', '\n'), 'KEY_FILE: the file is empty'],
    [file('store.db', 'SQLite format 3\0'), 'KEY_FILE: the file must hold only the secret, as UTF-8 text'],
  ])
    await expect(secretVariable('KEY', { KEY_FILE: path })).rejects.toMatchObject({ message: words });

  const read = (hook) => readServerConfig({ webhooks: [{ url: 'https://crm.example', ...hook }] }, folder, {});
  const both = ['the-old-secret-of-the-hook', 'the-new-secret-of-the-hook'];
  file('two', `${both.join('\r\n')}\r\n`);
  file('short', 'short');
  expect((await read({ secretFile: 'two' })).webhooks[0].secret).toEqual(both);
  await expect(read({ secretFile: 'short' })).rejects.toThrow('server.webhooks.0.secretFile');
  await expect(read({ secretFile: 'two', secret: both[0] })).rejects.toThrow('either');
});
