import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, test } from 'vitest';
import { makeTokens, tokenAt } from '../../src/emulator/index.js';
import { hello, lost, tempFolder, until } from '../support/harness.js';
import { collect, everyForm, failureOf, forms, rig } from './rig.js';

describe.concurrent.for(everyForm)('campaigns $form', (form) => {
  test('read model instances, files, streams, saved audiences and earlier outcomes', async (context) => {
    const { expect } = context;
    const tokens = makeTokens(600);
    const { sender, emulator } = await rig(context, form, { dead: tokens.slice(0, 3), badApnsKey: [tokens[3]] });
    class Device {
      #token;
      self = this;
      save = () => {};
      constructor(n) {
        this.#token = tokens[n];
        this.id = { toJSON: () => `id-${n}` };
        this.name = `N${n}`;
      }
      get token() {
        return this.#token;
      }
    }
    const told = [];
    sender.on('outcome', (event) => told.push(event));
    const message = { notification: { title: 'Hi {{ name }}' } };
    const first = await sender.campaign({ id: 'one', message, to: Readable.from(tokens.map((_, n) => new Device(n))) });
    expect((await collect(first.progress())).at(-1)).toMatchObject({ accepted: 596, dead: 3, failed: 1, pending: 0 });
    expect(emulator.ledger.log.find((each) => each.target === tokens[9]).message.notification.title).toBe('Hi N9');
    expect(await collect(first.results({ outcomes: ['failed'] }))).toMatchObject([{ target: tokens[3], id: 'id-3' }]);
    await until(() => told.filter(({ campaign }) => campaign === 'one').length === 600);
    for await (const _ of (await sender.getCampaign('one')).results()) break;
    expect((await collect(sender.deadTokens())).map(({ target }) => target).sort()).toEqual(tokens.slice(0, 3).sort());
    expect(await sender.clearDeadTokens([tokens[0]])).toBe(1);

    const file = join(tempFolder(context), 'few.csv');
    writeFileSync(file, `token\n${makeTokens(5, 2).join('\n')}\n`);
    expect(await sender.saveAudience('few', createReadStream(file))).toMatchObject({ sendable: 5 });
    const before = emulator.ledger.requests;
    expect(await sender.plan({ message: hello, to: { files: file } })).toMatchObject({ sendable: 5 });
    expect(emulator.ledger.requests).toBe(before);
    emulator.update({ badApnsKey: [] });
    const sent = async (to) => (await (await sender.campaign({ message: hello, to, again: true })).done()).accepted;
    expect(await sent({ saved: 'few' })).toBe(5);
    expect(await sent({ campaign: 'one', outcomes: ['failed'] })).toBe(1);
    await expect(sent(file)).rejects.toThrow(/must be a list/);
    await expect(sent(createReadStream(`${file}.missing`))).rejects.toMatchObject({ code: 'ENOENT' });
    await expect(sender.getCampaign('none')).rejects.toMatchObject({ code: 'not-found' });
  });

  test('send nothing, and close the cursor, when loading fails or is aborted', async (context) => {
    const { expect } = context;
    const { sender, emulator } = await rig(context, form);
    const cursor = (rowAt, size = Number.POSITIVE_INFINITY) => {
      const state = { pulled: 0, closed: false };
      async function* rows() {
        try {
          while (state.pulled < size) yield rowAt(state.pulled++);
        } finally {
          state.closed = true;
        }
      }
      return { state, to: rows() };
    };

    const lostConnection = new RangeError('the database went away');
    const failing = cursor((n) => (n < 1200 ? tokenAt(n, 1) : Promise.reject(lostConnection)));
    expect(await failureOf(sender.campaign({ message: hello, to: failing.to }))).toBe(lostConnection);

    // A server reads an audience only once it has all of it.
    const refused = cursor((n) => ({ token: tokenAt(n, 1), lane: 'soonish' }), form.thin ? 2000 : undefined);
    await expect(sender.campaign({ message: hello, to: refused.to, priorityColumn: 'lane' })).rejects.toThrow(/rows:1/);
    expect(refused.state.closed).toBe(true);
    expect(refused.state.pulled).toBeLessThanOrEqual(2000);

    const control = new AbortController();
    const endless = cursor((n) => {
      if (n === 1700) control.abort('enough');
      return tokenAt(n, 1);
    });
    expect(await failureOf(sender.campaign({ message: hello, to: endless.to, signal: control.signal }))).toBe('enough');
    await until(() => endless.state.closed);

    const file = join(tempFolder(context), 'list.txt');
    writeFileSync(file, makeTokens(5000).join('\n'));
    const saving = new AbortController();
    const abandoned = failureOf(sender.saveAudience('abandoned', { files: file }, { signal: saving.signal }));
    saving.abort('never mind');
    expect(await abandoned).toBe('never mind');
    await sender.saveAudience('kept', { files: file });
    expect((await sender.audiences()).map(({ name }) => name)).toEqual(['kept']);

    const unread = Readable.from(['a']);
    await expect(sender.campaign({ message: hello, to: unread, rate: -1 })).rejects.toThrow(/rate/);
    expect(unread.destroyed).toBe(true);
    expect(await sender.campaigns()).toEqual([]);
    expect(emulator.ledger.requests).toBe(0);
  });
});

