// Real processes, killed, and then given the same command again.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { cliPath } from '../support/cli.js';
import { emulatorFor, hello, lost, tempFolder, until } from '../support/harness.js';

const latencyMs = 40;
/** Loose, since a busy machine has more in flight. The exact bound is tested on the virtual clock. */
const boundPerCrash = 400;

async function campaignIn(context, count, ...flags) {
  const folder = tempFolder(context);
  const emulator = await emulatorFor(context, { latencyMs });
  const tokens = makeTokens(count);
  writeFileSync(join(folder, 'message.json'), JSON.stringify(hello));
  writeFileSync(join(folder, 'tokens.txt'), tokens.join('\n'));
  const words = `send message.json --to tokens.txt --store s.db --quota 18000 --ramp 0s --no-quiet-windows --json`;
  const args = [cliPath, ...words.split(' '), '--endpoint', emulator.url, ...flags];
  const start = (command = process.execPath, ...before) => {
    const child = spawn(command, [...before, ...args], { cwd: folder });
    context.onTestFinished(() => void child.kill('SIGKILL'));
    const text = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) child[name].on('data', (data) => (text[name] += data));
    return { child, ended: once(child, 'close').then(([code]) => ({ code, ...text })) };
  };
  const results = () =>
    execFileSync(process.execPath, [cliPath, 'results', '--store', 's.db', '--format', 'ndjson'], {
      cwd: folder,
      maxBuffer: 2 ** 26,
    })
      .toString()
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  return { emulator, tokens, start, results, store: join(folder, 's.db') };
}

async function killTwiceAndFinish({ emulator, start }) {
  for (const arrived of [300, 900]) {
    const { child, ended } = start();
    await until(() => emulator.ledger.requests >= arrived);
    child.kill('SIGKILL');
    await ended;
  }
  return start().ended;
}

describe.concurrent('after SIGKILL the same command', () => {
  test('loses nothing, and every duplicate is bounded and marked', async (context) => {
    const { expect } = context;
    const campaign = await campaignIn(context, 1500);
    const { code, stdout } = await killTwiceAndFinish(campaign);
    const { ledger } = campaign.emulator;
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ state: 'finished', total: 1500, accepted: 1500 });
    expect(lost(campaign.emulator, campaign.tokens)).toEqual([]);
    expect(ledger.duplicates).toBeLessThanOrEqual(2 * boundPerCrash);
    expect(campaign.results().filter(({ target, maybeSent }) => ledger.deliveriesTo(target) > 1 && !maybeSent)).toEqual(
      [],
    );
  });

  test('at most once, sends nobody twice, and few end unknown', async (context) => {
    const { expect } = context;
    const campaign = await campaignIn(context, 1500, '--at-most-once');
    const { code, stdout } = await killTwiceAndFinish(campaign);
    const { accepted, unknown } = JSON.parse(stdout);
    expect(code).toBe(1);
    expect(campaign.emulator.ledger.duplicates).toBe(0);
    expect(accepted + unknown).toBe(1500);
    expect(unknown).toBeLessThanOrEqual(2 * boundPerCrash);
    const outcomes = new Map(campaign.results().map(({ target, outcome }) => [target, outcome]));
    expect(lost(campaign.emulator, campaign.tokens).filter((token) => outcomes.get(token) !== 'unknown')).toEqual([]);
  });
});

// A limit on file size fails writes as a full disk does, and needs no special file system.
test
  .skipIf(process.platform === 'win32')
  .concurrent('a full disk stops it with a clear error, and loses nothing', async (context) => {
    const { expect } = context;
    const { emulator, tokens, start, store } = await campaignIn(context, 3000, '--id', 'job');
    // The audience is stored first, so the limit is reached by the log of the sending alone.
    await start('bash', '-c', 'exec "$0" "$@" --detach', process.execPath).ended;
    const limitKb = Math.ceil(statSync(store).size / 1024);
    const limited = `trap "" XFSZ; ulimit -f ${limitKb}; exec "$0" "$@"`;
    const full = await start('bash', '-c', limited, process.execPath).ended;
    expect(full.code).toBe(3);
    expect(full.stderr).toMatch(/The store .*s\.db failed: .*disk/);
    expect(emulator.ledger.deliveries).toBeGreaterThan(0);
    expect(emulator.ledger.deliveries).toBeLessThan(3000);

    expect((await start().ended).code).toBe(0);
    expect(lost(emulator, tokens)).toEqual([]);
    expect(emulator.ledger.duplicates).toBeLessThanOrEqual(boundPerCrash);
  });
