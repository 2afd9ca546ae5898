import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { hello } from '../support/harness.js';
import { rigFor, send } from './rig.js';

const none = { accepted: 0, dead: 0, failed: 0, expired: 0, unknown: 0, skipped: 0, cancelled: 0, pending: 0 };
const fid = (letter) => `f${letter.repeat(21)}`;

describe.concurrent('send', () => {
  test('prints its counts, writes a record for each row, and refuses the same again', async (context) => {
    const { expect } = context;
    const { emulator, tokens, write, run, records, look } = await rigFor(context);
    emulator.update({ dead: [tokens[1]] });
    write('tokens.txt', [...tokens, tokens[0]].join('\n'));
    const first = await run(`${send} --results out.ndjson`);
    const { id } = first.json;
    expect(first.json).toEqual({ ...none, id, state: 'finished', total: 21, accepted: 19, dead: 1, skipped: 1 });
    expect(first.code).toBe(0);
    expect(first.stderr).not.toContain(tokens[1]);
    const rows = records('out.ndjson').sort((a, b) => a.row - b.row);
    expect(rows).toHaveLength(21);
    expect(rows[0]).toMatchObject({
      target: tokens[0],
      outcome: 'accepted',
      attempts: 1,
      maybeSent: false,
      file: 'tokens.txt',
      row: 1,
    });
    expect(rows[0].messageId).toMatch(/messages\//);
    expect(rows[1]).toMatchObject({ outcome: 'dead', reason: 'UNREGISTERED' });

    const second = await run(send);
    expect([second.code, second.json.error.code]).toEqual([2, 'conflict']);
    expect(second.stderr).toContain('--again');
    expect(emulator.ledger.requests).toBe(20);
    expect((await run(`${send} --again`)).json).toMatchObject({ accepted: 19, skipped: 2 });
    const csv = await look(`results ${id} --format csv --outcome dead`);
    expect(csv.stdout.split('\n')[1]).toContain(`${tokens[1]},dead,UNREGISTERED`);
  });

  test('sends an id once, even when it is submitted twice at once', async (context) => {
    const { emulator, run, write } = await rigFor(context, 300);
    const both = await Promise.all([run(`${send} --id sale --rate 300`), run(`${send} --id sale --rate 300`)]);
    for (const { code, json } of [...both, await run(`${send} --id sale`)])
      context.expect([code, json.id, json.accepted]).toEqual([0, 'sale', 300]);
    write('message.json', { data: { other: 'message' } });
    context.expect((await run(`${send} --id sale`)).code).toBe(2);
    context.expect(emulator.ledger.requests).toBe(300);
  });

  test('exits 1 with the reasons for failures, which can then be resent', async (context) => {
    const { expect } = context;
    const { emulator, tokens, run } = await rigFor(context);
    emulator.update({ badApnsKey: tokens.slice(0, 2) });
    const { code, json, stderr } = await run(send);
    expect([code, json.failed]).toEqual([1, 2]);
    expect(stderr).toMatch(/2 {2}THIRD_PARTY_AUTH_ERROR/);
    emulator.update({ badApnsKey: [] });
    const again = await run(`send message.json --from-campaign ${json.id} --outcome failed,expired`);
    expect([again.code, again.json.total]).toEqual([0, 2]);
    expect(tokens.map((token) => emulator.ledger.deliveriesTo(token))).toEqual(tokens.map(() => 1));
  });

  test('exits 1 with no one to send to', async (context) => {
    const { run, write, tokens } = await rigFor(context);
    write('leave.txt', tokens.join('\n'));
    const { code, json } = await run(`${send} --exclude leave.txt`);
    context.expect([code, json.skipped]).toEqual([1, 20]);
  });

  test('takes whole messages, a message with its own target, and stdin', async (context) => {
    const { emulator, tokens, run, write } = await rigFor(context, 5);
    write(
      'all.ndjson',
      tokens
        .slice(0, 2)
        .map((token) => JSON.stringify({ token, ...hello }))
        .join('\n'),
    );
    write('one.json', { message: { token: tokens[2], ...hello } });
    const runs = [await run('send all.ndjson'), await run('send one.json'), await run('send one.json')];
    runs.push(await run('send message.json --to -', { input: tokens.slice(3).join('\r\n') }));
    context.expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
    context.expect(tokens.map((token) => emulator.ledger.deliveriesTo(token))).toEqual([1, 1, 2, 1, 1]);
  });

  test.for([
    [`${send} --results tokens.txt`, /inputs/],
    [`${send} --results nowhere/out.csv`, /no folder/],
    [`${send} --expires 10`, /unit/],
    [`${send} --qouta 5`, /unknown option.*--quota/],
    ['send --to tokens.txt message.json', /message file first/],
  ])('refuses %s in one line', async ([line, cause], context) => {
    const { emulator, run } = await rigFor(context);
    const { code, json, stderr } = await run(line);
    context.expect([code, emulator.ledger.requests]).toEqual([2, 0]);
    context.expect(json.error.message).toMatch(cause);
    context.expect(stderr).toBe(`pushpace: ${json.error.message}\n`);
  });

  test('sends each installation ID in its own field, and lets no refused one condemn a token', async (context) => {
    const { expect } = context;
    const { emulator, tokens, run, write, records } = await rigFor(context, 3, { ledger: 'full' });
    const sameDevice = tokens[2].split(':')[0];
    emulator.update({ dead: [sameDevice] });
    write(
      'mixed.csv',
      `fid,token\n${fid('A')},\n,${tokens[0]}\n${fid('Q')},${tokens[1]}\n${sameDevice},\n,${tokens[2]}\n`,
    );
    const { json } = await run('send message.json --to mixed.csv --results out.ndjson');
    expect(json).toMatchObject({ total: 5, accepted: 4, dead: 1 });
    const sent = emulator.ledger.log.map(({ message }) => message);
    expect(sent.filter((message) => message.fid === fid('Q') || message.token === tokens[1])).toHaveLength(1);
    expect(sent.some((message) => message.fid === fid('A') && !message.token)).toBe(true);
    expect(records('out.ndjson').find(({ outcome }) => outcome === 'dead')).toMatchObject({
      kind: 'fid',
      target: sameDevice,
    });
    emulator.update({ dead: [] });
    expect((await run('send message.json --to mixed.csv --again')).json.accepted).toBe(5);
  });

  test('plans with no key or store, warns of a payload that grows, and fails only that row', async (context) => {
    const { expect } = context;
    const { tokens, run, bare, write, read, records, cwd } = await rigFor(context, 2);
    write('message.json', { notification: { title: '{{ text }}' } });
    write('people.csv', `token,text\n${tokens[0]},${'a'.repeat(1500)}\n${tokens[1]},${'ก'.repeat(1500)}\n`);
    const plan = await bare('plan message.json --to people.csv --store store.db --rate 0.1 --report plan.html');
    expect(plan.stdout).toMatch(/Warning: The largest payload is about 4,5\d\d bytes \(people.csv:3\)/);
    expect(plan.stdout).toMatch(/90% by/);
    expect(read('plan.html')).toContain('<svg');
    expect([plan.code, existsSync(join(cwd, 'store.db'))]).toEqual([0, false]);
    const { code, json } = await run('send message.json --to people.csv --results out.ndjson');
    expect([code, json.accepted, json.failed, json.dead]).toEqual([1, 1, 1, 0]);
    expect(records('out.ndjson').find(({ outcome }) => outcome === 'failed').target).toBe(tokens[1]);
  });

  test('takes flags before variables before the config, whose paths start from its folder', async (context) => {
    const { expect } = context;
    const { emulator, bare, write, cwd } = await rigFor(context, 1100);
    mkdirSync(join(cwd, 'etc'));
    write('etc/config.json', {
      endpoint: emulator.url,
      store: 'kept.db',
      quota: 6000,
      quietWindows: false,
      server: {},
    });
    const plan = async (flags, env) => (await bare(`plan message.json --to tokens.txt --json${flags}`, { env })).json;
    const env = { PUSHPACE_CONFIG: 'etc/config.json' };
    expect(await plan('', env)).toMatchObject({ quotaPerMinute: 6000, quietWindows: false });
    const more = { ...env, PUSHPACE_QUOTA: '7000', PUSHPACE_QUIET_WINDOWS: 'true' };
    expect(await plan(' --quota 8000', more)).toMatchObject({ quotaPerMinute: 8000, quietWindows: true });
    await bare('audience add all tokens.txt', { env });
    expect(existsSync(join(cwd, 'etc/kept.db'))).toBe(true);
  });
});
