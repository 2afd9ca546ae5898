import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { runCli, startCli } from '../support/cli.js';
import { tempFolder, until } from '../support/harness.js';
import { rigFor, send } from './rig.js';

describe.concurrent('commands', () => {
  test('demo loses nothing, ignores the settings around it and leaves no file', async (context) => {
    const folder = tempFolder(context);
    const env = { PUSHPACE_QUOTA: 'nonsense', PUSHPACE_STORE: join(folder, 'mine.db'), TMPDIR: folder };
    const { code, json } = await runCli(context, ['demo', '--recipients', 10, '--json'], { env });
    context.expect([code, json.state, json.lost, json.emulator.deliveries]).toEqual([0, 'finished', 0, json.accepted]);
    context.expect(readdirSync(folder)).toEqual([]);
  });

  test('demo --serve keeps traffic coming until it is stopped', async (context) => {
    const demo = startCli(context, ['demo', '--serve', '--port', 0, '--recipients', 100, '--json']);
    const { url, apiKey } = JSON.parse((await demo.printed(/^\{.*\}\n/))[0]);
    const status = () => runCli(context, ['status', '--server', url, '--json'], { env: { PUSHPACE_API_KEY: apiKey } });
    await until(async () => {
      const { campaigns, singles } = (await status()).json;
      return campaigns[0]?.accepted > 0 && singles.accepted > 0;
    });
    context.expect((await demo.stop('SIGINT')).code).toBe(0);
  });

  test('saved audiences and dead tokens', async (context) => {
    const { expect } = context;
    const { emulator, tokens, run, look, write, read } = await rigFor(context, 4);
    emulator.update({ dead: [tokens[0]] });
    write(
      'users.csv',
      `user_id,token,plan\n${tokens.map((token, at) => `u${at},${token},${at < 3 ? 'pro' : 'free'}`).join('\n')}`,
    );
    expect((await run('audience add fans users.csv')).json.sendable).toBe(4);
    expect((await look('audience list')).stdout).toMatch(/fans +4/);
    expect((await run('send message.json --audience fans --where plan=pro')).json).toMatchObject({
      accepted: 2,
      dead: 1,
    });
    expect((await look('dead list')).stdout).toMatch(/1 dead token[\s\S]*u0 +UNREGISTERED/);
    await look('dead export gone.csv');
    expect(read('gone.csv')).toContain(`${tokens[0]},u0,UNREGISTERED`);
    expect((await look('dead clear --json')).json).toEqual({ cleared: 1 });
    await look('audience remove fans');
    expect((await run('send message.json --audience fans')).code).toBe(2);
  });

  test('a rollout is planned, started and steered', async (context) => {
    const { expect } = context;
    const { run, look, bare, read } = await rigFor(context);
    const { json } = await bare('rollout plan --target-rps 500000 --json -o rollout.json --report plan.md');
    expect(json.steps.map(({ toRps }) => toRps)).toEqual([5000, 25_000, 50_000, 125_000, 250_000, 375_000, 500_000]);
    expect(json.advice.join()).toContain('Firebase');
    expect(read('plan.md')).toContain('Rollback plan');
    const hasty = await bare('rollout plan --target-rps 100 --steps 50,100');
    expect([hasty.code, hasty.stderr]).toEqual([2, expect.stringContaining('--allow-unsafe')]);
    expect((await run('rollout start')).json.phase).toBe('rising');
    const phases = [];
    for (const verb of ['pause', 'resume', 'advance', 'back', 'abort'])
      phases.push((await look(`rollout ${verb} --json`)).json.phase);
    expect(phases).toEqual(['paused', 'rising', 'rising', 'rolled-back', 'aborted']);
    await look('rollout clear');
    expect((await look('rollout status')).stdout).toContain('no rollout');
  });

  test('names a wrong kind of key and prints none of it', async (context) => {
    const { emulator, run, write } = await rigFor(context);
    const secret = `AAAAabcdefg:APA91b${'S3cret'.repeat(22)}xy`;
    write('google-services.json', {
      project_info: { project_id: 'app' },
      client: [{ api_key: [{ current_key: secret }] }],
    });
    write('cut.json', { ...emulator.serviceAccount(), private_key: '-----BEGIN PRIVATE KEY-----' });
    for (const [key, found] of [
      ['google-services.json', /google-services/],
      [secret, /legacy server key/i],
      ['cut.json', /cut/],
    ]) {
      const { code, stdout, stderr } = await run(`${send} --credentials ${key}`);
      context.expect([code, stderr]).toEqual([2, context.expect.stringMatching(found)]);
      context.expect(stdout + stderr).not.toContain('S3cret');
    }
  });

  test('looking makes no store, and a reader that leaves early is no error', async (context) => {
    const { expect } = context;
    const { run, look, cwd } = await rigFor(context, 900);
    expect((await look('status --json')).json.campaigns).toEqual([]);
    expect(existsSync(join(cwd, 'store.db'))).toBe(false);
    await run(send);
    const results = startCli(context, ['results', '--store', 'store.db'], { cwd });
    results.child.stdout.destroy();
    expect(await results.done).toMatchObject({ code: 0, stderr: '' });
  });

  test('--server drives a remote one with local files', async (context) => {
    const { expect } = context;
    const { emulator, bare, cwd, records } = await rigFor(context);
    const env = { PUSHPACE_API_KEY: 'a-key-that-is-long-enough' };
    const flags = ['--port', 0, '--store', 'server.db', '--endpoint', emulator.url, '--ramp', '0s', '--json'];
    const server = startCli(context, ['serve', ...flags], { cwd, env });
    const { url } = JSON.parse((await server.printed(/^\{"url".*\}\n/))[0]);
    const remote = (line) => bare(`${line} --server ${url} --json`, { env });
    const { code, json } = await remote(`${send} --rate 500 --results out.ndjson`);
    expect([code, json.accepted, emulator.ledger.deliveries, records('out.ndjson').length]).toEqual([0, 20, 20, 20]);
    expect((await remote(send)).code).toBe(2);
    expect((await remote('audience add all tokens.txt')).json.sendable).toBe(20);
    expect((await remote('plan message.json --audience all')).json.sendable).toBe(20);
    expect((await remote(`${send} --again --endpoint ${emulator.url}`)).stderr).toContain('its own settings');

    const slow = ['send', 'message.json', '--audience', 'all', '--id', 'slow', '--rate', 0.01, '--follow'];
    const watching = startCli(context, [...slow, '--server', url, '--json'], { cwd, env });
    await watching.printed(/Started/);
    const left = await watching.stop('SIGINT');
    expect([left.code, left.json.state]).toEqual([3, 'running']);
    expect((await remote('cancel')).json).toMatchObject({ id: 'slow', state: 'cancelled', pending: 0 });
  });
});
