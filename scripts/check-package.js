// Installs the package outside the checkout, as a stranger would, and uses each of its doors against the emulator.
// It installs the result of `npm pack`, or with `--git` the committed HEAD by a git URL.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'pushpace-package-'));
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(PUSHPACE|GOOGLE)_/.test(name)));
const run = (command, args, cwd = folder) =>
  execFileSync(command, args, { cwd, env, encoding: 'utf8', timeout: 600_000, stdio: ['ignore', 'pipe', 'pipe'] });
const write = (name, text) => writeFileSync(join(folder, name), text);
const pushpace = join(folder, 'node_modules/.bin/pushpace');
const children = [];

/** Starts a command that prints its address, and resolves with that. */
async function listen(args, moreEnv) {
  const options = { cwd: folder, env: { ...env, ...moreEnv }, stdio: ['ignore', 'pipe', 'ignore'] };
  const child = spawn(pushpace, [...args, '--port', '0', '--json'], options);
  children.push(child);
  const [line] = await once(child.stdout, 'data', { signal: AbortSignal.timeout(30_000) });
  return JSON.parse(line).url;
}

function install() {
  write('package.json', '{}');
  if (process.argv.includes('--git')) return run('npm', ['install', '--engine-strict', `git+${pathToFileURL(root)}`]);
  run('npm', ['pack', '--pack-destination', folder], root);
  const { name, version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  run('npx', ['publint', 'run', '--strict', join(folder, `${name}-${version}.tgz`)], root);
  run('npm', ['install', '--engine-strict', '--ignore-scripts', `./${name}-${version}.tgz`]);
  // Compiling SQLite a second time would take a minute or more, and show nothing about this package.
  const binding = 'node_modules/better-sqlite3/build/Release/better_sqlite3.node';
  cpSync(join(root, binding), join(folder, binding));
}

try {
  install();
  const endpoint = await listen(['emulator']);

  write('message.json', '{ "notification": { "title": "Hi {{ name }}" } }');
  write('tokens.csv', `token,name\n${Array.from({ length: 300 }, (_, index) => `tok-${index},N${index}\n`).join('')}`);
  const settings = ['--endpoint', endpoint, '--store', 'store.db'];
  assert.equal(
    JSON.parse(run(pushpace, ['send', 'message.json', '--to', 'tokens.csv', '--json', ...settings])).accepted,
    300,
  );

  const use = `createSender({ endpoint: '${endpoint}' }).then(async (sender) => {
    const messaging = getMessaging(undefined, { endpoint: '${endpoint}', projectId: 'demo-project', credentials });
    const { successCount } = await messaging.sendEachForMulticast({ tokens: ['a'] });
    console.log((await sender.send({ token: 'b' })).outcome, successCount);
  });`;
  const credentials = `const credentials = { getAccessToken: async () => ({ access_token: 'test', expires_in: 3600 }) };`;
  const imports = "import { createSender } from 'pushpace'; import { getMessaging } from 'pushpace/admin';";
  write('use.mjs', `${imports} ${credentials} ${use}`);
  write('use.cjs', `${imports.replace(/import (.*?) from (.*?);/g, 'const $1 = require($2);')} ${credentials} ${use}`);
  for (const file of ['use.mjs', 'use.cjs']) assert.equal(run(process.execPath, [file]), 'accepted 1\n');

  write('use.mts', `${imports} import 'pushpace/emulator'; ${credentials} ${use}`);
  const types = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];
  run(join(root, 'node_modules/.bin/tsc'), ['--noEmit', '--strict', '--module', 'nodenext', ...types, 'use.mts']);

  const apiKey = 'a-key-for-this-check-only';
  const server = await listen(['serve', ...settings], { PUSHPACE_API_KEY: apiKey });
  const get = (path) => fetch(server + path, { headers: { authorization: `Bearer ${apiKey}` } });
  assert.match(await (await get('/')).text(), /app\.js/);
  assert.match((await get('/app.js')).headers.get('content-type'), /javascript/);
  assert.match(await (await get('/api/campaigns')).text(), /"accepted":300/);

  assert.equal((await (await fetch(`${endpoint}/emulator/ledger`)).json()).deliveries, 304);
  console.log('The installed package sends from the CLI, ESM and CommonJS, has types, and serves its dashboard.');
} finally {
  for (const child of children) child.kill('SIGKILL');
  rmSync(folder, { recursive: true, force: true });
}
