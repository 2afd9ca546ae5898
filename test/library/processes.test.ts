import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { emulatorFor, lost, tempFolder, until } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { failureOf, senderFor } from './rig.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const node = (args, options) => promisify(execFile)(process.execPath, args, { timeout: 150_000, ...options });

/** An app's folder with pushpace installed, which is also its home and its place for temporary files. */
async function appFor(context, emulatorOptions = {}) {
  const [folder, emulator] = [tempFolder(context), await emulatorFor(context, emulatorOptions)];
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/pushpace'), 'junction');
  const env = { HOME: folder, TMPDIR: folder, PUSHPACE_ENDPOINT: emulator.url, PUSHPACE_RAMP: '0s' };
  const run = (name, source) => {
    if (source) writeFileSync(join(folder, name), source);
    return node([name], { cwd: folder, env });
  };
  return { folder, emulator, run };
}

const both = (options) => `
  createSender(${options}).then(async (sender) => {
    const { outcome } = await sender.send({ token: 'a' });
    const campaign = await sender.campaign({ message: { data: { n: '{{ n }}' } }, to: [{ token: 'b'.repeat(160), n: 1 }] });
    const { successCount } = await getMessaging(undefined, ${options}).sendEachForMulticast({ tokens: ['c', 'd'] });
    console.log(outcome, (await campaign.done()).accepted, successCount);
  });`;
const imports = "import { createSender } from 'pushpace'; import { getMessaging } from 'pushpace/admin';";

describe.concurrent('in a real process', () => {
  test('it works from CommonJS, writes no file, and exits without being closed', async (context) => {
    const { folder, run } = await appFor(context);
    const requires = "const { createSender } = require('pushpace'), { getMessaging } = require('pushpace/admin');";
    context.expect((await run('app.cjs', requires + both("{ store: ':memory:' }"))).stdout).toBe('accepted 1 2\n');
    context.expect(readdirSync(folder).sort()).toEqual(['app.cjs', 'node_modules']);
  });

  test.for(['esm', 'cjs'])('it works in an %s bundle, with no option for that', async (format, context) => {
    const { folder, run } = await appFor(context);
    symlinkSync(join(root, 'node_modules/better-sqlite3'), join(folder, 'node_modules/better-sqlite3'), 'junction');
    const name = format === 'esm' ? 'app.mjs' : 'app.cjs';
    await build({
      stdin: { contents: imports + both("{ store: ':memory:' }"), resolveDir: folder },
      outfile: join(folder, name),
      bundle: true,
      platform: 'node',
      logLevel: 'error',
      format,
    });
    rmSync(join(folder, 'node_modules/pushpace'));
    context.expect(await run(name)).toEqual({ stdout: 'accepted 1 2\n', stderr: '' });
    context.expect(readdirSync(folder).sort()).toEqual([name, 'node_modules']);
  });

  test.for([0, 1])('only its own work keeps it alive, with %i threads', async (threads, context) => {
    const { folder, emulator, run } = await appFor(context, { latencyMs: 200 });
    const other = await senderFor(context, emulator, { store: join(folder, 'app.db') });
    await other.campaign({ message: {}, to: makeTokens(100, 2), rate: 0.1 });
    await other.close({ timeout: '0s' });
    const tokens = makeTokens(60);
    const { stdout } = await run(
      'app.mjs',
      `${imports} import { createRequire } from 'node:module';
      const sender = await createSender({ store: 'app.db', threads: ${threads} });
      await sender.campaign({ message: {}, to: ${JSON.stringify(tokens)} });
      sender.enqueue({ token: 'a' });
      const loaded = [...process.moduleLoadList, ...Object.keys(createRequire(import.meta.url).cache)];
      console.log(loaded.some((name) => /better-sqlite3|^NativeModule sqlite$/.test(name)));`,
    );
    context.expect(lost(emulator, [...tokens, 'a'])).toEqual([]);
    context.expect(stdout, 'whether the store was loaded in the main thread').toBe(`${threads === 0}\n`);
  });

  test.for([0, 1])("it records another's work before it exits, with %i threads", async (threads, context) => {
    const { folder, emulator, run } = await appFor(context, { latencyMs: 300 });
    const store = join(folder, 'app.db');
    const other = await senderFor(context, emulator, { store });
    await other.campaign({ message: {}, to: makeTokens(2000, 2), rate: 100 });
    await other.close({ timeout: '0s' });
    const before = emulator.ledger.deliveries;
    await run(
      'app.mjs',
      `${imports} const sender = await createSender({ store: 'app.db', threads: ${threads} });
      const { accepted } = (await sender.campaigns())[0];
      while ((await sender.campaigns())[0].accepted < accepted + 20) await sender.send({ token: 'own' }, { dryRun: true });
      process.once('beforeExit', () => sender.send({ token: 'last' }));`,
    );
    const database = new Sqlite(store, { readonly: true });
    context.onTestFinished(() => void database.close());
    const count = (query) => database.prepare(query).pluck().get();
    context.expect(emulator.ledger.deliveries).toBeGreaterThan(before + 20);
    context.expect(emulator.ledger.deliveriesTo('last')).toBe(1);
    context.expect(count('select count(*) from chunks where holder is not null')).toBe(0);
    context.expect(count('select sum(accepted) from progress')).toBe(emulator.ledger.requests);
  });

  test('a halt does not keep it alive', async (context) => {
    const { run } = await appFor(context, { faults: [{ answer: 'permission-denied' }] });
    const source = `${imports} const sender = await createSender({ store: 'app.db' });
      sender.on('halted', ({ reason }) => console.log(reason));
      await sender.enqueue({ token: 'a' });`;
    context.expect((await run('app.mjs', source)).stdout).toBe('PERMISSION_DENIED\n');
  });

  test('what a killed process had enqueued is sent by the next', async (context) => {
    const { folder, emulator, run } = await appFor(context);
    const tokens = makeTokens(200);
    const source = `${imports} const sender = await createSender({ store: 'app.db', quotaPerMinute: 60 });
      await Promise.all(${JSON.stringify(tokens)}.map((token) => sender.enqueue({ token })));
      process.kill(process.pid, 'SIGKILL');`;
    context.expect((await failureOf(run('app.mjs', source))).signal).toBe('SIGKILL');
    context.expect(lost(emulator, tokens).length).toBeGreaterThan(100);
    await senderFor(context, emulator, { store: join(folder, 'app.db') });
    await until(() => lost(emulator, tokens).length === 0);
  });

  test.for([
    ['one-time-codes', /code was accepted.*\n.*arrived 1 time\n.*1000 accepted/],
    ['database-cursor', /750 of 750 accepted\n$/],
    ['delete-dead-tokens', /^40 dead tokens were deleted, 10 that failed were kept, and 460 devices/],
    ['test-your-code', /pass 2\n.*fail 0/],
  ])('the example %s runs', async ([name, printed], { expect }) => {
    expect((await node([join(root, 'examples', `${name}.js`)], { env: {} })).stdout).toMatch(printed);
  });
});
