// Jobs that go by local time, and daily jobs that drift or crash, judged by what FCM receives.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hello, tempFolder } from '../../support/harness.js';
import { hours, jobsFor, minutes, people } from '../rig.js';

const rig = (context) => jobsFor(context, join(tempFolder(context), 's.db'));
const cityOf = (zone) => zone.split('/').at(-1);
const inZones = (...zones) => zones.flatMap((zone) => people(2, cityOf(zone)).map((token) => ({ token, zone })));
const ms = (time) => Date.parse(`${time}Z`);

describe('a zone that cannot be read', () => {
  const rows = [...inZones('Asia/Tokyo'), { token: 'lost', zone: 'Mars/Olympus' }, { token: 'blank', zone: '' }];

  test('stops the campaign, unless there is a default zone', async (context) => {
    const { prepare } = await rig(context);
    await expect(prepare(rows, { atLocal: '09:00' })).rejects.toMatchObject({
      message: expect.stringMatching(/rows:3.*Mars\/Olympus.*`defaultZone`/),
      option: 'defaultZone',
    });
    const { plan } = await prepare(rows, { atLocal: '09:00', defaultZone: 'UTC' });
    expect(plan.zones).toMatchObject({ unknownRows: 2, defaultZone: 'UTC' });
    expect(plan.warnings).toEqual([expect.stringMatching(/1 row.*rows:3.*Mars\/Olympus/)]);
  });
});

// The world starts at 10:02 UTC on 1 March 2027.
describe('a job that is scheduled and has not begun', () => {
  const rows = inZones('UTC');

  test.for([
    { at: '2027-03-01T15:00Z' },
    { at: '2027-03-05T15:00Z' },
    { atLocal: '2027-03-05T15:00' },
    { atLocal: '15:00' },
  ])('is scheduled a second time only under a new id: %o', async (request, context) => {
    const { run } = await rig(context);
    await run(rows, { ...request, id: 'try-1' });
    expect(await run(rows, request)).toMatchObject({ resumed: true, status: { id: 'try-1' } });
    expect((await run(rows, { ...request, id: 'try-2' })).resumed).toBe(false);
  });

  test('is not taken for a request to send now', async (context) => {
    const { run, service, wait } = await rig(context);
    await run(rows, { atLocal: '2027-03-08T09:00' });
    await run(rows, { at: '2027-03-01T15:00Z', id: 'later' });
    await expect(run(rows)).rejects.toMatchObject({ reason: 'other-options', option: 'at', campaign: 'later' });
    await service.cancel('later');
    await wait(hours(18));
    expect((await run(rows)).resumed).toBe(false);
  });

  test('leaves today free if it is cancelled before it has sent anything', async (context) => {
    const { run, service, sendFor, ledger } = await rig(context);
    await run(rows, { atLocal: '10:00', id: 'try-1' });
    await service.cancel('try-1');
    await run(rows, { atLocal: '10:00', id: 'try-2' });
    await sendFor(20_000);
    expect(ledger.deliveries).toBe(2);
  });
});

test('a start that is long past is refused by the plan too, and its own campaign is still resumed', async (context) => {
  const { run, service, wait } = await rig(context);
  const request = { at: '2027-03-01T10:05Z' };
  await run(people(3), request);
  await wait(hours(1));
  const other = { ...request, message: { data: { other: 'yes' } }, to: { rows: people(3) } };
  await expect(service.plan(other)).rejects.toThrow('is in the past');
  expect((await run(people(3), request)).resumed).toBe(true);
});

