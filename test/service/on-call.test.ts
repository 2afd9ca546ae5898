// Lookup, suppressions and amendments, on the virtual clock. The histories try them under faults.
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { engineRig, named } from '../engine/rig.js';

const saying = (title) => ({ notification: { title } });
const tagOf = ({ android }) => android.notification.tag;

/** A running worker, and every request that has reached FCM. */
async function onCall(context, settings) {
  const rig = await engineRig(context, settings);
  const sent = [];
  rig.world.fcm.watchers.push((body, { status }, atMs) => sent.push({ ...JSON.parse(body).message, status, atMs }));
  await rig.service.start();
  const call = (name, ...args) => rig.service[name](...args);
  /** Time must pass for the worker to let go of the old message. */
  async function correct(title, by = rig.service) {
    let amended = false;
    const amending = by.amend('sale', saying(title), { replaceSent: true }).finally(() => {
      amended = true;
    });
    await rig.until(() => amended);
    return amending;
  }
  const titlesOf = (token) => sent.filter((one) => one.token === token).map((one) => one.notification.title);
  return { ...rig, sent, call, correct, titlesOf };
}

describe('lookup', () => {
  test('finds a person by token, installation ID, user id and key, before and after singles are indexed', async (context) => {
    const { run, submit, call, clock, sent, query } = await onCall(context);
    const tokens = makeTokens(1200);
    const rows = tokens.map((token, index) => ({ token, user_id: `u${index}`, name: `N${index}` }));
    const token = tokens[700];
    await run(rows, { id: 'first', message: saying('Hi {{ name }}') });
    await run(rows.slice(600, 800), { id: 'second', message: saying('Again'), where: ['name!=N700'] });
    await clock.advance(1500);
    const id = await submit(token, saying('Code'), { userId: 'u700', key: 'order-1' });
    await submit(tokens[1], saying('Other'));
    await clock.advance(1000);

    const sentAt = (index) =>
      new Date(Math.floor(sent.filter((one) => one.token === token)[index].atMs / 1000) * 1000).toISOString();
    const single = { campaign: null, id, target: token, userId: 'u700', outcome: 'accepted', sentAt: sentAt(1) };
    const expected = [
      single,
      { campaign: 'second', outcome: 'skipped', reason: 'filtered', sentAt: null, attempts: 0 },
      { campaign: 'first', outcome: 'accepted', sentAt: sentAt(0), message: saying('Hi N700'), row: 701 },
    ];
    const isIndexed = async () => (await query('select 1 from lookup_index where audience = 0')).length > 0;
    async function advanceUntilIndexed() {
      // Retention works in steps, each of which needs a turn of the real event loop.
      for (let seconds = 0; seconds < 300 && !(await isIndexed()); seconds++) {
        await clock.advance(1000);
        await setImmediate();
      }
    }
    for (const indexed of [false, true]) {
      expect(await isIndexed()).toBe(indexed);
      for (const who of [token, token.slice(0, 22), 'u700'])
        expect((await call('lookup', who)).messages).toMatchObject(expected);
      expect((await call('lookup', 'order-1')).messages).toMatchObject([single]);
      expect((await call('lookup', 'u70000')).messages).toEqual([]);
      if (!indexed) await advanceUntilIndexed();
    }
    expect(await call('lookup', token, { limit: 1 })).toMatchObject({ messages: [single], more: true });
    expect((await call('lookup', token, { since: '1m' })).messages).toEqual([]);
  });
});

