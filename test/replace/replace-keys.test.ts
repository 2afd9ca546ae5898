// The newest message wins, on the virtual clock. The histories try it under faults.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { named } from '../engine/rig.js';
import { saying, screensFor } from './rig.js';

const fans = named('fan', 300);
const match = { replaceKey: 'match' };
const unavailable = (more) => ({ answer: 'unavailable', ...more });
const reasonsOf = (results) =>
  new Set(results.filter(({ outcome }) => outcome === 'cancelled').map(({ reason }) => reason));

describe('a replace key', () => {
  test("supersedes an older campaign's retries for its own devices only, under one tag", async (context) => {
    const { send, setFaults, clock, finish, results, stories, requests, service } = await screensFor(context, {
      settings: { replaceKeys: false },
    });
    setFaults(unavailable({ targetShare: 0.2 }));
    await send('1-0', fans, match);
    await clock.advance(3000);
    setFaults();
    const [some, others] = [fans.slice(0, 200), fans.slice(200)];
    const { warnings } = await service.plan({ message: saying('2-0'), to: { rows: some }, ...match });
    expect(warnings).toContainEqual(expect.stringMatching(/"1-0" has this replace key/));
    await send('2-0', some.toReversed(), match);
    await finish('2-0');

    expect(await finish('1-0')).toMatchObject({ state: 'finished', replaceKey: 'match' });
    expect([stories(some), stories(others)]).toEqual([['1-0,2-0', '2-0'], ['1-0']]);
    expect(reasonsOf(await results('1-0'))).toEqual(new Set(['superseded']));
    const tags = requests.flatMap(({ message }) => [
      message.android.notification.tag,
      message.apns.headers['apns-collapse-id'],
    ]);
    expect(new Set(tags).size).toBe(1);
    expect((await service.audit({})).at(0)).toMatchObject({ action: 'launch', details: match });
  });

  test('ends a slow campaign without waiting for its rate, and spares other keys and dry runs', async (context) => {
    const { send, clock, finish, service } = await screensFor(context);
    const many = named('fan', 1500);
    await send('other', fans, { replaceKey: 'another match', rate: 50 });
    await send('1-0', many, { ...match, rate: 0.2 });
    await finish(await send('dry', many, { ...match, dryRun: true }));
    expect((await service.status('1-0')).cancelled).toBe(0);
    const { accepted } = await service.status('1-0');
    await send('2-0', many, match);
    await clock.advance(10_000);
    expect(await service.status('1-0')).toMatchObject({ state: 'finished', cancelled: 1500 - accepted });
    expect(await finish('other')).toMatchObject({ accepted: 300 });
  });

  test('of a scheduled campaign supersedes from its start, unless it is cancelled before', async (context) => {
    const { send, clock, finish, service, stories, expectInOrder } = await screensFor(context);
    const inSeconds = (seconds) => ({ ...match, at: new Date(clock.now() + seconds * 1000).toISOString() });
    await send('now', fans, { ...match, rate: 10 });
    await send('called off', fans, inSeconds(5));
    await send('soon', fans, inSeconds(15));
    await send('last', fans, inSeconds(40));
    await service.cancel('called off');
    await finish('last');
    const { accepted, cancelled } = await service.status('now');
    expect([Math.round(accepted / 50), cancelled]).toEqual([3, 300 - accepted]);
    expect(stories(fans)).toEqual(['now,soon,last', 'soon,last']);
    expectInOrder(fans, ['now', 'soon', 'last']);
  });

  test('supersedes a campaign that was launched earlier, though that is due later', async (context) => {
    const { send, clock, finish, stories } = await screensFor(context);
    await send('kick-off', fans, { ...match, at: new Date(clock.now() + 30_000).toISOString() });
    await send('postponed', fans.slice(0, 100), match);
    expect(await finish('kick-off')).toMatchObject({ accepted: 200, cancelled: 100 });
    expect(stories(fans)).toEqual(['kick-off', 'postponed']);
  });

  test('of a campaign by local time supersedes in each zone from its own start', async (context) => {
    const timing = { renewMs: 60_000, leaseMs: 600_000 };
    const { send, finish, stories } = await screensFor(context, { timing });
    const rows = ['UTC', 'Atlantic/Cape_Verde'].map((timezone, index) => ({ token: fans[index], timezone }));
    await send('first', rows, { ...match, atLocal: '10:05' });
    await send('second', rows, { ...match, atLocal: '10:20' });
    await finish('second');
    expect(stories(fans.slice(0, 2))).toEqual(['first,second']);
  });

  test('waits for an older request that is in flight on another worker, and only for its device', async (context) => {
    const { send, setFaults, clock, finish, requests, services } = await screensFor(context, { workers: 2 });
    setFaults(unavailable({ targets: ['fan-7'], count: 1, latencyMs: 4000 }));
    await send('1-0', fans.slice(0, 10), match);
    await clock.advance(1000);
    const { draft } = await services[1].prepare({ id: '2-0', message: saying('2-0'), to: { rows: fans }, ...match });
    await services[1].launch(draft);
    await finish('2-0');
    const [older, newer] = requests.filter(({ token }) => token === 'fan-7');
    expect(newer.atMs - older.atMs).toBeGreaterThanOrEqual(3900);
    expect(requests.at(-1)).toBe(newer);
    expect(await finish('1-0')).toMatchObject({ accepted: 9, cancelled: 1 });
  });

  test('has one meaning for campaigns and single sends', async (context) => {
    const { send, submit, setFaults, clock, finish, service, shown, requests } = await screensFor(context);
    setFaults(unavailable());
    const older = [await submit('a', saying('0-0'), match), await submit('d', saying('0-0'), match)];
    await send('1-0', ['a', 'b', 'c'], match);
    await clock.advance(2000);
    setFaults();
    await submit('b', saying('2-0'), match);
    await submit('c', saying('no key'));
    await finish('1-0');
    await clock.advance(60_000);

    expect(['a', 'b', 'c', 'd'].map(shown)).toEqual([['1-0'], ['2-0'], ['no key', '1-0'], ['0-0']]);
    expect(await service.single(older[0])).toMatchObject({ outcome: 'cancelled', reason: 'superseded' });
    const keyed = requests.filter(({ title }) => title !== 'no key');
    expect(new Set(keyed.map(({ message }) => message.android.notification.tag)).size).toBe(1);
  });

  test('finds a few devices in a large selection from a saved audience', async (context) => {
    const { send, submit, setFaults, clock, service, shown, launch } = await screensFor(context);
    const rows = named('fan', 4000).map((token, n) => ({ token, team: n % 4 === 0 ? 'away' : 'home' }));
    await service.addAudience('fans', { rows }, {});
    setFaults(unavailable());
    await submit('fan-3001', saying('0-0'), match);
    await send('1-0', ['fan-3000', 'fan-3002'], match);
    await clock.advance(1000);
    setFaults();
    await launch(undefined, { to: { saved: 'fans' }, where: ['team=home'], rate: 0.1, ...match });
    await clock.advance(60_000);
    expect(['fan-3000', 'fan-3001', 'fan-3002'].map(shown)).toEqual([['1-0'], [], []]);
  });

  test('leaves a resend and a correction as old as their campaign', async (context) => {
    const { send, launch, amend, finish, stories } = await screensFor(context);
    const [some, others] = [fans.slice(0, 10), fans.slice(10, 20)];
    await finish(await send('1-0', [...some, ...others], match));
    await finish(await send('2-0', some, match));
    const resend = { id: 'again', message: saying('1-0'), to: { campaign: '1-0', outcomes: ['accepted'] } };
    expect(await finish(await launch(undefined, resend))).toMatchObject({ ...match, accepted: 10, cancelled: 10 });
    await finish((await amend('1-0', saying('1-0!'))).correction.id);
    expect([stories(some), stories(others)]).toEqual([['1-0,2-0'], ['1-0,1-0,1-0!']]);
  });

  test('keeps a campaign from being removed while it supersedes another', async (context) => {
    const { send, submit, finish, service, clock, query } = await screensFor(context);
    await send('1-0', fans, { ...match, rate: 1 });
    await service.pause('1-0');
    await finish(await send('2-0', fans, { ...match, keepResults: '1h' }));
    await submit('fan-0', saying('3-0'), match);
    await expect(service.deleteCampaign('2-0')).rejects.toThrow(/still supersedes rows of "1-0"/);
    await service.resume('1-0');
    expect(await finish('1-0')).toMatchObject({ cancelled: 300 });
    await clock.advance(1000);
    for (const id of ['1-0', '2-0']) await service.deleteCampaign(id);
    expect(await query('select campaign from campaign_keys union select campaign from later_singles')).toEqual([]);
  });

  test('never lets an older message follow a newer one, and ends every device on its newest', async (context) => {
    const devices = fans.slice(0, 12);
    const step = fc.record({
      to: fc.subarray(devices, { minLength: 1 }),
      asSingles: fc.boolean(),
      by: fc.nat(1),
      thenMs: fc.constantFrom(0, 10, 100, 700, 11_000),
    });
    const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 6 }), async (steps) => {
      const fcm = { faults: [unavailable({ probability: 0.3, untilMs: 15_000, latencyMs: 600 })] };
      const { services, clock, shown, expectInOrder, world } = await screensFor(context, { workers: 2, fcm });
      const titles = steps.map((_, place) => `goal-${place}`);
      for (const [place, { to, asSingles, by, thenMs }] of steps.entries()) {
        const [service, message] = [services[by], saying(titles[place])];
        const single = (target) => ({ kind: 'token', target, message: JSON.stringify(message), lane: 1, ...match });
        if (asSingles) await clock.run(service.submit(to.map(single)));
        else
          await service.launch(
            (await service.prepare({ id: titles[place], message, to: { rows: to }, ...match })).draft,
          );
        await clock.advance(thenMs);
      }
      await clock.advance(70_000);
      expectInOrder(devices, titles);
      for (const device of devices)
        expect(shown(device).at(-1)).toBe(titles[steps.findLastIndex(({ to }) => to.includes(device))]);
      await world.close();
    });
    await fc.assert(property, { seed: 28, numRuns: 6 });
  });
});

