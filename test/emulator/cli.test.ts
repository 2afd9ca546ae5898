import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Command } from 'commander';
import { expect, onTestFinished, test } from 'vitest';
import { register } from '../../src/cli/commands/emulator.js';
import { connected, send } from './client.js';

const LAUNCH = `
  import { Command } from 'commander';
  import { register } from './dist/cli/commands/emulator.js';
  const program = new Command();
  register(program);
  await program.parseAsync(process.argv.slice(1), { from: 'user' });`;

test('serves a script over TLS and sums up on SIGTERM', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-emulator-'));
  const [script, keyFile] = [join(folder, 'faults.json'), join(folder, 'key.json')];
  writeFileSync(script, '\ufeff[{"answer":"internal","count":1}]\r\n');
  const flags = ['--port', '0', '--tls', '--json', '--quota', '2', '--latency', '1ms..3ms'];
  const files = ['--script', script, '--key-file', keyFile];
  const child = spawn(process.execPath, ['--input-type=module', '-e', LAUNCH, 'emulator', ...flags, ...files]);
  onTestFinished(() => {
    child.kill();
    rmSync(folder, { recursive: true });
  });
  const stderr = text(child.stderr);
  const address = JSON.parse(String(await once(child.stdout, 'data')));
  const { session } = await connected(address);
  for (const status of [500, 200, 429]) expect((await send(session, 'a')).status).toBe(status);
  expect(JSON.parse(readFileSync(keyFile, 'utf8')).token_uri).toBe(`${address.url}/token`);
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(await stderr).toContain('Requests: 3\n  200: 1\n  429: 1\n  500: 1\n');
});

test.each([
  [['--latency', '70'], 'not a duration'],
  [['--dead', '5'], 'such as 5%'],
  [['--quota', '0'], 'quotaPerMinute'],
  [['--tls-key', 'key.pem'], 'go together'],
  [['--script', 'no-such-script.json'], 'Cannot read no-such-script.json'],
])('refuses %j', async (flags, cause) => {
  const program = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  register(program);
  await expect(program.parseAsync(['emulator', ...flags], { from: 'user' })).rejects.toThrow(cause);
});
