// Real processes, with a bug planted in the engine before they start.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { test } from 'vitest';
import { emulatorFor, hello, tempFolder } from '../support/harness.js';

const dist = (path) => new URL(`../../dist/${path}`, import.meta.url);
const plantedBug = `
  import { Settler } from '${dist('engine/settle/settler.js')}';
  Settler.prototype.answer = (_id, queued) => queued.moveTo('waiting');`;
const hostProgram = `
  import { createSender } from '${dist('library/index.js')}';
  const sender = await createSender({ endpoint: process.argv[2], threads: 0 });
  await sender.send({ token: 'one' }).catch((error) => console.log(error.code));
  await sender.close();
  console.log('The host goes on');`;

async function processesIn(context) {
  const cwd = tempFolder(context);
  const { url } = await emulatorFor(context);
  const files = {
    'bug.mjs': plantedBug,
    'host.mjs': hostProgram,
    'm.json': JSON.stringify(hello),
    't.txt': 'one\ntwo',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const node = (...args) =>
    promisify(execFile)(process.execPath, ['--import', './bug.mjs', ...args], { cwd, timeout: 150_000 }).then(
      (output) => ({ ...output, code: 0 }),
      (failure) => failure,
    );
  const settings = ['--store', 's.db', '--endpoint', url, '--threads', '0'];
  return { url, node, cli: (words) => node(fileURLToPath(dist('cli/program.js')), ...words.split(' '), ...settings) };
}

test.concurrent.for(['send', 'worker', 'serve --port 0'])(
  '`%s` names the bug and exits with 3',
  async (command, context) => {
    const { cli } = await processesIn(context);
    const send = 'send m.json --to t.txt --priority normal';
    if (command !== 'send') await cli(`${send} --detach`);
    const { code, stderr } = await cli(command === 'send' ? send : command);
    context.expect(stderr).toMatch(/a bug in pushpace.*cannot go from inFlight to waiting/);
    context.expect(code).toBe(3);
  },
);

test.concurrent("a library's caller is failed, and its program goes on", async (context) => {
  const { node, url } = await processesIn(context);
  context.expect(await node('host.mjs', url)).toMatchObject({ code: 0, stdout: 'halted\nThe host goes on\n' });
});
