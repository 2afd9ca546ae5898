import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { openLog } from '../../src/server/logs.js';
import { Webhook, webhookLimits } from '../../src/server/webhooks.js';
import { startCli } from '../support/cli.js';
import { emulatorFor, hello, serviceFor, tempFolder, until } from '../support/harness.js';
import { serverFor } from './support.js';

const secret = 'a-secret-for-the-tests';

/** Answers with `statuses` in turn, and then 200. */
async function receiverFor({ onTestFinished }, statuses = []) {
  const calls = [];
  const server = http.createServer(async (request, response) => {
    const [body, status] = [await text(request), statuses.shift() ?? 200];
    calls.push({ path: request.url, signature: request.headers['pushpace-signature'], body, status });
    response.writeHead(status, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const events = () => calls.filter(({ status }) => status === 200).flatMap(({ body }) => JSON.parse(body).events);
  return { url: `http://127.0.0.1:${server.address().port}/hook`, calls, events };
}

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
    await until(() => types().length === 4 && haltsOnly.calls.length > 0);
    expect(types()).toEqual(['campaign.finished', 'project.halted', 'rollout.started', 'token.dead']);
    const dead = hook.events().flatMap(({ data }) => data.target ?? []);
    expect(dead.sort()).toEqual(tokens.filter((token) => !emulator.isLive(token)).sort());
    expect(haltsOnly.events()).toMatchObject([{ type: 'project.halted', project: 'demo-project' }]);
    expect(hook.calls.length).toBeLessThan(10);
    expect(hook.calls[1].body).toBe(hook.calls[0].body);
    for (const { path, signature, body } of hook.calls) {
      const [, time, digest] = /^t=(\d+),v1=(\w+)$/.exec(signature);
      expect([path, digest]).toEqual(['/hook', createHmac('sha256', secret).update(`${time}.${body}`).digest('hex')]);
    }
  });

  test('come from a worker too', async (context) => {
    const [hook, emulator, cwd] = [await receiverFor(context), await emulatorFor(context), tempFolder(context)];
    const config = { store: 's.db', endpoint: emulator.url, server: { webhooks: [{ url: hook.url, secret }] } };
    writeFileSync(join(cwd, 'config.json'), JSON.stringify(config));
    const { launch } = await serviceFor(context, emulator, { store: join(cwd, 's.db') }, { start: false });
    await launch(['tok-a', 'dead-b']);
    startCli(context, ['worker', '--config', 'config.json'], { cwd });
    await until(() => hook.events().length === 2);
    context
      .expect(
        hook
          .events()
          .map(({ type }) => type)
          .sort(),
      )
      .toEqual(['campaign.finished', 'token.dead']);
  });

  test('a flood of dead tokens is bounded, and does not hold up a halt', async (context) => {
    const hook = await receiverFor(context);
    const webhook = new Webhook({ url: hook.url, secret }, openLog('silent'), { ...webhookLimits, waitingDead: 1500 });
    webhook.tell('p', { type: 'dead', tokens: makeTokens(2000).map((target) => ({ target })) });
    webhook.tell('p', { type: 'halted', reason: 'r', detail: 'd' });
    await webhook.close();
    context.expect(webhook.counts).toEqual({ delivered: 1501, dropped: 500 });
    context.expect([hook.calls.length, hook.events()[0].type]).toEqual([2, 'project.halted']);
  });

  test('a batch that is always refused is given up, and the next one goes', async (context) => {
    const hook = await receiverFor(context, [500]);
    const quick = { ...webhookLimits, gatherMs: 0, givenUpAfterMs: -1 };
    const webhook = new Webhook({ url: hook.url, secret }, openLog('silent'), quick);
    webhook.tell('p', { type: 'halted', reason: 'r', detail: 'd' });
    await until(() => webhook.counts.dropped === 1);
    webhook.tell('p', { type: 'recovered' });
    await webhook.close();
    context.expect(hook.events()).toMatchObject([{ type: 'project.recovered' }]);
  });
});