describe('stated tags', () => {
  const tagged = (title, tag = 'match') =>
    saying(title, { android: { notification: { tag } }, apns: { headers: { 'apns-collapse-id': tag } } });

  test('drop a row once a newer campaign has gone to its device, and not before', async (context) => {
    const { send, setFaults, clock, finish, results, stories, service } = await screensFor(context);
    setFaults(unavailable({ targetShare: 0.2 }));
    await send('1-0', fans, { message: tagged('1-0') });
    await clock.advance(3000);
    setFaults();
    await finish(await send('2-0', fans.slice(0, 150), { message: tagged('2-0') }));
    await send('3-0', fans, { message: tagged('3-0'), at: new Date(clock.now() + 3_600_000).toISOString() });
    await finish('1-0');
    expect([stories(fans.slice(0, 150)), stories(fans.slice(150))]).toEqual([['1-0,2-0', '2-0'], ['1-0']]);
    expect(reasonsOf(await results('1-0'))).toEqual(new Set(['superseded']));
    await service.cancel('3-0');
  });

  test('keep the order of two campaigns that go side by side', async (context) => {
    const { send, finish, expectInOrder, shown } = await screensFor(context, { workers: 2 });
    for (const title of ['1-0', '2-0']) await send(title, fans, { message: tagged(title), rate: 100 });
    for (const id of ['1-0', '2-0']) await finish(id);
    expectInOrder(fans, ['1-0', '2-0']);
    expect(new Set(fans.map((token) => shown(token).at(-1)))).toEqual(new Set(['2-0']));
  });

  test("let the newer of two go when each meets the other's intent, however slowly they come round again", async (context) => {
    const { send, finish, shown } = await screensFor(context, { timing: { renewMs: 4000, leaseMs: 40_000 } });
    for (const title of ['1-0', '2-0']) await send(title, ['a'], { message: tagged(title) });
    for (const id of ['1-0', '2-0']) await finish(id);
    expect(shown('a')).toEqual(['2-0']);
  });

  test('drop no single send, nothing scheduled for later, and nothing whose tags are partial or differ by row', async (context) => {
    const { send, submit, setFaults, clock, finish, shown } = await screensFor(context);
    const androidOnly = (title) => saying(title, { android: { notification: { tag: 'match' } } });
    setFaults(unavailable());
    await submit('a', tagged('single'));
    await send('partial', ['b'], { message: androidOnly('partial') });
    await send('by row', [{ token: 'c', game: 'one' }], { message: tagged('by row', '{{ game }}') });
    await send('later', ['d'], { message: tagged('later'), at: new Date(clock.now() + 30_000).toISOString() });
    await clock.advance(1000);
    setFaults();
    await finish(await send('new', ['a', 'd'], { message: tagged('new') }));
    await finish(await send('new partial', ['b'], { message: androidOnly('new') }));
    await finish(await send('new by row', [{ token: 'c', game: 'two' }], { message: tagged('new', '{{ game }}') }));
    await clock.advance(60_000);
    expect(['a', 'b', 'c', 'd'].map((token) => shown(token).join())).toEqual([
      'new,single',
      'new,partial',
      'new,by row',
      'new,later',
    ]);
  });
});