describe.concurrent.for(forms)('a campaign $form', ({ thin }) => {
  test('is paused, resumed and sped up, and closing waits for it', async (context) => {
    const { sender, emulator } = await rig(context, { thin });
    const tokens = makeTokens(300);
    const campaign = await sender.campaign({ message: hello, to: tokens, rate: 1 });
    const done = campaign.done();
    context.expect((await campaign.pause()).state).toBe('paused');
    await campaign.setRate(null);
    await campaign.resume();
    await sender.close();
    context.expect((await done).accepted).toBe(300);
    context.expect([lost(emulator, tokens), emulator.ledger.duplicates]).toEqual([[], 0]);
  });

  test('is cancelled by its signal', async (context) => {
    const { sender, emulator } = await rig(context, { thin });
    const control = new AbortController();
    const campaign = await sender.campaign({ message: hello, to: makeTokens(500), rate: 2, signal: control.signal });
    control.abort();
    const { state, cancelled } = await campaign.done();
    context.expect([state, cancelled + emulator.ledger.deliveries]).toEqual(['cancelled', 500]);
  });

  test('is not cancelled by the signal of a call that only joined it', async (context) => {
    const { sender } = await rig(context, { thin });
    const request = { id: 'job', message: hello, to: makeTokens(50), rate: 1 };
    const started = await sender.campaign(request);
    const control = new AbortController();
    const joined = await sender.campaign({ ...request, signal: control.signal });
    control.abort();
    await started.setRate(null);
    context.expect([joined.resumed, await started.done()]).toMatchObject([true, { state: 'finished', accepted: 50 }]);
  });

  test('tells its waiter why it halted', async (context) => {
    const { sender } = await rig(context, { thin }, { otherProject: 1 });
    const campaign = await sender.campaign({ message: hello, to: makeTokens(200) });
    await context.expect(campaign.done()).rejects.toThrow(/has halted: .*other than demo-project/);
  });

  test('that is paused, or due tomorrow, does not hold up closing', async (context) => {
    const { sender } = await rig(context, { thin });
    const later = await sender.campaign({ message: hello, to: makeTokens(5), at: new Date(Date.now() + 86_400_000) });
    const paused = await sender.campaign({ message: hello, to: makeTokens(500, 2), rate: 1 });
    await paused.pause();
    const errors = Promise.all([later.done(), paused.done()].map(failureOf));
    await sender.close();
    context.expect((await errors).map(({ code }) => code)).toEqual(['closed', 'closed']);
  });

  test('a rollout is planned, steered and asked about', async (context) => {
    const { expect } = context;
    const { rollout } = (await rig(context, { thin, threads: 1 })).sender;
    const users = Array.from({ length: 2000 }, (_, n) => `user-${n}`);
    expect([await rollout.status(), await rollout.onNewPath('user-1')]).toEqual([undefined, false]);
    const guide = await rollout.plan({ use: 'adopt', targetRps: 1000 });
    const plan = { ...guide, steps: [50, 100].map((percent) => ({ percent, rampHours: 0, soakHours: 24 })) };
    await expect(rollout.start(plan)).rejects.toMatchObject({ code: 'invalid-input' });
    await rollout.start(plan, { allowUnsafe: true });
    const moved = await until(async () => {
      const answers = await rollout.onNewPath(users);
      return answers.includes(true) && answers;
    });
    expect(moved.filter(Boolean).length / users.length).toBeCloseTo(0.5, 1);
    expect(await Promise.all(users.map((user) => rollout.onNewPath(user)))).toEqual(moved);
    await expect(rollout.clear()).rejects.toMatchObject({ code: 'conflict' });
    await rollout.pause();
    await rollout.resume();
    await rollout.advance();
    await until(async () => !(await rollout.onNewPath(users)).includes(false));
    await rollout.back();
    await until(async () => (await rollout.onNewPath(users)).includes(false));
    await rollout.abort();
    await until(async () => !(await rollout.onNewPath(users)).includes(true));
    await rollout.clear();
    expect(await rollout.status()).toBeUndefined();
  });
});