describe('a dated local time', () => {
  const rows = inZones('Asia/Tokyo', 'Europe/London', 'America/New_York');
  const request = { atLocal: '2027-03-01T09:30' };

  test('leaves out a zone that has missed it, and says so', async (context) => {
    const { prepare, service, sendFor, wait, ledger } = await rig(context);
    const { plan, draft } = await prepare(rows, request);
    expect(plan.zones.starts.map(({ zone, localStart, missed }) => [zone, localStart, missed])).toEqual([
      ['Asia/Tokyo', '2027-03-01T09:30', true],
      ['Europe/London', '2027-03-01T10:02', undefined],
      ['America/New_York', '2027-03-01T09:30', undefined],
    ]);
    expect([plan.toSend, plan.warnings]).toEqual([4, [expect.stringContaining('Asia/Tokyo')]]);
    const { id } = (await service.launch(draft)).status;
    await sendFor(20_000);
    expect(ledger.deliveries).toBe(2);
    await wait(hours(4.5));
    await sendFor(20_000);
    expect(await service.status(id)).toMatchObject({ state: 'finished', accepted: 4, expired: 2 });
    expect([ledger.requests, ledger.deliveriesTo('Tokyo-0')]).toEqual([4, 0]);
  });

  test.for(['opted out', 'excluded'])('does not leave out twice a device there that is %s', async (how, context) => {
    const { prepare, service } = await rig(context);
    const file = join(tempFolder(context), 'excluded.txt');
    writeFileSync(file, how === 'excluded' ? 'gone\n' : 'nobody\n');
    if (how === 'opted out') await service.suppress(['gone']);
    // One device is known to be theirs from its first row, and the other only from a later one.
    const [first, second, ...others] = rows;
    const owned = [...others, first].map((row) => ({ ...row, user_id: 'stays' }));
    owned.push({ ...second, user_id: 'gone' }, { ...first, user_id: 'gone' });
    const asked = { ...request, exclude: [file] };
    expect((await service.plan({ ...asked, message: hello, to: { rows: owned } })).toSend).toBe(4);
    expect((await prepare(owned, asked)).plan.toSend).toBe(4);
  });

  test('is refused when every zone has missed it, beside `at`, and on a day that does not exist', async (context) => {
    const { prepare } = await rig(context);
    await expect(prepare(rows, { atLocal: '2026-03-01T09:00' })).rejects.toThrow(/every zone/);
    await expect(prepare(rows, { ...request, at: '2027-03-02T00:00Z' })).rejects.toMatchObject({ option: 'at' });
    await expect(prepare(rows, { atLocal: '2027-02-30T09:00' })).rejects.toThrow(/2027-02-30/);
    await expect(prepare(rows, { atLocal: '2027-03-02T09:00Z' })).rejects.toThrow(/09:00Z/);
  });

  test('is one job for each date, however early it was launched', async (context) => {
    const { run, wait, sendFor, ledger } = await rig(context);
    const on = (day) => run(inZones('UTC'), { atLocal: `2027-03-0${day}T10:00` });
    const [third, fourth] = [await on(3), await on(4)];
    expect([third.resumed, fourth.resumed]).toEqual([false, false]);
    await wait(hours(30));
    expect(await on(3)).toMatchObject({ resumed: true, status: { id: third.status.id } });
    await wait(hours(18));
    await sendFor(20_000);
    await wait(minutes(30));
    await expect(on(3)).rejects.toMatchObject({ option: 'again' });
    expect(ledger.deliveries).toBe(2);
  });

  test('is not launched late from an old plan', async (context) => {
    const { prepare, service, wait } = await rig(context);
    const { draft } = await prepare(rows, request);
    await wait(minutes(29));
    await expect(service.launch(draft)).rejects.toThrow(/since the plan/);
  });
});

