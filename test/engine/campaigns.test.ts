import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { emulatorFor, hello, lost, serviceFor, tempFolder, until } from '../support/harness.js';
import { SkippingClock } from '../support/skipping-clock.js';

const greeting = { notification: { title: 'Hi {{ name }}' } };
const titles = (emulator) =>
  Object.fromEntries(emulator.ledger.log.map(({ target, message }) => [target, message.notification.title]));

describe.concurrent('controls', () => {
  test('two senders given one id at once share it and its rate', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { quotaPerMinute: 30_000, quotaWindowMs: 2000 });
    const settings = { store: join(tempFolder(context), 's.db'), quotaPerMinute: 27_000 };
    const tokens = makeTokens(3000);
    const senders = await Promise.all([1, 2].map(() => serviceFor(context, emulator, settings)));
    const [first, second] = await Promise.all(senders.map(({ run }) => run(tokens, { id: 'sale' })));
    expect(second.id).toBe(first.id);
    expect(lost(emulator, tokens)).toEqual([]);
    expect(emulator.ledger.requests).toBe(3000);
  });

  test('a second command does not resume a campaign against its own options', async (context) => {
    const { launch } = await serviceFor(context, await emulatorFor(context), {}, { start: false });
    const at = new Date(Date.now() + 3_600_000);
    const id = await launch(['tok-a'], { at });
    context.expect(await launch(['tok-a'], { at })).toBe(id);
    await context.expect(launch(['tok-a'], { at: new Date(+at + 1000) })).rejects.toThrow('`at`');
    await context.expect(launch(['tok-a'])).rejects.toThrow('`at`');
    for (const [option, flag] of [
      [{ atMostOnce: true }, '`atMostOnce`'],
      [{ nightHours: '22:00-08:00', defaultZone: 'UTC' }, '`nightHours`'],
      [{ expires: '1h' }, '`expires`'],
      [{ priority: 'urgent' }, '`priority`'],
    ])
      await context.expect(launch(['tok-a'], { at, ...option })).rejects.toThrow(flag);
    context.expect(await launch(['tok-a'], { at, priority: 'bulk', rate: 5 })).toBe(id);
  });

  test('a cancelled campaign whose rows may have gone out is not started again at once', async (context) => {
    const emulator = await emulatorFor(context, { faults: [{ answer: 'internal' }] });
    const { launch, service } = await serviceFor(context, emulator);
    const id = await launch(['tok-a']);
    await until(() => emulator.ledger.requests === 1);
    await service.cancel(id);
    await service.wait(id);
    await context.expect(launch(['tok-a'])).rejects.toThrow(/`again: true`/);
  });

  test('pausing everything holds single sends too', async (context) => {
    const emulator = await emulatorFor(context);
    const { send, service } = await serviceFor(context, emulator);
    await service.setControls({ paused: true });
    const sending = send({ token: 'one' });
    await until(async () => (await service.overview()).singles.pending === 1);
    const { nowMs } = await service.overview();
    await until(async () => (await service.overview()).workers.some(({ atMs }) => atMs > nowMs));
    context.expect(emulator.ledger.requests).toBe(0);
    context.expect((await service.overview()).phase.kind).toBe('paused');
    await service.setControls({ paused: false });
    context.expect(await sending).toMatchObject({ outcome: 'accepted' });
  });
});

describe.concurrent('single sends', () => {
  test('a key sends once, and is refused for another message', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { latencyMs: 30 });
    const { send } = await serviceFor(context, emulator);
    const once = () => send({ token: 'one', ...hello }, { key: 'k' });
    const [first, second] = await Promise.all([once(), once()]);
    const reordered = { notification: { body: hello.notification.body, title: hello.notification.title } };
    expect(await send({ token: 'one', ...reordered }, { key: 'k' })).toEqual(first);
    expect([second, await once()]).toEqual([first, first]);
    await expect(send({ token: 'two' }, { key: 'k' })).rejects.toMatchObject({ code: 'conflict' });
    expect(emulator.ledger.requests).toBe(1);
  });

  test('a lifetime of zero gets one attempt', async (context) => {
    const emulator = await emulatorFor(context, { faults: [{ answer: 'internal' }] });
    const { send } = await serviceFor(context, emulator);
    context
      .expect(await send({ token: 'one', android: { ttl: '0s' } }))
      .toMatchObject({ outcome: 'expired', attempts: 1 });
    const apns = { headers: { 'apns-expiration': '3600' } };
    context.expect(await send({ token: 'two', apns })).toMatchObject({ outcome: 'expired', attempts: 1 });
  });

  test('a full backlog refuses, and what was taken still expires behind a shut gate', async (context) => {
    const emulator = await emulatorFor(context);
    const clock = new SkippingClock();
    const { send, service } = await serviceFor(context, emulator, { maxBacklog: 2 }, { world: { clock } });
    await service.setControls({ paused: true });
    let stored = 0;
    const taken = ['a', 'b'].map((token) => send({ token }, { expires: '5m' }, () => stored++));
    await until(() => stored === 2);
    await context.expect(send({ token: 'c' })).rejects.toMatchObject({ code: 'backlog-full' });
    await clock.skip(300_000);
    context.expect((await Promise.all(taken)).map(({ outcome }) => outcome)).toEqual(['expired', 'expired']);
    context.expect(emulator.ledger.requests).toBe(0);
  });
});

