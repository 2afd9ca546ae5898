import { expect, test } from 'vitest';
import { rigFor } from './rig.js';

test('erase shows what it found, and removes it only with --yes', async (context) => {
  const { run, look, write, tokens, records } = await rigFor(context, 4);
  write('fans.csv', `token,user_id\n${tokens.map((token, n) => `${token},fan-${n >> 1}\n`).join('')}`);
  await run('send message.json --to fans.csv --id sale');
  write('leaving.csv', 'user_id\nfan-0\nnobody\n');
  const asked = await look('erase --file leaving.csv');
  expect(asked.code).toBe(2);
  expect(asked.stderr).toMatch(/2 devices\n.*Rows in 1 campaign\n.*Nothing under 1 name\n.*add --yes/);
  expect((await run('erase --file leaving.csv --yes')).json).toMatchObject({ devices: 2, campaigns: 1, unknown: 1 });
  await run('results sale --output sale.ndjson');
  expect(
    records('sale.ndjson').map(({ target, userId, campaign, version }) => [target, userId, campaign, version]),
  ).toEqual([
    ['', null, 'sale', 0],
    ['', null, 'sale', 0],
    [tokens[2], 'fan-1', 'sale', 0],
    [tokens[3], 'fan-1', 'sale', 0],
  ]);
});
