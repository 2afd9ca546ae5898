import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { openLog } from '../../src/server/monitoring/logs.js';
import { Webhook, webhookLimits } from '../../src/server/webhooks/webhook.js';
import { emulatorFor, hello, serviceFor, tempFolder, until } from '../support/harness.js';
import { receiverFor, serveCli, serverFor } from './support.js';

const secret = 'a-secret-for-the-tests';

describe.concurrent('webhooks', () => {
  test('tell of dead tokens, campaigns, rollouts and halts: signed, batched and retried', async (context) => {
    const { expect } = context;
    const [hook, haltsOnly] = [await receiverFor(context, [307]), await receiverFor(context)];
    const webhooks = [
      { url: hook.url, secret },
      { url: haltsOnly.url, secret, events: ['halt'] },
    ];
    const { run, call, send, emulator } = await serverFor(context, { webhooks, fcm: { dead: 0.3 } });
    const tokens = makeTokens(300);
    await run({ message: hello, to: { rows: tokens } });
    await call('POST', '/api/rollout/start', {
      plan: (await call('POST', '/api/rollout/plan', { targetRps: 1e4 })).json,
    });
    emulator.update({ faults: [{ answer: 'api-disabled' }] });
    await send('abc');

    const types = () => [...new Set(hook.events().map(({ type }) => type))].sort();
    const gone = tokens.filter((token) => !emulator.isLive(token));
    const dead = () => hook.events().flatMap(({ data }) => data.target ?? []);
    await until(() => types().length === 4 && dead().length >= gone.length && haltsOnly.events().length > 0);
    expect(types()).toEqual(['campaign.finished', 'project.halted', 'rollout.started', 'token.dead']);
    expect(dead().sort()).toEqual(gone.sort());
    expect(haltsOnly.events()).toMatchObject([{ type: 'project.halted', project: 'demo-project' }]);
    expect(hook.calls.length).toBeLessThan(gone.length / 4);
    expect(hook.calls.filter(({ body }) => body === hook.calls[0].body).length).toBe(2);
    for (const { path, signature, body } of hook.calls) {
      const [, time, digest] = /^t=(\d+),v1=(\w+)$/.exec(signature);
      expect([path, digest]).toEqual(['/hook', createHmac('sha256', secret).update(`${time}.${body}`).digest('hex')]);
    }
  });

  test('tell of what another process did while no server was up, and outlast a kill', async (context) => {
    const [hook, emulator, cwd] = [await receiverFor(context, [500]), await emulatorFor(context), tempFolder(context)];
    const [store, config] = [join(cwd, 's.db'), join(cwd, 'config.json')];
    const server = { webhooks: [{ url: hook.url, secret, events: ['dead'] }] };
    writeFileSync(config, JSON.stringify({ store, endpoint: emulator.url, server }));
    await (await serveCli(context, ['--config', config])).stop('SIGKILL');

    const { run, service } = await serviceFor(context, emulator, { store });
    await run(['tok-a', 'dead-b']);
    await service.close();
    const second = await serveCli(context, ['--config', config]);
    await until(() => hook.calls.length === 1);
    await until(async () => /waiting\{.*webhook="0"\} 1\n/.test((await second.call('GET', '/metrics')).text));
    await second.stop('SIGKILL');
    await serveCli(context, ['--config', config]);
    await until(() => hook.events().length > 0);
    context.expect(hook.events()).toMatchObject([{ type: 'token.dead', data: { target: 'dead-b' } }]);
    context.expect(hook.calls[1].body).toBe(hook.calls[0].body);
  });

  test('two servers share a flood of dead tokens, and tell of each once', async (context) => {
    const [hook, store] = [await receiverFor(context), join(tempFolder(context), 's.db')];
    const emulator = await emulatorFor(context, { dead: 0.5 });
    const { run, service } = await serviceFor(context, emulator, { store });
    const webhooks = [0, 1].map(() => new Webhook({ url: hook.url, secret, events: ['dead'] }, openLog('silent')));
    await webhooks[0].serve(service);
    await webhooks[1].serve((await serviceFor(context, emulator, { store }, { start: false })).service);
    const tokens = makeTokens(5000);
    const { dead } = await run(tokens);
    await until(() => webhooks[0].counts.delivered + webhooks[1].counts.delivered >= dead);
    await Promise.all(webhooks.map((webhook) => webhook.close()));
    const told = hook.events().map(({ data }) => data.target);
    context.expect(told.sort()).toEqual(tokens.filter((token) => !emulator.isLive(token)).sort());
    context.expect(Math.max(...hook.calls.map(({ body }) => JSON.parse(body).events.length))).toBeLessThanOrEqual(1000);
  });

  test('a batch that is always refused is given up, and the next one goes', async (context) => {
    const hook = await receiverFor(context, [500]);
    const { run, service } = await serviceFor(context, await emulatorFor(context));
    const quick = { ...webhookLimits, gatherMs: 10, givenUpAfterMs: -1 };
    const webhook = new Webhook({ url: hook.url, secret, events: ['dead'] }, openLog('silent'), quick);
    await webhook.serve(service);
    await run(['dead-a']);
    await until(() => webhook.counts.dropped === 1);
    await run(['dead-b']);
    await webhook.close();
    context.expect(hook.events()).toMatchObject([{ data: { target: 'dead-b' } }]);
  });
});
