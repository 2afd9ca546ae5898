import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { resolveSettings } from '../../src/contract/settings.js';
import { makeTokens } from '../../src/emulator/index.js';
import { readProjects, readServerConfig } from '../../src/server/config.js';
import { emulatorFor, hello, lost, tempFolder, until } from '../support/harness.js';
import { callerOf, sendKey, sendPath, serveCli } from './support.js';

describe.concurrent('pushpace serve', () => {
  test('after SIGKILL under load, every request that was answered 2xx reaches FCM', async (context) => {
    const emulator = await emulatorFor(context, { latencyMs: 30 });
    const args = ['--endpoint', emulator.url, '--store', join(tempFolder(context), 'store.db')];
    // So low that requests come faster than they are sent, however slow the machine.
    const first = await serveCli(context, [...args, '--quota', 1200]);
    const [tokens, answered] = [makeTokens(5000), []];
    async function post(kind) {
      while (tokens.length > 0) {
        const some = tokens.splice(0, kind === 'batch' ? 50 : 1);
        const [path, body] =
          kind === 'batch'
            ? ['/api/messages/batch', { message: hello, tokens: some }]
            : [kind, { message: { token: some[0] } }];
        if ((await first.call('POST', path, body)).status < 300) answered.push(...some);
      }
    }
    const posting = Promise.allSettled(['batch', '/api/messages', ...Array(8).fill(sendPath)].map(post));
    await until(() => emulator.ledger.deliveries > 20 && lost(emulator, answered).length > 500);
    await first.stop('SIGKILL');
    await posting;
    context.expect(lost(emulator, answered).length).toBeGreaterThan(100);

    await serveCli(context, args);
    await until(() => lost(emulator, answered).length === 0);
  });

  test('on SIGTERM it answers what it holds, exits 0, and sends the rest after a restart', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context);
    const args = ['--endpoint', emulator.url, '--store', join(tempFolder(context), 'store.db')];
    const first = await serveCli(context, [...args, '--quota', 60]);
    const tokens = makeTokens(30);
    const replies = Promise.all(tokens.map((token) => first.call('POST', sendPath, { message: { token } })));
    await until(async () => (await first.call('GET', '/api/overview')).json.singles.total === 30);
    const { code, stderr } = await first.stop();
    expect(code).toBe(0);
    const outcomes = (await replies).map(({ status, headers }) => `${status} ${headers.get('pushpace-outcome')}`);
    expect(outcomes).toContain('200 queued');
    expect(outcomes.filter((outcome) => !outcome.startsWith('200'))).toEqual([]);
    expect(
      stderr
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).msg),
    ).toEqual(['listening', 'draining', 'stopped']);

    await serveCli(context, args);
    await until(() => lost(emulator, tokens).length === 0);
    expect(emulator.ledger.duplicates).toBe(0);
  });

  test('makes a private key that lasts and is never printed, and reads its config', async (context) => {
    const { expect } = context;
    const [emulator, folder] = [await emulatorFor(context), tempFolder(context)];
    const config = join(folder, 'config.json');
    const projects = [{ project: 'one' }, { projectId: 'two' }];
    writeFileSync(
      config,
      JSON.stringify({ endpoint: emulator.url, store: 'store.db', projects, server: { sendKeys: [sendKey] } }),
    );
    const { json, stdout, stderr } = await (await serveCli(context, ['--config', config], {})).stop();
    const key = readFileSync(json.keyFile, 'utf8').trim();
    expect([json.projects, statSync(json.keyFile).mode & 0o777]).toEqual([['one', 'two'], 0o600]);
    expect(stdout + stderr).not.toContain(key);

    const { url } = await serveCli(context, ['--config', config], {});
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect((await callerOf(url, key)('GET', '/api/projects')).status).toBe(200);
    expect((await callerOf(url, sendKey)('GET', '/api/projects')).status).toBe(403);
  });

  test("names what is wrong in its config, and puts a project's own settings first", async ({ expect }) => {
    const read = (config, given = {}) => readServerConfig(config, '/etc/pushpace', given);
    await expect(read({ sendkeys: [] })).rejects.toThrow('sendkeys');
    await expect(read({ webhooks: [{ url: 'https://hooks.example' }] })).rejects.toThrow('server.webhooks.0.secret');
    await expect(read({ tlsKey: 'key.pem' })).rejects.toThrow('--tls-cert');
    await expect(read({}, { port: 'eighty' })).rejects.toThrow('--port');
    expect(await read({ port: 1, host: '::1' }, { port: '0', sendKeys: 'a, b,' })).toMatchObject({
      port: 0,
      host: '::1',
      sendKeys: ['a', 'b'],
    });

    const shared = resolveSettings({ flags: { quota: '5', ramp: '1s' } });
    expect(readProjects([{ quota: 7, credentials: 'a.json' }, {}], '/etc/pushpace', shared)).toMatchObject([
      { quotaPerMinute: 7, ramp: 1000, credentials: '/etc/pushpace/a.json' },
      { quotaPerMinute: 5 },
    ]);
    expect(() => readProjects([{ qota: 7 }], '/', shared)).toThrow('projects.0');
  });
});