describe('suppressions', () => {
  test('reach rows that another worker has claimed, and retries, within 2 s, and so does taking one back', async (context) => {
    const { launch, finish, open, clock, sent, results, world } = await onCall(context);
    const other = await open();
    world.fcm.model.hook = ({ body }) => (body.includes('"tok-0"') ? { answer: 'unavailable' } : undefined);
    await other.suppress(['tok-50']);
    const id = await launch(
      named('tok', 60).map((token, index) => ({ token, user_id: `u${index}` })),
      { rate: 10 },
    );
    await clock.advance(1000);
    expect(await other.suppress(['tok-0', 'tok-31', 'u40', 'tok-50'])).toBe(3);
    expect(await other.unsuppress(['tok-50'])).toBe(1);
    expect(await finish(id)).toMatchObject({ accepted: 57, skipped: 3 });
    const skipped = (await results(id)).filter(({ reason }) => reason === 'suppressed');
    expect(skipped.map(({ target, attempts }) => [target, attempts])).toEqual([
      ['tok-0', 1],
      ['tok-31', 0],
      ['tok-40', 0],
    ]);
    expect(sent).toHaveLength(58);
  });

  test('go by category, spare single sends without one, show in a plan and hold for a resend', async (context) => {
    const { call, run, submit, clock, sent, service, finish } = await onCall(context);
    const [all, offers, device, free] = makeTokens(4);
    await call('suppress', [all, device.slice(0, 22)]);
    await call('suppress', [offers], { category: 'Offers' });
    const to = { rows: [all, offers, device, free] };
    const plan = await call('plan', { message: saying('Sale'), to, category: 'offers' });
    expect(plan).toMatchObject({ toSend: 1, skipped: { suppressed: { count: 3 } } });

    await run(to.rows, { id: 'sale', message: saying('Sale'), category: 'OFFERS' });
    await run(to.rows, { message: saying('News'), category: 'news' });
    const { draft } = await service.prepare({
      message: saying('Resent'),
      to: { campaign: 'sale', outcomes: ['skipped'] },
    });
    await finish((await service.launch(draft)).status.id);
    for (const token of [all, offers]) {
      await submit(token, saying('Code'));
      await submit(token, saying('Offer'), { category: 'offers' });
    }
    await clock.advance(1000);
    const arrivals = sent.map(({ token, notification }) => [token, notification.title]);
    expect(arrivals).toEqual([
      [free, 'Sale'],
      [offers, 'News'],
      [free, 'News'],
      [all, 'Code'],
      [offers, 'Code'],
    ]);
    expect((await call('lookup', offers)).suppressions).toMatchObject([{ who: offers, category: 'offers' }]);
  });

  test('hold through the filter, as its log grows past a page', async (context) => {
    const { call, run } = await onCall(context, { quotaPerMinute: 600_000 });
    await call('suppress', [...named('other', 8000), 'tok-1']);
    expect(await run(named('tok', 200), { idColumn: 'none' })).toMatchObject({ skipped: 1 });
    await call('suppress', ['tok-2', ...named('more', 400), 'tok-3']);
    expect(await run(named('tok', 200), { idColumn: 'none', again: true })).toMatchObject({ skipped: 3 });
  });
});

