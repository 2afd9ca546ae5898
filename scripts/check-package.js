// Installs the package outside the checkout, as a stranger would, and uses it from each interface and toolchain against
// the emulator. It installs the last build, packed, or with `--git` the committed HEAD by a git URL.
// The programs that it runs are in test/package/.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { makeServiceAccount } from '../dist/emulator/index.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'pushpace-package-'));
const app = join(scratch, 'app');
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(PUSHPACE|GOOGLE)_/.test(name)));
const fromGit = process.argv.includes('--git');
const hasOwnSqlite = process.getBuiltinModule('node:sqlite') !== undefined;
const children = [];

/** As test/package/sends.cjs says. */
const deliveriesPerProgram = 7;

const run = (command, args, cwd = app) => promisify(execFile)(command, args, { cwd, env, timeout: 600_000 });
const write = (name, text) => writeFileSync(join(app, name), text);
const ownTool = (name) => join(root, 'node_modules/.bin', name);
const pushpace = join(app, 'node_modules/.bin/pushpace');

async function step(name, work) {
  const startedAtMs = performance.now();
  await work();
  console.log(`ok ${name} (${((performance.now() - startedAtMs) / 1000).toFixed(1)} s)`);
}

/** Starts a command that prints its address, and resolves with that. */
async function listen(args, moreEnv) {
  const options = { cwd: app, env: { ...env, ...moreEnv }, stdio: ['ignore', 'pipe', 'ignore'] };
  const child = spawn(pushpace, [...args, '--port', '0', '--json'], options);
  children.push(child);
  const [line] = await once(child.stdout, 'data', { signal: AbortSignal.timeout(30_000) });
  return JSON.parse(line).url;
}