describe.concurrent('audiences', () => {
  test('rows are filtered, excluded, de-duplicated and personalised', async (context) => {
    const emulator = await emulatorFor(context, { ledger: 'full' });
    const exclude = join(tempFolder(context), 'out.txt');
    writeFileSync(exclude, 'tok-c\n');
    const { run } = await serviceFor(context, emulator);
    const rows = [
      ['a', 'pro'],
      ['b', 'free'],
      ['c', 'pro'],
      ['a', 'pro'],
      ['d', 'pro'],
    ].map(([name, plan]) => ({ token: `tok-${name}`, name, plan }));
    const status = await run(rows, { message: greeting, where: ['plan=pro'], exclude: [exclude] });
    context.expect(status.skippedBy).toEqual({ filtered: 1, excluded: 1, duplicate: 1 });
    context.expect(titles(emulator)).toEqual({ 'tok-a': 'Hi a', 'tok-d': 'Hi d' });
  });

  test('a missing value sends nothing, unless its rows are to be skipped', async (context) => {
    const emulator = await emulatorFor(context);
    const { run } = await serviceFor(context, emulator);
    const rows = [{ token: 'tok-a', name: 'A' }, { token: 'tok-b' }];
    await context.expect(run(rows, { message: greeting })).rejects.toThrow(/rows:2 has no "name"/);
    context.expect(emulator.ledger.requests).toBe(0);
    context
      .expect(await run(rows, { message: greeting, skipMissing: true }))
      .toMatchObject({ accepted: 1, skipped: 1 });
  });

  test('a saved audience serves any message, and skips tokens that died since', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { ledger: 'full' });
    const { run, service } = await serviceFor(context, emulator);
    await service.addAudience('all', {
      rows: [
        { token: 'tok-a', name: 'A', age: 9 },
        { token: 'dead-b', name: 'B', age: 40 },
        { token: 'tok-c', name: 'C', age: 40 },
      ],
    });
    expect(await run({ saved: 'all' })).toMatchObject({ accepted: 2, dead: 1 });
    const second = await run({ saved: 'all' }, { message: greeting });
    expect(second).toMatchObject({ accepted: 2, skipped: 1 });
    expect(titles(emulator)).toMatchObject({ 'tok-a': 'Hi A', 'tok-c': 'Hi C' });
    expect(await run({ saved: 'all' }, { where: ['age<18'], again: true })).toMatchObject({ accepted: 1, skipped: 2 });
    await expect(run({ saved: 'all' }, { where: ['aeg<18'] })).rejects.toThrow(/no column "aeg"/);
    expect(emulator.ledger.attempts('dead-b')).toHaveLength(1);

    await service.removeAudience('all');
    const kept = [];
    for await (const page of service.results(second.id)) kept.push(...page);
    expect(kept).toEqual(second.results);
  });

  test('a saved audience gives the same recipients and text as its file', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { ledger: 'full' });
    const { run, service } = await serviceFor(context, emulator);
    const rows = ['a red', 'a blue', 'b blue', 'b blue', 'dead-c red'].map((row) => {
      const [token, team] = row.split(' ');
      return { token, team };
    });
    await service.addAudience('all', { rows });
    const message = { notification: { title: '{{ token }} {{ team }}' } };
    expect(await run({ saved: 'all' }, { message, where: ['team=blue'] })).toMatchObject({
      skippedBy: { filtered: 2, duplicate: 1 },
    });
    expect(titles(emulator)).toEqual({ a: 'a blue', b: 'b blue' });
    await run({ saved: 'all' }, { message });
    expect(titles(emulator)).toMatchObject({ a: 'a red' });
    expect(await service.plan({ message: hello, to: { saved: 'all' } })).toMatchObject({ sendable: 2 });
    await expect(run({ saved: 'all' }, { column: 'team' })).rejects.toThrow(/`column`/);
  });

  test('a campaign is the same one while the values that it uses are, however its audience was refreshed', async (context) => {
    const { launch, service } = await serviceFor(context, await emulatorFor(context), {}, { start: false });
    const rowsOf = (names, seen) => [...names].map((name, index) => ({ token: `tok-${index}`, name, seen }));
    const saved = async (rows) => {
      await service.addAudience('all', { rows });
      return launch({ saved: 'all' }, { message: greeting });
    };
    const id = await launch(rowsOf('AB', 1), { message: greeting });
    context.expect([await saved(rowsOf('AB', 1)), await saved(rowsOf('AB', 2))]).toEqual([id, id]);
    context.expect(await saved(rowsOf('BA', 2))).not.toBe(id);
  });

  test('an exclusion is matched, refused or warned of, and never passed over', async (context) => {
    const { service } = await serviceFor(context, await emulatorFor(context), {}, { start: false });
    const [a, b, c] = makeTokens(3).map((token) => `cA${token.slice(2)}`);
    const file = join(tempFolder(context), 'out.csv');
    const plan = (...lines) => {
      writeFileSync(file, ['target', ...lines].join('\n'));
      return service.plan({ message: hello, to: { rows: [a, b.slice(0, 22), c] }, exclude: [file] });
    };
    context.expect(await plan(a.slice(0, 22), b, 'c@example.com')).toMatchObject({
      sendable: 1,
      warnings: [context.expect.stringMatching(/exclude nobody: 1, first at .*out.csv:4/)],
    });
    await context.expect(plan(a, `"${b},${c}"`)).rejects.toThrow(/out.csv:3 is not one token/);
  });

  test('resending a data message leaves out rows that may have been sent, unless asked', async (context) => {
    const emulator = await emulatorFor(context, { faults: [{ answer: 'internal', count: 1, retryAfter: 1200 }] });
    const { run } = await serviceFor(context, emulator);
    const message = { data: { sync: 'now' } };
    const { id } = await run(['tok-a'], { message, expires: '10m' });
    context.expect(await run({ campaign: id, outcomes: ['expired'] }, { message })).toMatchObject({ total: 0 });
    context
      .expect(await run({ campaign: id, outcomes: ['expired'], includeMaybeSent: true }, { message }))
      .toMatchObject({ accepted: 1 });
  });

  test('a dry run delivers nothing, finds dead tokens, and leaves its id free', async (context) => {
    const emulator = await emulatorFor(context);
    const { run } = await serviceFor(context, emulator);
    await run(['tok-a', 'dead-b'], { id: 'spring', dryRun: true });
    context.expect(emulator.ledger.deliveries).toBe(0);
    context
      .expect(await run(['tok-a', 'dead-b'], { id: 'spring' }))
      .toMatchObject({ id: 'spring', accepted: 1, skipped: 1 });
  });

  test('a whole message that asks for a dry run is not delivered', async (context) => {
    const emulator = await emulatorFor(context);
    const { run } = await serviceFor(context, emulator);
    await run([{ message: { token: 'tok-a' }, validate_only: true }, { token: 'tok-b' }], { message: undefined });
    context.expect(['tok-a', 'tok-b'].map((token) => emulator.ledger.deliveriesTo(token))).toEqual([0, 1]);
  });

  test('slips that would reach the wrong people are refused', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context);
    const { run, service } = await serviceFor(context, emulator);
    const exclude = join(tempFolder(context), 'out.txt');
    writeFileSync(exclude, 'a@example.com\nb@example.com\n');
    await expect(run(['tok-a'], { exclude: [exclude] })).rejects.toThrow(/exclude nobody/);
    await expect(run(['tok-a'], { message: emulator.serviceAccount() })).rejects.toThrow(/is a key file/);
    await expect(run(['tok-a'], { message: { title: 'Hi' } })).rejects.toThrow(/outside "notification"/);
    await expect(run(['tok-a'], { expires: '1M' })).rejects.toThrow(/not a duration/);
    await service.addAudience('all', { rows: ['tok-a'] });
    await expect(service.addAudience('all', { rows: [] })).rejects.toThrow(/nothing was saved or replaced/);
    expect(await service.audiences()).toMatchObject([{ name: 'all', sendable: 1 }]);
    expect(emulator.ledger.requests).toBe(0);
  });

  test('a priority column sends its urgent rows first', async (context) => {
    const emulator = await emulatorFor(context, { ledger: 'full' });
    const { run } = await serviceFor(context, emulator);
    const rows = Array.from({ length: 300 }, (_, index) => ({
      token: `tok-${index}`,
      tier: index < 250 ? 'bulk' : 'urgent',
    }));
    await run(rows, { priorityColumn: 'tier', rate: 200 });
    const early = emulator.ledger.log.slice(0, 120).filter(({ target }) => Number(target.slice(4)) >= 250);
    context.expect(early).toHaveLength(50);
  });
});