describe('amend', () => {
  const tokens = named('tok', 100);
  const typo = { id: 'sale', message: saying('Typo'), rate: 20 };

  test('gives unsent rows the new message within 2 s, and replaces what was sent, once, under the same key', async (context) => {
    const { launch, open, clock, finish, sent, titlesOf, results, call, correct } = await onCall(context);
    const other = await open();
    await launch(tokens, typo);
    await clock.advance(1500);
    const askedAtMs = clock.now();
    const { correction } = await correct('Fixed', other);
    await correct('Fixed', other);
    for (const id of ['sale', correction.id]) await finish(id);
    expect((await correct('Fixed')).correction).toBeUndefined();

    const typos = sent.filter(({ notification }) => notification.title === 'Typo');
    expect(typos.length).toBeGreaterThan(10);
    expect(typos.at(-1).atMs).toBeLessThan(askedAtMs + 2000);
    const gotTypo = typos.map(({ token }) => token);
    for (const token of tokens)
      expect(titlesOf(token)).toEqual(gotTypo.includes(token) ? ['Typo', 'Fixed'] : ['Fixed']);
    expect(new Set(sent.map(tagOf)).size).toBe(1);
    expect((await results(correction.id)).map(({ target }) => target)).toEqual(gotTypo);
    expect((await call('lookup', 'tok-0')).messages).toMatchObject([
      { campaign: 'sale-correction-1', corrects: 'sale', message: saying('Fixed') },
      { campaign: 'sale', message: saying('Typo') },
    ]);
  });

  test('is not undone by a resend of the old message, and names the resends that it does not reach', async (context) => {
    const { run, call, correct } = await onCall(context);
    await run(makeTokens(20), { id: 'sale', message: saying('Typo') });
    const resend = (title, more) => ({
      message: saying(title),
      to: { campaign: 'sale', outcomes: ['accepted'] },
      ...more,
    });
    await call('launch', (await call('prepare', resend('Typo', { id: 'encore' }))).draft);
    expect((await correct('Fixed')).warnings).toEqual([expect.stringMatching(/"encore".*separately/)]);

    await expect(call('prepare', resend('Typo'))).rejects.toThrow(/has been amended.*`again: true`/);
    expect((await call('plan', resend('Typo', { again: true }))).toSend).toBe(20);
    expect((await call('plan', resend('Fixed'))).toSend).toBe(20);
  });

  test('stands through reruns with either message, a pause and a second amendment', async (context) => {
    const { launch, clock, finish, titlesOf, call, correct, service } = await onCall(context);
    await launch(tokens, typo);
    await clock.advance(1500);
    await call('pause', 'sale');
    const first = await correct('Second');
    expect(first.status.state).toBe('paused');
    await clock.advance(800);
    const second = await correct('Third');
    await call('resume', 'sale');
    expect(await launch(tokens, typo)).toBe('sale');
    expect(await launch(tokens, { id: 'sale', message: saying('Third') })).toBe('sale');
    for (const id of ['sale', first.correction.id, second.correction.id]) await finish(id);
    await expect(launch(tokens, { message: saying('Third') })).rejects.toMatchObject({ option: 'again' });

    const stories = new Set(tokens.map((token) => titlesOf(token).join()));
    expect([...stories].sort()).toEqual(['Third', 'Typo,Second,Third', 'Typo,Third']);
    expect((await service.campaignMessage('sale')).versions.map(({ message }) => message)).toEqual(
      ['Typo', 'Second', 'Third'].map(saying),
    );
  });

  test('after a cancel corrects only those who got it, and another cancel stops the correction', async (context) => {
    const { launch, clock, finish, sent, call, correct } = await onCall(context);
    await launch(tokens, typo);
    await clock.advance(3000);
    await call('cancel', 'sale');
    const { accepted } = await finish('sale');
    await expect(call('amend', 'sale', saying('Fixed'))).rejects.toMatchObject({ option: 'replaceSent' });
    const { correction, status } = await correct('Fixed');
    expect([status.state, correction.total]).toEqual(['cancelled', accepted]);
    await clock.advance(500);
    await call('cancel', 'sale');
    const stopped = await finish(correction.id);
    expect(stopped.cancelled).toBeGreaterThan(0);
    const rest = await correct('Fixed');
    await finish(rest.correction.id);
    expect(sent).toHaveLength(2 * accepted);
  });

  test('refuses what it cannot do, and changes nothing', async (context) => {
    const { run, call, clock } = await onCall(context);
    const rows = [
      { token: 'tok-a', name: 'Ana', city: 'Lyon' },
      { token: 'tok-b', city: 'Quito' },
    ];
    await run(rows, { id: 'sale', message: saying('Hi {{ name | default: "you" }}'), expires: '10s' });
    const amend = (message) => call('amend', 'sale', message, { replaceSent: true });
    await expect(amend(saying('In {{ city | default: "town" }}'))).rejects.toThrow(
      '"city", which the campaign did not keep',
    );
    await expect(amend({ ...saying('Hi'), locales: { fr: saying('Salut') } })).rejects.toThrow("each row's locale");
    await expect(amend(saying('Hi {{ name }}'))).rejects.toThrow(/:2 has no "name"/);
    await expect(amend({ ...saying('Hi'), topic: 'news' })).rejects.toThrow('cannot change who');
    await clock.advance(11_000);
    await expect(amend(saying('Late'))).rejects.toThrow('has expired');
    expect((await call('campaignMessage', 'sale')).versions).toHaveLength(1);
  });
});