describe('a daily local-time job', () => {
  // Each first run is near the moment at which New York's 09:00 is an hour old. Its clocks go forward on the 14th.
  test.for([
    ['drifts', '2027-03-02T15:00', [20, -20, -20, 20]],
    ['drifts the other way first', '2027-03-02T15:00', [-20, 20, -20, 20]],
    ['drifts while the clocks change', '2027-03-12T15:00', [-20, -20, 20, -20]],
    ['drifts, and its own clock changes too', '2027-03-12T15:00', [20, 20, -80, -40]],
  ])('gives each zone one push a day when it %s', async ([, firstRun, drifts], context) => {
    const { service, run, wait, sendFor, world, ledger } = await rig(context);
    const zones = ['America/New_York', 'Asia/Tokyo'];
    const message = { notification: { title: '{{ points }} points' } };
    const starts = [];
    async function workUntil(untilMs) {
      starts.sort((a, b) => a - b);
      while (starts[0] < untilMs) {
        await wait(Math.max(0, starts.shift() - world.clock.now()));
        await sendFor(3000);
      }
      await wait(untilMs - world.clock.now());
    }
    for (const [day, drift] of drifts.entries()) {
      await workUntil(ms(firstRun) + hours(24 * day) + minutes(drift));
      const rows = inZones(...zones).map((row) => ({ ...row, points: day }));
      const request = { message, atLocal: '09:00' };
      starts.push(...(await service.plan({ ...request, to: { rows } })).zones.starts.map(({ startMs }) => startMs));
      expect((await run(rows, request)).resumed).toBe(false);
    }
    await workUntil(world.clock.now() + hours(48));
    for (const timeZone of zones) {
      const dayOf = ({ at }) => Number(new Date(at).toLocaleDateString('en', { timeZone, day: 'numeric' }));
      const days = ledger.attempts(`${cityOf(timeZone)}-0`).map(dayOf);
      expect(days, timeZone).toEqual(drifts.map((_, day) => days[0] + day));
    }
  });

  test('does not reach a zone twice in a day under a new id, but does with `again`', async (context) => {
    const { run, sendFor } = await rig(context);
    const startOf = async (request) => (await run(inZones('UTC'), { atLocal: '10:00', ...request })).status.startsAtMs;
    await startOf({ id: 'first' });
    await sendFor(20_000);
    expect(await startOf({ id: 'second' })).toBe(ms('2027-03-02T10:00'));
    expect(await startOf({ again: true })).toBeLessThan(ms('2027-03-01T10:05'));
  });
});

describe('a daily job that crashed', () => {
  const list = people(200);
  async function crashed(context, request) {
    const jobs = await rig(context);
    const { status } = await jobs.run(list, { rate: 20, ...request });
    await jobs.sendFor(3000);
    const yesterday = jobs.ledger.deliveries;
    expect(yesterday).toBeGreaterThan(0);
    expect(yesterday).toBeLessThan(200);
    await jobs.wait(hours(24) - minutes(20));
    return { ...jobs, id: status.id, yesterday };
  }

  test.for([
    [{}, {}],
    [{ id: 'monday' }, { id: 'tuesday' }],
    [{ expires: '24h' }, { expires: '24h' }],
    [
      { atLocal: '09:30', defaultZone: 'UTC' },
      { atLocal: '09:30', defaultZone: 'UTC' },
    ],
  ])('runs the next day, and what was left stays unsent (%o)', async ([first, second], context) => {
    const { run, service, sendFor, ledger, id, yesterday } = await crashed(context, first);
    await run(list, second);
    await sendFor(30_000);
    expect(ledger.deliveries - yesterday).toBe(200);
    expect(await service.status(id)).toMatchObject({ state: 'paused', pending: 200 - yesterday });
  });

  test('is not finished by a sender that starts just before the next run', async (context) => {
    const { run, sendFor, ledger, yesterday } = await crashed(context, {});
    await sendFor(30_000);
    expect((await run(list)).resumed).toBe(false);
    await sendFor(30_000);
    expect(ledger.deliveries - yesterday).toBe(200);
  });

  test("is not finished by a worker that starts while the next day's command is sending", async (context) => {
    const { run, open, wait, sendFor, ledger, yesterday } = await crashed(context, {});
    const command = await open();
    await command.start({ only: (await run(list, { rate: 20 })).status.id });
    await wait(2000);
    await sendFor(minutes(1));
    expect(ledger.deliveries - yesterday).toBe(200);
  });

  test.for(['cancel', 'pause'])('does not block the next run after a late %s', async (action, context) => {
    const { run, service, id } = await crashed(context, {});
    await service[action](id);
    expect((await run(list)).resumed).toBe(false);
  });

  test('does not block the next run when a worker has only just counted it as expired', async (context) => {
    const { run, service, sendFor, id } = await crashed(context, { expires: '1h' });
    await sendFor(20_000);
    expect((await service.status(id)).state).toBe('finished');
    expect((await run(list, { expires: '1h' })).resumed).toBe(false);
  });

  test('is resumed by its id, and stays as it is if a person paused it', async (context) => {
    const { run, service, wait, id } = await crashed(context, { id: 'sale' });
    expect(await run(list, { id })).toMatchObject({ resumed: true, status: { state: 'running' } });
    await service.pause(id);
    await wait(hours(2));
    expect((await run(list, { id })).status.state).toBe('paused');
  });
});
