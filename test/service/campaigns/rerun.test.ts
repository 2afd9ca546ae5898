// The rule for running a job again, judged by what FCM receives.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hello, tempFolder } from '../../support/harness.js';
import { settlerFor } from '../../support/settle.js';
import { hours, jobsFor, minutes, people, silent } from '../rig.js';

const list = people(200);
const grown = [...list.slice(2), 'new-1', 'new-2', 'new-3'];
const refused = (reason, more) => ({ code: 'conflict', reason, ...more });
const sameMessage = (devices) => refused('same-message', { devices, option: 'again' });
const rig = (context) => jobsFor(context, join(tempFolder(context), 's.db'));

/** A campaign whose process died part-way. */
async function halfSent(context, request = {}, rows = list) {
  const jobs = await rig(context);
  const { status } = await jobs.run(rows, { rate: 20, ...request });
  await jobs.sendFor(3000);
  expect(jobs.ledger.deliveries).toBeGreaterThan(0);
  expect(jobs.ledger.deliveries).toBeLessThan(rows.length);
  return { ...jobs, id: status.id };
}

async function finished(context, request = {}, rows = list) {
  const jobs = await rig(context);
  const { status } = await jobs.run(rows, request);
  await jobs.sendFor(20_000);
  expect((await jobs.service.status(status.id)).state).toBe('finished');
  return { ...jobs, id: status.id };
}