async function pack() {
  await run('npm', ['pack', '--ignore-scripts', '--pack-destination', scratch], root);
  const { name, version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  return join(scratch, `${name}-${version}.tgz`);
}

async function install(source) {
  cpSync(join(root, 'test/package'), app, { recursive: true });
  write('package.json', '{}');
  const scripts = fromGit ? [] : ['--ignore-scripts'];
  await run('npm', ['install', '--engine-strict', '--no-audit', '--prefer-offline', ...scripts, source, 'jest@30']);
  write('message.json', '{ "notification": { "title": "Hi {{ name }}" } }');
  write('config.json', '{ "store": ":memory:" }');
  for (const part of [1, 2]) write(`part-${part}.csv`, `token,name\nfirst-${part},Ada\nsecond-${part},Bo\n`);
}

async function checkWithoutBuildScripts() {
  const plan = run(pushpace, ['plan', 'message.json', '--to', 'part-1.csv', '--store', 'plan.db', '--json']);
  if (hasOwnSqlite) assert.equal(JSON.parse((await plan).stdout).sendable, 2);
  else await assert.rejects(plan, { stderr: /Node 22 or newer.*npm rebuild better-sqlite3/ });
}

/** Compiling SQLite a second time would take a minute or more, and show nothing about this package. */
function lendCompiledSqlite() {
  for (const compiled of ['build/Release/better_sqlite3.node', 'lib/binding']) {
    const path = join('node_modules/better-sqlite3', compiled);
    if (existsSync(join(root, path))) cpSync(join(root, path), join(app, path), { recursive: true });
  }
}

async function checkProgram(args) {
  assert.deepEqual({ ...(await run(process.execPath, args)) }, { stdout: 'sent\n', stderr: '' });
}

/** The bundle is put where none of the app's packages can be found, except the compiled one that Node 20 needs. */
async function checkBundle(entry, format) {
  const folder = join(scratch, `${entry}-${format}`);
  const outfile = join(folder, format === 'esm' ? 'app.mjs' : 'app.cjs');
  const options = { absWorkingDir: app, entryPoints: [entry], outfile, bundle: true, platform: 'node', format };
  assert.deepEqual((await build(options)).warnings, []);
  if (!hasOwnSqlite) {
    mkdirSync(join(folder, 'node_modules'));
    symlinkSync(join(app, 'node_modules/better-sqlite3'), join(folder, 'node_modules/better-sqlite3'), 'junction');
  }
  await checkProgram([outfile]);
}

function checkTypes(module, resolution, files) {
  for (const file of files) if (file !== 'types.ts') cpSync(join(app, 'types.ts'), join(app, file));
  const modules = ['--module', module, '--moduleResolution', resolution, '--ignoreDeprecations', '6.0'];
  const types = ['--target', 'es2022', '--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];
  return run(ownTool('tsc'), ['--noEmit', '--strict', ...modules, ...types, ...files]);
}

async function checkCommandAndServer() {
  const sending = await run(pushpace, ['send', 'message.json', '--to', 'part-1.csv', '--store', 'store.db', '--json']);
  assert.equal(JSON.parse(sending.stdout).accepted, 2);

  const apiKey = 'a-key-for-this-check-only';
  const server = await listen(['serve', '--store', 'store.db'], { PUSHPACE_API_KEY: apiKey });
  const get = (path) => fetch(server + path, { headers: { authorization: `Bearer ${apiKey}` } });
  assert.match(await (await get('/')).text(), /app\.js/);
  assert.match((await get('/app.js')).headers.get('content-type'), /javascript/);
  assert.match(await (await get('/api/campaigns')).text(), /"accepted":2/);
}

async function checkSending() {
  const endpoint = await listen(['emulator']);
  write('key.json', JSON.stringify(makeServiceAccount(endpoint)));
  Object.assign(env, { PUSHPACE_ENDPOINT: endpoint, PUSHPACE_CREDENTIALS: 'key.json' });
  Object.assign(env, { PUSHPACE_RAMP: '0s', PUSHPACE_QUIET_WINDOWS: 'false' });
  if (!fromGit) {
    await step('plan, installed without build scripts', checkWithoutBuildScripts);
    lendCompiledSqlite();
  }
  await step('the command, the server and the dashboard', checkCommandAndServer);

  const noRequireOfEsm = '--no-experimental-require-module';
  await step('instanceof across ESM and CommonJS', () => run(process.execPath, [noRequireOfEsm, 'both-forms.mjs']));
  const programs = {
    ESM: () => checkProgram(['app.mjs']),
    CommonJS: () => checkProgram(['app.cjs']),
    'CommonJS that cannot require ESM': () => checkProgram([noRequireOfEsm, 'app.cjs']),
    'Jest with its defaults': () => run(join(app, 'node_modules/.bin/jest'), []),
    'esbuild, ESM to ESM': () => checkBundle('app.mjs', 'esm'),
    'esbuild, ESM to CommonJS': () => checkBundle('app.mjs', 'cjs'),
    'esbuild, CommonJS to CommonJS': () => checkBundle('app.cjs', 'cjs'),
  };
  for (const [name, check] of Object.entries(programs)) await step(name, check);

  const { deliveries } = await (await fetch(`${endpoint}/emulator/ledger`)).json();
  assert.equal(deliveries, 2 + deliveriesPerProgram * Object.keys(programs).length);
}

async function checkDeclarations(source) {
  await step('tsc with node10', () => checkTypes('commonjs', 'node10', ['types.ts']));
  await step('tsc with node16', () => checkTypes('node16', 'node16', ['types.cts', 'types.mts']));
  if (fromGit) return;
  await step('publint', () => run(ownTool('publint'), ['run', '--strict', source]));
  await step('Are the Types Wrong', () => run(ownTool('attw'), ['--no-definitely-typed', source]));
}

try {
  const source = fromGit ? `git+${pathToFileURL(root)}` : await pack();
  await step('install', () => install(source));
  const checks = await Promise.allSettled([checkSending(), checkDeclarations(source)]);
  for (const { status, reason } of checks) {
    if (status === 'fulfilled') continue;
    console.error(reason);
    process.exitCode = 1;
  }
} finally {
  for (const child of children) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true, force: true });
}
