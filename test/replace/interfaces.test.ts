// Replace keys and corrections through the interfaces, with real sockets and databases.
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { rigFor, send } from '../cli/rig.js';
import { forms, pauseAll, rig } from '../library/rig.js';
import { until } from '../support/harness.js';
import { hasPostgres, sharedPostgres } from '../support/postgres.js';
import { saying } from './rig.js';

const { newStore } = sharedPostgres();

describe.concurrent('the newest message', () => {
  const everyForm = [...forms, ...(hasPostgres() ? [{ form: 'on PostgreSQL', postgres: true }] : [])];
  test.for(everyForm)('wins in the library, $form', async ({ thin, postgres }, context) => {
    const { expect } = context;
    const { sender, emulator } = await rig(context, { thin, ...(postgres && { store: await newStore() }) });
    const tokens = makeTokens(40);
    const tags = { android: { notification: { tag: 'news' } }, apns: { headers: { 'apns-collapse-id': 'news' } } };
    const launch = (title, to) => sender.campaign({ message: saying(title, tags), to, replaceKey: 'match' });
    await pauseAll(sender);
    const first = sender.send({ token: tokens[0], ...saying('0-0') }, { replaceKey: 'match' });
    await until(async () => (await sender.overview()).singles.total === 1);
    const campaigns = [await launch('1-0', tokens), await launch('2-0', tokens.slice(0, 30))];
    await sender.enqueue({ token: tokens[39], ...saying('3-0') }, { replaceKey: 'match' });
    await sender.setControls({ paused: false });

    expect(await first).toMatchObject({ outcome: 'cancelled', reason: 'superseded' });
    expect(await Promise.all(campaigns.map((one) => one.done()))).toMatchObject([
      { accepted: 9, cancelled: 31, replaceKey: 'match' },
      { accepted: 30 },
    ]);
    await until(async () => (await sender.overview()).singles.pending === 0);
    expect([emulator.ledger.requests, emulator.ledger.duplicates]).toEqual([40, 0]);
    await expect(campaigns[0].amend(saying('Mine'), { replaceSent: true, ifVersion: 3 })).rejects.toThrow(
      /not at version 3/,
    );
    for (const campaign of campaigns) await campaign.delete();
  });

  test('is named as the reason when a command sums up what it overtook', async (context) => {
    const { run } = await rigFor(context, 5);
    await run(`${send} --id older --replace-key story --detach`);
    await run(`${send} --id newer --replace-key story --detach`);
    const { code, stderr } = await run('resume older');
    context.expect([code, stderr]).toEqual([0, context.expect.stringMatching(/cancelled +5\n +5 +superseded/)]);
  });

  test('is corrected to the end by the command that a cancel offers', async (context) => {
    const { expect } = context;
    const { run, look, write, emulator } = await rigFor(context, 5);
    expect((await run(`${send} --id news --replace-key story`)).code).toBe(0);
    write('fixed.json', saying('Fixed'));
    await look('amend news fixed.json --replace-sent --if-version 0 --detach');
    const { stderr } = await look('cancel news');
    expect(stderr).toMatch(/news-correction-1 was cancelled too, so 5 recipients.*\n.*amend news --replace-sent/);
    expect((await run('amend news --replace-sent')).json).toMatchObject({ id: 'news-correction-2', accepted: 5 });
    expect(emulator.ledger.deliveries).toBe(10);
  });
});
