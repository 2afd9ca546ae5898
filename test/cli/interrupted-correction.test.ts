import { expect, test } from 'vitest';
import { rigFor, send } from './rig.js';

test('a later amend also finishes a correction that was interrupted', async (context) => {
  const { run, start, write, tokens, emulator } = await rigFor(context, 6, { ledger: 'full' });
  for (const title of ['Second', 'Third']) write(`${title}.json`, { notification: { title } });
  await run(`${send} --id sale`);
  // One row goes at once, and the next would take minutes.
  await run('rate sale 0.005');
  const first = start('amend sale Second.json --replace-sent');
  await expect.poll(() => emulator.ledger.deliveries).toBeGreaterThan(6);
  first.child.kill('SIGTERM');
  expect((await first.done).json).toMatchObject({ id: 'sale-correction-1', state: 'paused' });
  expect((await run('resume sale')).stderr).toMatch(/sale-correction-1 is paused.* pushpace resume sale-correction-1/);
  await run('rate sale-correction-1 off');
  await run('rate sale off');

  expect((await run('amend sale Third.json --replace-sent')).code).toBe(0);
  const lastTitles = new Map(emulator.ledger.log.map(({ message }) => [message.token, message.notification.title]));
  expect(tokens.map((token) => lastTitles.get(token))).toEqual(tokens.map(() => 'Third'));
});

test('a correction for people who have all opted out is no failure', async (context) => {
  const { run, write, emulator } = await rigFor(context, 1);
  write('fixed.json', { notification: { title: 'Fixed' } });
  await run(`${send} --id sale`);
  await run('suppress add --file tokens.txt');
  const { code, json } = await run('amend sale fixed.json --replace-sent');
  expect([code, json.skipped, emulator.ledger.deliveries]).toEqual([0, 1, 1]);
});
