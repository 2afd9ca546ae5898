import { expect, test } from 'vitest';
import { rigFor, send } from './rig.js';

test('suppress, amend and lookup, from the command line', async (context) => {
  const { run, write, read, tokens, emulator } = await rigFor(context, 5);
  write('opt-outs.csv', `name,device\n"Ana, B",${tokens[0]}\n`);
  const added = await run('suppress add --file opt-outs.csv --category offers');
  expect([added.json, added.stderr]).toEqual([{ added: 1 }, expect.stringContaining('the column "device"')]);
  expect((await run(`${send} --id sale --category offers`)).json).toMatchObject({ accepted: 4, skipped: 1 });

  write('fixed.json', { notification: { title: 'Fixed' } });
  const amended = await run('amend sale fixed.json --replace-sent');
  expect(amended.json).toMatchObject({ id: 'sale-correction-1', state: 'finished', accepted: 4 });
  expect(emulator.ledger.deliveries).toBe(8);
  expect((await run(['lookup', tokens[1]])).json.messages).toMatchObject([
    { campaign: 'sale-correction-1', sentAt: expect.stringMatching(/\.000Z$/) },
    { campaign: 'sale', outcome: 'accepted' },
  ]);
  expect((await run('results sale --target nobody')).stderr).toContain('No row of sale has that target');

  await run('suppress export all.csv');
  expect(read('all.csv')).toContain(`${tokens[0]},offers,`);
  expect((await run('suppress remove --file all.csv')).json).toEqual({ removed: 1 });
});
