// SQLite has one write lock, so a process that stops while it has the lock stops every other.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { describe, test } from 'vitest';
import { StoreHealth } from '../../src/server/monitoring/store-health.js';
import { sendPath, serveCli } from '../server/support.js';
import { runCli } from '../support/cli.js';
import { emulatorFor, hello, until } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { newFile } from './support.js';

const library = new URL('../../dist/library/index.js', import.meta.url).href;

/** Runs a module as a shell's job, since SIGTSTP does not stop a process that no shell could continue. */
async function startJob({ onTestFinished }, source) {
  const shell = spawn('bash', [
    '-c',
    'set -m; "$@" & read',
    '-',
    process.execPath,
    '--input-type=module',
    '-e',
    source,
  ]);
  const pid = Number(String(await once(shell.stdout, 'data')));
  onTestFinished(async () => {
    process.kill(pid, 'SIGKILL');
    shell.stdin.end();
    await once(shell, 'exit');
  });
  const isStopped = () => execFileSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).trim().startsWith('T');
  return { pid, isStopped };
}

function connectTo({ onTestFinished }, store, timeout) {
  const file = new Sqlite(store, { timeout });
  onTestFinished(() => file.close());
  return file;
}

describe.skipIf(process.platform === 'win32').concurrent('the write lock', () => {
  test.for([0, 1])('is never held by a busy sender that is suspended (threads: %i)', async (threads, context) => {
    const store = newFile(context);
    const options = { store, threads, endpoint: (await emulatorFor(context)).url };
    const { pid, isStopped } = await startJob(
      context,
      `import { createSender } from '${library}';
      const sender = await createSender(${JSON.stringify(options)});
      const rows = Array.from({ length: 2000 }, (_, n) => 'token-' + n);
      console.log(process.pid);
      for (;;) await sender.saveAudience('busy', rows);`,
    );
    const file = connectTo(context, store, 0);
    const progress = () => file.prepare('select max(id) from audiences').pluck().get();
    const lockIsFree = () => {
      try {
        file.exec('begin immediate; commit');
        return true;
      } catch {
        return false;
      }
    };
    for (let round = 0; round < 8; round++) {
      const before = progress();
      await until(() => progress() > before);
      // Aims the signal at a write.
      for (let tries = 0; tries < 20_000 && lockIsFree(); tries++);
      process.kill(pid, 'SIGTSTP');
      await until(isStopped);
      context.expect(lockIsFree()).toBe(true);
      process.kill(pid, 'SIGCONT');
    }
  });

  test('leaves no signal listener once the last sender has closed, or has failed to open', async (context) => {
    const options = { store: newFile(context), endpoint: (await emulatorFor(context)).url };
    const source = `import { createSender } from '${library}';
      const options = ${JSON.stringify(options)};
      const count = () => console.log(String(process.listenerCount('SIGTSTP') + process.listenerCount('SIGCONT')));
      for (const sender of [await createSender({ ...options, threads: 0 }), await createSender({ ...options, threads: 1 })]) {
        count();
        await sender.close();
      }
      count();
      for (const threads of [0, 1]) await createSender({ ...options, threads, store: options.store + '/a.db' }).catch(count);`;
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', source]);
    context.expect(stdout.trim().split('\n')).toEqual(['2', '2', '0', '0', '0']);
  });

  test('held by another fails readiness with its cause, is logged, and holds up no read', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context);
    const store = newFile(context);
    const server = await serveCli(context, ['--store', store, '--endpoint', emulator.url]);
    await server.call('POST', '/api/campaigns', { id: 'later', message: hello, to: { rows: ['a'] }, rate: 1 });
    const readiness = (status) =>
      until(async () => {
        const reply = await server.call('GET', '/readyz');
        return reply.status === status && reply.json;
      });

    const holder = connectTo(context, store, 30_000).exec('begin immediate');
    expect(await readiness(503)).toEqual({ status: 'store-failed', cause: expect.stringMatching(/locked/) });
    await server.printed(/locked by another process.*store failed/);
    // Each of these would wait for as long as the lock is held, if it needed the lock or the writer's connection.
    expect((await server.call('GET', '/api/campaigns/later')).json).toMatchObject({ total: 1 });
    for (const command of [['status'], ['results', 'later']])
      expect(await runCli(context, [...command, '--store', store])).toMatchObject({ code: 0 });

    holder.exec('rollback');
    expect(await readiness(200)).toEqual({ status: 'ready' });
    await server.call('POST', sendPath, { message: { token: 'after' } });
    await until(() => emulator.ledger.deliveriesTo('after') === 1);
  });
});

test('transient failures fail readiness only while they go on', ({ expect }) => {
  const health = new StoreHealth();
  const troubleAt = (second, failed) => {
    health.wasRead(second * 1000);
    if (failed) health.failed(true, second * 1000);
    return health.trouble(second * 1000) !== undefined;
  };
  const failures = [1, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0];
  expect(failures.map((failed, second) => Number(troubleAt(second, failed)))).toEqual([
    0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0,
  ]);
});
