import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { remoteService } from '../../src/client/http/client.js';
import { makeTokens } from '../../src/emulator/index.js';
import { runCli } from '../support/cli.js';
import { hello, lost } from '../support/harness.js';
import { adminKey, serverFor } from './support.js';

async function remoteFor(context, options = {}) {
  const made = await serverFor(context, options);
  return {
    ...made,
    local: made.server.services[0],
    remote: await remoteService({ url: made.server.url, apiKey: adminKey }),
  };
}

async function all(pages) {
  const items = [];
  for await (const page of pages) items.push(...page);
  return items;
}

describe.concurrent('a remote service', () => {
  test('uploads local files, and answers as the local service does', async (context) => {
    const { expect } = context;
    const { remote, local, folder, emulator } = await remoteFor(context);
    const tokens = makeTokens(2000);
    writeFileSync(join(folder, 'a.csv'), tokens.slice(0, 1000).join('\n'));
    writeFileSync(join(folder, 'b.csv'), [...tokens.slice(1000), 'dead-1'].join('\n'));
    writeFileSync(join(folder, 'stop.txt'), tokens[0]);
    const request = { message: hello, to: { files: [join(folder, '*.csv')] }, exclude: [join(folder, 'stop.txt')] };
    expect(await remote.plan(request)).toMatchObject({ total: 2001, sendable: 2000 });
    const discarded = await remote.prepare(request);
    await remote.discard(discarded.draft);
    await expect(remote.launch(discarded.draft)).rejects.toMatchObject({ code: 'not-found' });

    const { id } = (await remote.launch((await remote.prepare({ ...request, rate: '1' })).draft)).status;
    expect(readdirSync(join(folder, 'uploads'))).toEqual([]);
    expect((await remote.pause(id)).state).toBe('paused');
    expect((await remote.setRate(id, null)).rate).toBeUndefined();
    await remote.resume(id);
    expect(await remote.wait(id)).toEqual(await local.status(id));
    expect(lost(emulator, tokens)).toEqual([tokens[0]]);
    for (const only of [{}, { outcomes: ['dead'] }, { target: tokens[5] }])
      expect(await all(remote.results(id, only))).toEqual(await all(local.results(id, only)));
    expect(await remote.campaigns()).toEqual(await local.campaigns());
    await remote.suppress(['user-1']);
    expect(await all(remote.allSuppressions())).toEqual(await all(local.allSuppressions()));
    expect(await all(remote.deadTokens())).toEqual(await all(local.deadTokens()));
    expect([await remote.clearDeadTokens([]), await remote.countDeadTokens(), await remote.clearDeadTokens()]).toEqual([
      0, 1, 1,
    ]);
  });

  test('the CLI sends its standard input through a server', async (context) => {
    const { server, folder, emulator } = await serverFor(context);
    writeFileSync(join(folder, 'message.json'), JSON.stringify(hello));
    const tokens = makeTokens(20);
    const args = ['send', 'message.json', '--to', '-', '--server', server.url, '--rate', 500, '--yes', '--json'];
    const { code, json } = await runCli(context, args, {
      cwd: folder,
      env: { PUSHPACE_API_KEY: adminKey },
      input: tokens.join('\n'),
    });
    context.expect([code, json.accepted, lost(emulator, tokens)]).toEqual([0, 20, []]);
  });

  test('saves audiences, cancels, and changes settings', async (context) => {
    const { expect } = context;
    const { remote } = await remoteFor(context);
    expect(await remote.addAudience('my fans?', { rows: makeTokens(50) })).toMatchObject({ sendable: 50 });
    const [from, to] = [new Date(0), new Date(1000)];
    expect(await remote.setControls({ paused: true, blackouts: [{ from, to }] })).toMatchObject({
      paused: true,
      blackouts: [{ toMs: 1000 }],
    });
    const { draft } = await remote.prepare({ id: 'x', message: hello, to: { saved: 'my fans?' }, rate: 1 });
    await remote.launch(draft);
    await remote.cancel('x');
    expect(await remote.wait('x')).toMatchObject({ state: 'cancelled', pending: 0 });
    await remote.removeAudience('my fans?');
    expect([await remote.audiences(), await remote.rollout()]).toEqual([[], undefined]);
  });

  test('throws what the local service would, and says when the key or the server is wrong', async (context) => {
    const { expect } = context;
    const { remote, server, folder } = await remoteFor(context, { fcm: { faults: [{ answer: 'api-disabled' }] } });
    await expect(remote.status('none')).rejects.toMatchObject({ name: 'PushpaceError', code: 'not-found' });
    await expect(remote.plan({ message: hello, to: { files: [join(folder, 'none.csv')] } })).rejects.toThrow(
      'no such file',
    );
    await expect(remoteService({ url: server.url, apiKey: 'wrong' })).rejects.toThrow(
      "not one of this pushpace server's keys",
    );
    await remote.launch((await remote.prepare({ id: 'x', message: hello, to: { rows: makeTokens(5) } })).draft);
    await expect(remote.wait('x')).rejects.toMatchObject({ code: 'halted' });
    await server.close();
    await expect(remote.overview()).rejects.toThrow('cannot be reached');
  });
});
