import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { createSender, PushpaceError } from '../../src/library/index.js';
import { emulatorFor, hello, lost, tempFolder, until } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';
import { closeAll, everyForm, failureOf, forms, pauseAll, rig, senderFor } from './rig.js';

describe.concurrent('single sends', () => {
  test.for(everyForm)('give outcomes, honour keys and tell listeners, $form', async (form, context) => {
    const { expect } = context;
    const { sender, emulator } = await rig(context, form);
    const [outcomes, dead] = [[], []];
    sender.on('outcome', () => {
      throw new Error('a bug in a listener');
    });
    sender.on('outcome', () => Promise.reject(new Error('another')));
    sender.on('outcome', ({ target, outcome }) => outcomes.push(`${target} ${outcome}`));
    sender.on('dead', ({ target }) => dead.push(target));

    const first = await sender.send({ token: 'a', ...hello }, { key: 'k', priority: 'urgent' });
    expect(first).toMatchObject({ outcome: 'accepted', attempts: 1, messageId: expect.stringContaining('/messages/') });
    expect(await sender.send({ token: 'a', ...hello }, { key: 'k' })).toEqual(first);
    await expect(sender.send({ token: 'b' }, { key: 'k' })).rejects.toMatchObject({ code: 'conflict' });
    expect(await sender.send({ token: 'dead-1' })).toMatchObject({ outcome: 'dead', reason: 'UNREGISTERED' });
    const id = await sender.enqueue({ token: 'c' });
    await until(async () => (await sender.result(id)).outcome === 'accepted');
    const missing = await failureOf(sender.result('9999-0'));
    expect([missing instanceof PushpaceError, missing.code]).toEqual([true, 'not-found']);

    await sender.close();
    expect(outcomes).toEqual(['a accepted', 'dead-1 dead', 'c accepted']);
    expect(dead).toEqual(['dead-1']);
    expect(emulator.ledger.requests).toBe(3);
    await expect(sender.send({ token: 'd' })).rejects.toMatchObject({ code: 'closed' });
  });

  test('refuse bad input by name, and ask for a store where one is needed', async (context) => {
    const { expect } = context;
    const { sender } = await rig(context, { store: undefined });
    await expect(sender.send(hello)).rejects.toThrow(/needs a target/);
    await expect(sender.send({ token: 'a' }, { ttl: '1m' })).rejects.toThrow(/"ttl" is not an option/);
    await expect(sender.enqueue({ token: 'a' })).rejects.toThrow(/enqueue needs a store/);
    await expect(sender.campaign({ message: hello, to: ['a'] })).rejects.toThrow(/campaign needs a store/);
    await expect(createSender({ quota: 5 })).rejects.toThrow(/"quota" is not an option/);
    expect((await sender.send({ token: 'a' })).outcome).toBe('accepted');
  });

  test('take settings from a config file, and tokens from a credential object in this thread', async (context) => {
    const emulator = await emulatorFor(context, { requireBearer: true, projectId: 'from-credential' });
    const config = join(tempFolder(context), 'pushpace.json');
    writeFileSync(config, JSON.stringify({ endpoint: emulator.url, store: 'here.db', server: { port: 1 } }));
    class Credential {
      projectId = 'from-credential';
      #issuer = emulator;
      async getAccessToken() {
        return { access_token: this.#issuer.issueAccessToken(), expires_in: 3600 };
      }
    }
    const sender = await createSender({ config, credentials: new Credential(), threads: 1 });
    context.expect((await sender.send({ token: 'a' })).outcome).toBe('accepted');
    await sender[Symbol.asyncDispose]();
    new Sqlite(join(config, '../here.db'), { fileMustExist: true }).close();
  });
});

describe.concurrent.for(forms)('single sends $form', ({ thin }) => {
  test('are withdrawn by a signal, and superseded by a replace key', async (context) => {
    const { expect } = context;
    const { sender, emulator } = await rig(context, { thin });
    const [early, late] = [new AbortController(), new AbortController()];
    const never = failureOf(sender.send({ token: 'early' }, { signal: early.signal }));
    early.abort();
    expect((await never).name).toBe('AbortError');

    await pauseAll(sender);
    const aborted = makeTokens(20).map((token) => failureOf(sender.send({ token }, { signal: late.signal })));
    const older = sender.send({ token: 'fan', data: { score: '1-0' } }, { replaceKey: 'match' });
    await until(async () => (await sender.overview()).backlog.normal === 21);
    const newer = sender.send({ token: 'fan', data: { score: '2-0' } }, { replaceKey: 'match' });
    late.abort('no longer wanted');
    expect(new Set(await Promise.all(aborted))).toEqual(new Set(['no longer wanted']));
    await until(async () => (await sender.overview()).singles.total === 22);
    await sender.setControls({ paused: false });

    expect(await older).toMatchObject({ outcome: 'cancelled', reason: 'superseded' });
    expect((await newer).outcome).toBe('accepted');
    await until(async () => (await sender.overview()).singles.pending === 0);
    expect(emulator.ledger.log.map(({ message }) => message.data)).toEqual([{ score: '2-0' }]);
  });

  test('outlast a signal if they have a key, so that a repeat is kept even with the backlog full', async (context) => {
    const { expect } = context;
    const { sender, emulator } = await rig(context, { thin, maxBacklog: 1 });
    await pauseAll(sender);
    const first = new AbortController();
    const aborted = failureOf(sender.send({ token: 'code' }, { key: 'k', signal: first.signal }));
    await until(async () => (await sender.overview()).singles.pending === 1);
    const id = await sender.enqueue({ token: 'code' }, { key: 'k' });
    first.abort();
    await aborted;
    expect(await sender.enqueue({ token: 'code' }, { key: 'k' })).toBe(id);
    await expect(sender.enqueue({ token: 'other' }, { key: 'new' })).rejects.toMatchObject({ code: 'backlog-full' });
    await sender.setControls({ paused: false });
    await until(() => emulator.ledger.deliveriesTo('code') === 1);
  });

  test("are refused at the backlog's limit, unless they ask to wait", async (context) => {
    const { expect } = context;
    const { sender, emulator } = await rig(context, { thin, maxBacklog: 10 });
    const burst = await Promise.allSettled(makeTokens(15).map((token) => sender.send({ token })));
    expect(burst.map(({ value, reason }) => value?.outcome ?? reason.code)).toEqual([
      ...Array(10).fill('accepted'),
      ...Array(5).fill('backlog-full'),
    ]);
    const tokens = makeTokens(100, 2);
    await Promise.all(tokens.map((token) => sender.enqueue({ token }, { whenFull: 'wait' })));
    await sender.close();
    expect(lost(emulator, tokens)).toEqual([]);
    expect(emulator.ledger.requests).toBe(110);
  });

  test('are not called untaken, while they wait for room, if their key was taken before', async (context) => {
    const { sender } = await rig(context, { thin, maxBacklog: 1 });
    await pauseAll(sender);
    await sender.enqueue({ token: 'code' }, { key: 'k' });
    const waitFor = (token, key) => failureOf(sender.send({ token }, { key, whenFull: 'wait' }));
    const fresh = waitFor('other', 'new');
    await pauseAll(sender);
    const repeat = waitFor('code', 'k');
    await sender.overview();
    await sender.close({ timeout: '0s' });
    context.expect([await fresh, await repeat]).toMatchObject([{ fate: 'unsent' }, { fate: 'queued' }]);
  });

  test("wait for room in a backlog that another sender's work has filled", async (context) => {
    const store = join(tempFolder(context), 'shared.db');
    const { sender: first, emulator } = await rig(context, { store });
    await pauseAll(first);
    await Promise.all(makeTokens(5).map((token) => first.enqueue({ token })));
    await first.close();
    const second = await senderFor(context, emulator, { thin, store, maxBacklog: 5 });
    await pauseAll(second);
    await context.expect(second.send({ token: 'refused' })).rejects.toMatchObject({ code: 'backlog-full' });
    const waiting = second.send({ token: 'patient' }, { whenFull: 'wait' });
    await pauseAll(second);
    await second.setControls({ paused: false });
    context.expect((await waiting).outcome).toBe('accepted');
  });

  test('hear of a halt, after which only keyed and enqueued messages are sent', async (context) => {
    const { expect } = context;
    const store = join(tempFolder(context), 'halt.db');
    const { sender, emulator } = await rig(
      context,
      { thin, store, threads: 1 },
      { faults: [{ answer: 'api-disabled' }] },
    );
    const halted = once(sender, 'halted');
    const [plain, keyed] = await Promise.all([
      failureOf(sender.send({ token: 'plain' })),
      failureOf(sender.send({ token: 'keyed' }, { key: 'k' })),
      sender.enqueue({ token: 'enqueued' }),
    ]);
    expect(plain).toMatchObject({ code: 'halted', fate: 'withdrawn', cause: { reason: 'SERVICE_DISABLED' } });
    expect(plain.message).toMatch(/has not been used.*withdrawn/);
    expect(keyed).toMatchObject({ code: 'halted', fate: 'queued' });
    expect((await halted)[0].reason).toBe('SERVICE_DISABLED');
    await expect(sender.send({ token: 'later' })).rejects.toMatchObject({ code: 'halted', fate: 'unsent' });
    await expect(sender.send({ token: 'later' }, { key: 'new' })).rejects.toMatchObject({ fate: 'unsent' });
    await expect(sender.send({ token: 'keyed' }, { key: 'k' })).rejects.toMatchObject({ fate: 'queued' });
    await closeAll(sender);

    emulator.update({ faults: [] });
    const next = await senderFor(context, emulator, { thin, store });
    expect((await next.send({ token: 'keyed' }, { key: 'k' })).outcome).toBe('accepted');
    await until(async () => (await next.overview()).singles.pending === 0);
    expect(['plain', 'keyed', 'enqueued'].map((token) => emulator.ledger.deliveriesTo(token))).toEqual([0, 1, 1]);
  });

  test('get an error when the store fails', async (context) => {
    const store = join(tempFolder(context), 'broken.db');
    const { sender } = await rig(context, { thin, store, threads: 1 });
    await pauseAll(sender);
    const waiting = failureOf(sender.send({ token: 'a' }));
    await until(async () => (await sender.overview()).backlog.normal === 1);
    const db = new Sqlite(store);
    db.exec('pragma foreign_keys = off');
    for (const name of db.prepare("select name from sqlite_master where type = 'table'").pluck().all())
      if (!name.startsWith('sqlite_')) db.exec(`drop table "${name}"`);
    db.close();
    context.expect((await waiting).code).toBe('store-failed');
    await context.expect(sender.enqueue({ token: 'b' })).rejects.toMatchObject({ code: 'store-failed' });
    await sender.close();
  });

  test('are left to the next process when closing runs out of time', async (context) => {
    const { sender } = await rig(context, { thin }, { faults: [{ answer: 'unavailable', retryAfter: 100 }] });
    const waiting = failureOf(sender.send({ token: 'a' }, { key: 'k' }));
    // Sends are stored in order.
    await sender.enqueue({ token: 'b' });
    await sender.close({ timeout: '50ms' });
    context.expect(await waiting).toMatchObject({ code: 'closed', fate: 'queued' });
  });
});

test("every waiter gets an error when the sender's thread dies", async (context) => {
  const started = once(process, 'worker');
  const { sender } = await rig(context, { threads: 1 });
  const [worker] = await started;
  await pauseAll(sender);
  const campaign = await sender.campaign({ message: hello, to: makeTokens(3) });
  const endless = (async function* () {
    yield await new Promise(() => {});
  })();
  const waiters = [sender.send({ token: 'a' }), campaign.done(), sender.campaign({ message: hello, to: endless })];
  const errors = Promise.all(waiters.map(failureOf));
  await until(async () => (await sender.overview()).backlog.normal === 1);
  await worker.terminate();
  for (const error of [...(await errors), await failureOf(sender.send({ token: 'b' }))])
    context.expect(error).toMatchObject({ code: 'closed', message: context.expect.stringMatching(/thread has died/) });
  await sender.close();
});
