import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeTokens } from '../../src/emulator/index.js';
import { runCli, startCli } from '../support/cli.js';
import { emulatorFor, hello, tempFolder } from '../support/harness.js';

/** With a project at hand, nothing goes looking for one. */
const noDiscovery = { GOOGLE_CLOUD_PROJECT: 'never-used' };

const words = (line) => (Array.isArray(line) ? line : line.split(' '));

/** An emulator, and a folder with message.json and tokens.txt in which commands run. */
export async function rigFor(context, count = 20, emulatorOptions = {}) {
  const emulator = await emulatorFor(context, emulatorOptions);
  const cwd = tempFolder(context);
  const tokens = makeTokens(count);
  const write = (name, content) =>
    writeFileSync(join(cwd, name), typeof content === 'string' ? content : JSON.stringify(content));
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  write('message.json', hello);
  write('tokens.txt', tokens.join('\n'));
  const store = ['--store', 'store.db'];
  const sending = [...store, '--endpoint', emulator.url, '--ramp', '0s', '--no-quiet-windows', '--threads', '0'];
  return {
    emulator,
    cwd,
    tokens,
    write,
    read,
    records: (name) =>
      read(name)
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line)),
    /** With every setting needed to send. */
    run: (line, options = {}) => runCli(context, [...words(line), ...sending, '--json'], { cwd, ...options }),
    start: (line) => startCli(context, [...words(line), ...sending, '--json'], { cwd }),
    /** With the store alone. */
    look: (line) => runCli(context, [...words(line), ...store], { cwd, env: noDiscovery }),
    /** As typed. */
    bare: (line, options = {}) => runCli(context, words(line), { cwd, ...options }),
  };
}

export const send = 'send message.json --to tokens.txt';