describe('an unfinished job', () => {
  test.for([{}, { id: 'sale' }])(
    'is resumed from a changed export, and its list stands (%o)',
    async (given, context) => {
      const { run, sendFor, ledger, id } = await halfSent(context, given);
      expect(await run(grown, given)).toMatchObject({
        resumed: true,
        status: { id },
        difference: { added: 3, removed: 2 },
      });
      await sendFor(30_000);
      expect([ledger.deliveries, ledger.duplicates, ledger.deliveriesTo('new-1')]).toEqual([200, 0, 0]);
    },
  );

  test('is resumed from nine in ten of each list, and else refused from eleven shared devices', async (context) => {
    const { service, run } = await rig(context);
    let round = 0;
    const sizes = fc.tuple(
      fc.constantFrom(1, 9, 10, 11, 90, 900),
      ...Array(2).fill(fc.constantFrom(0, 1, 10, 11, 101)),
    );
    const property = fc.asyncProperty(sizes, async ([shared, removed, added]) => {
      const both = people(shared, `both${++round}`);
      const { id: campaign } = (await run([...people(removed, `old${round}`), ...both])).status;
      const rows = [...both, ...people(added, `new${round}`)];
      const { repeat } = await service.plan({ message: hello, to: { rows } });
      if (shared >= 9 * Math.max(added, removed))
        expect(repeat).toMatchObject({ campaign, action: 'resume', difference: { added, removed } });
      else if (shared <= 10) expect(repeat).toBeUndefined();
      else expect(repeat).toMatchObject({ campaign, action: 'refuse', reason: 'same-message', devices: shared });
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test('is the same list although many of its tokens have died since', async (context) => {
    const rows = list.flatMap((token) => [token, `dead-${token}`]);
    const { run, service, sendFor } = await halfSent(context, { rate: 10 }, rows);
    await sendFor(20_000);
    expect(await service.countDeadTokens()).toBeGreaterThan(40);
    expect((await run(rows)).difference).toEqual({ added: 0, removed: 0 });
  });

  test('is resumed for 12 hours, and after that is abandoned', async (context) => {
    const { prepare, run, service, sendFor, wait, ledger, id } = await halfSent(context);
    const before = ledger.deliveries;
    await wait(hours(11.9));
    expect((await prepare(list)).earlier.id).toBe(id);
    await wait(hours(0.2));
    expect((await run(list)).resumed).toBe(false);
    await sendFor(30_000);
    expect(ledger.deliveries - before).toBe(200);
    expect(await service.status(id)).toMatchObject({ state: 'paused', interrupted: true });
  });

  test('refuses its id for another message or a mostly different audience', async (context) => {
    const { run } = await halfSent(context, { id: 'sale' });
    const conflict = (reason) => refused(reason, { option: 'id', campaign: 'sale' });
    await expect(run(people(200, 'other'), { id: 'sale' })).rejects.toMatchObject(conflict('other-audience'));
    await expect(run(list, { id: 'sale', message: silent })).rejects.toMatchObject({
      ...conflict('other-message'),
      message: expect.stringContaining('`amend`'),
    });
  });

  test.for([
    [{ expires: '1h' }, 'expires'],
    [{ atMostOnce: true }, 'atMostOnce'],
    [{ at: '2027-03-01T12:00Z' }, 'at'],
    [{ nightHours: '22:00-08:00', defaultZone: 'UTC' }, 'nightHours'],
  ])('is not resumed by a request with %o', async ([request, option], context) => {
    const { run } = await halfSent(context);
    await expect(run(list, request)).rejects.toMatchObject(refused('other-options', { option }));
  });

  test('is found behind later campaigns that do not matter', async (context) => {
    const { run, id } = await halfSent(context);
    await run(list, { dryRun: true });
    await run([list[0]], { again: true });
    for (let group = 0; group < 25; group++) await run(people(70, `group${group}`));
    expect(await run(grown)).toMatchObject({ resumed: true, status: { id } });
  });

  test('is not set going by a test on a few of its tokens', async (context) => {
    const { run, service, id } = await halfSent(context);
    await service.pause(id, { interrupted: true });
    for (const size of [1, 10]) expect((await run(list.slice(0, size))).resumed).toBe(false);
    await expect(run(list.slice(20, 31))).rejects.toMatchObject(sameMessage(11));
    expect((await service.status(id)).state).toBe('paused');
  });

  test.for([{}, { id: 'sale' }])(
    'is not resumed for people whom an exclusion list now leaves out (%o)',
    async (given, context) => {
      const { run, ledger } = await halfSent(context, given);
      const excluding = (token) => {
        const file = join(tempFolder(context), 'no.txt');
        writeFileSync(file, `token\n${token}\n`);
        return run(list, { ...given, exclude: [file] });
      };
      await expect(excluding(list.at(-1))).rejects.toMatchObject(refused('left-out', { devices: 1 }));
      // It is too late to spare someone who has had the message.
      expect((await excluding(list.find((token) => ledger.deliveriesTo(token) > 0))).resumed).toBe(true);
    },
  );

  test('is not resumed for people whom a new filter leaves out, but is when only their values have changed', async (context) => {
    const rows = (free) => list.map((token, index) => ({ token, index, plan: index >= 200 - free ? 'free' : 'pro' }));
    const { run } = await halfSent(context, { where: ['plan=pro'] }, rows(10));
    await expect(run(rows(10), { where: ['plan=pro', 'index<180'] })).rejects.toMatchObject(
      refused('left-out', { devices: 10 }),
    );
    expect((await run(rows(15), { where: ['plan=pro'] })).difference).toEqual({ added: 0, removed: 5 });
    const alsoKept = [...rows(10), { token: list[180], index: 0, plan: 'pro' }];
    expect((await run(alsoKept, { where: ['plan=pro', 'index!=180'] })).resumed).toBe(true);
  });

  test('is resumed when a few values have changed, and refused when most have', async (context) => {
    const message = { notification: { title: '{{ points }}' } };
    const rows = (changed) => list.map((token, index) => ({ token, points: index < changed ? 2 : 1 }));
    const { run } = await halfSent(context, { message }, rows(0));
    expect((await run(rows(5), { message })).difference).toEqual({ added: 5, removed: 5 });
    await expect(run(rows(150), { message })).rejects.toMatchObject(refused('other-values'));
  });
});

describe('a job that a process holds a lease on', () => {
  async function sending(context) {
    const jobs = await rig(context);
    const worker = await jobs.open();
    await worker.start();
    const launch = async (service, request) =>
      service.launch((await service.prepare({ message: hello, to: { rows: list }, rate: 0.01, ...request })).draft);
    await jobs.wait(1000);
    const { status } = await launch(worker);
    await jobs.wait(20_000);
    const settle = settlerFor(context, jobs.world.clock);
    return { ...jobs, worker, id: status.id, launch: (...args) => settle(launch(...args)) };
  }

  test('is refused while it lives, and a new id is a second campaign', async (context) => {
    const { launch, service, worker } = await sending(context);
    for (const from of [service, worker]) await expect(launch(from)).rejects.toMatchObject(sameMessage(200));
    expect((await launch(service, { id: 'second-goal' })).resumed).toBe(false);
  });

  test('is resumed straight after it is killed', async (context) => {
    const { launch, service, worker, world, id } = await sending(context);
    world.freeze(worker);
    expect(await launch(service)).toMatchObject({ resumed: true, status: { id } });
  });

  test('is resumed, once, by a restarted program that has taken it up', async (context) => {
    const { launch, open, wait, worker, world, id } = await sending(context);
    world.freeze(worker);
    const restarted = await open();
    await restarted.start();
    await wait(1000);
    expect(await launch(restarted)).toMatchObject({ resumed: true, status: { id } });
    await expect(launch(restarted)).rejects.toMatchObject(sameMessage(200));
  });
});

describe('what a person decided', () => {
  test.for([{}, { id: 'sale' }])('a pause is lifted by resume alone (%o)', async (given, context) => {
    const { run, service, sendFor, ledger, id } = await halfSent(context, given);
    await service.pause(id, { interrupted: true });
    expect((await run(list, given)).status.state).toBe('running');

    await service.pause(id, { interrupted: true });
    await service.pause(id);
    await service.pause(id, { interrupted: true });
    const before = ledger.deliveries;
    if (given.id) expect(await run(grown, given)).toMatchObject({ resumed: true, status: { id, state: 'paused' } });
    else await expect(run(grown)).rejects.toMatchObject(sameMessage(198));
    await sendFor(10_000);
    expect(ledger.deliveries).toBe(before);
    expect((await service.resume(id)).state).toBe('running');
  });

  test('a rate stands until the job asks for another', async (context) => {
    const { run, service, id } = await halfSent(context);
    await service.setRate(id, 2);
    expect((await run(list, { rate: 20 })).status.rate).toBe(2);
    expect((await run(list, { rate: 30 })).status.rate).toBe(30);
  });

  test('a cancel holds for 12 hours, even of a data message that nobody got', async (context) => {
    const { run, service, wait } = await rig(context);
    await service.cancel((await run(list, { message: silent })).status.id);
    await wait(hours(11.9));
    await expect(run(grown, { message: silent })).rejects.toMatchObject(sameMessage(198));
    await wait(hours(0.2));
    expect((await run(grown, { message: silent })).resumed).toBe(false);
  });
});

describe('a finished job', () => {
  test.for([hello, silent])('is refused for 12 hours: %j', async (message, context) => {
    const { run, wait } = await finished(context, { message });
    await wait(hours(11.9));
    await expect(run(grown, { message })).rejects.toMatchObject(sameMessage(198));
    await wait(hours(0.2));
    expect((await run(grown, { message })).resumed).toBe(false);
  });

  test.for([120, 80, 20])('that has %i of the devices is refused, with the ways on', async (shared, context) => {
    const { run, sendFor, ledger, id } = await finished(context, {}, list.slice(0, shared));
    await expect(run(list)).rejects.toMatchObject({
      ...sameMessage(shared),
      campaign: id,
      message: expect.stringMatching(`${shared} devices.*excludeCampaigns.*\`id\`.*again`),
    });
    await run(list, { excludeCampaigns: [id] });
    await sendFor(20_000);
    expect([ledger.deliveries, ledger.duplicates]).toEqual([200, 0]);
  });

  test('for Alice and Bob does not keep the message from Carol', async (context) => {
    const { run, sendFor, ledger } = await rig(context);
    await run(['alice', 'bob']);
    await run(['alice', 'carol']);
    await sendFor(20_000);
    expect(['bob', 'carol'].map((token) => ledger.deliveriesTo(token))).toEqual([1, 1]);
  });

  test('of whole messages stands in the way of the same messages alone', async (context) => {
    const rows = (text) => list.map((token) => ({ token, data: { text } }));
    const { run } = await finished(context, { message: undefined }, rows('Goal'));
    await expect(run(rows('Goal'), { message: undefined })).rejects.toMatchObject(sameMessage(200));
    expect((await run(rows('Full time'), { message: undefined })).resumed).toBe(false);
  });

  test('is reported under its id, with how the list differs', async (context) => {
    const { run } = await finished(context, { id: 'sale' });
    const difference = { added: 3, removed: 2 };
    expect(await run(grown, { id: 'sale' })).toMatchObject({ status: { state: 'finished' }, difference });
    await expect(run(list, { id: 'sale', again: true })).rejects.toMatchObject(refused('id-used'));
  });

  test('on one token does not block the list', async (context) => {
    const { run } = await finished(context, {}, [list[0]]);
    expect((await run(list)).resumed).toBe(false);
  });

  test('does not block a new id, other values, or a resend of its rows, which is itself a job', async (context) => {
    const message = { notification: { title: '{{ text }}' } };
    const rows = (text) => list.map((token) => ({ token, text }));
    const { run, id } = await finished(context, { message }, rows('Goal'));
    const resend = () => run({ campaign: id, outcomes: ['accepted'] }, { message });
    const first = await resend();
    expect(first.resumed).toBe(false);
    expect(await resend()).toMatchObject({ resumed: true, status: { id: first.status.id } });
    expect((await run(rows('Goal'), { message, id: 'encore' })).resumed).toBe(false);

    const other = await finished(context, { message }, rows('Goal'));
    expect((await other.run(rows('Full time'), { message })).resumed).toBe(false);
  });

  test("leaves a daily local-time job free to start while the day before's last zone is going", async (context) => {
    const { run, wait, service, sendFor } = await rig(context);
    // It is 10:02 UTC, so 09:00 comes at once in the first zone and 22 hours 58 minutes later in the second.
    const rows = list.map((token, index) => ({ token, zone: index % 2 ? 'UTC' : '-01:00' }));
    const request = { atLocal: '09:00', rate: 5 };
    const first = (await run(rows, request)).status.id;
    await sendFor(minutes(1));
    await wait(hours(15));
    expect((await run(rows, request)).status.id).toBe(first);
    await wait(hours(8.9));
    await sendFor(3000);
    expect((await service.status(first)).state).toBe('running');
    expect((await run(rows, request)).resumed).toBe(false);
  });
});

describe('a launch', () => {
  test("of a plan for later does not resume another tab's campaign", async (context) => {
    const { prepare, run, service, world } = await rig(context);
    const { draft } = await prepare(list, { at: new Date(world.clock.now() + hours(2)) });
    const { id } = (await run(list)).status;
    await service.pause(id, { interrupted: true });
    await expect(service.launch(draft)).rejects.toMatchObject({ code: 'conflict', campaign: id });
    expect((await service.campaigns()).map(({ state }) => state)).toEqual(['paused']);
  });

  test('of many at once starts each list once, and each id once', async (context) => {
    const { prepare, service } = await rig(context);
    const drafts = [];
    for (let index = 0; index < 20; index++) drafts.push(await prepare([`tok-${index % 10}`]));
    for (let index = 0; index < 3; index++) drafts.push(await prepare(list, { id: 'sale', message: silent }));
    const ends = await Promise.allSettled(drafts.map(({ draft }) => service.launch(draft)));
    expect(ends.flatMap(({ reason }) => reason?.reason ?? [])).toEqual(Array(10).fill('plan-outdated'));
    expect(await service.campaigns()).toHaveLength(11);
  });

  test('is refused when a nearly identical job has started since its plan', async (context) => {
    const { prepare, run, service } = await rig(context);
    const { draft } = await prepare(grown);
    await run(list);
    await expect(service.launch(draft)).rejects.toThrow(/since the plan/);
  });

  test('is refused when the campaign that it would resume has been paused since', async (context) => {
    const { prepare, service, id } = await halfSent(context);
    const { draft } = await prepare(list);
    await service.pause(id);
    await expect(service.launch(draft)).rejects.toMatchObject(sameMessage(200));
    expect((await service.status(id)).state).toBe('paused');
  });

  test('is refused when a zone would now wait for the next day', async (context) => {
    const { prepare, service, wait } = await rig(context);
    const { draft } = await prepare(list, { atLocal: '09:03', defaultZone: 'UTC' });
    await wait(minutes(2));
    await expect(service.launch(draft)).rejects.toThrow(/start has moved/);
  });
});
