// The rule for running a job again, judged by what FCM receives.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hello, tempFolder } from '../support/harness.js';
import { hours, jobsFor, minutes, people, silent } from './rig.js';

const list = people(200);
const grown = [...list.slice(2), 'new-1', 'new-2', 'new-3'];
const needsAgain = { code: 'conflict', option: 'again' };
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

  test('is the same job from exactly half of the new audience, whatever the two sizes', async (context) => {
    const { service, run } = await rig(context);
    let round = 0;
    const sizes = fc.tuple(fc.integer({ min: 2, max: 150 }), fc.constantFrom(0, 7, 1500), fc.constantFrom(0, 1));
    const property = fc.asyncProperty(sizes, async ([shared, onlyEarlier, pastHalf]) => {
      const both = people(shared, `both${++round}`);
      const { status } = await run([...people(onlyEarlier, `old${round}`), ...both]);
      const { repeat } = await service.plan({
        message: hello,
        to: { rows: [...both, ...people(shared + pastHalf, `new${round}`)] },
      });
      expect(repeat?.campaign).toBe(pastHalf ? undefined : status.id);
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  test('refuses its id for a mostly different audience, and a new id for the same one', async (context) => {
    const { run } = await halfSent(context, { id: 'sale' });
    await expect(run(people(200, 'other'), { id: 'sale' })).rejects.toMatchObject({ code: 'conflict', option: 'id' });
    await expect(run(grown, { id: 'sale-2' })).rejects.toMatchObject({ code: 'conflict', campaign: 'sale' });
    expect(await run(grown, { id: 'sale-2', again: true })).toMatchObject({ resumed: false });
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
    for (const size of [1, 2, 19]) await expect(run(list.slice(0, size))).rejects.toThrow(/`resume`.*`again: true`/);
    expect((await run(list.slice(0, 20))).resumed).toBe(true);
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
      await expect(excluding(list.at(-1))).rejects.toThrow(/would send to 1 whom `exclude` or `where` now leaves out/);
      // It is too late to spare someone who has had the message.
      expect((await excluding(list.find((token) => ledger.deliveriesTo(token) > 0))).resumed).toBe(true);
    },
  );

  test('is not resumed for people whom a new filter leaves out, but is when only their values have changed', async (context) => {
    const rows = (free) => list.map((token, index) => ({ token, index, plan: index >= 200 - free ? 'free' : 'pro' }));
    const { run } = await halfSent(context, { where: ['plan=pro'] }, rows(10));
    await expect(run(rows(10), { where: ['plan=pro', 'index<150'] })).rejects.toThrow(/would send to 40 whom/);
    expect((await run(rows(15), { where: ['plan=pro'] })).difference).toEqual({ added: 0, removed: 5 });
    const alsoKept = [...rows(10), { token: list[180], index: 0, plan: 'pro' }];
    expect((await run(alsoKept, { where: ['plan=pro', 'index!=180'] })).resumed).toBe(true);
  });

  test('is named in a warning when the same people are to get another message', async (context) => {
    const { prepare, service, id } = await halfSent(context);
    const message = { notification: { title: 'Corrected' } };
    const named = [expect.stringMatching(`${id}.*\`amend\`.*\`cancel\``)];
    expect((await prepare(grown, { message })).plan.warnings).toEqual(named);
    expect((await service.plan({ message, to: { rows: grown } })).warnings).toEqual(named);
    expect((await prepare(people(200, 'other'), { message })).plan.warnings).toEqual([]);
    await service.cancel(id);
    expect((await prepare(grown, { message })).plan.warnings).toEqual([]);
  });

  test('is resumed when a few values have changed, and refused when most have', async (context) => {
    const message = { notification: { title: '{{ points }}' } };
    const rows = (changed) => list.map((token, index) => ({ token, points: index < changed ? 2 : 1 }));
    const { run } = await halfSent(context, { message }, rows(0));
    expect((await run(rows(5), { message })).difference).toEqual({ added: 5, removed: 5 });
    await expect(run(rows(150), { message })).rejects.toThrow(/other values/);
  });

  test('that is only partly the same is named in a warning', async (context) => {
    const { prepare, id } = await halfSent(context);
    const { earlier, plan } = await prepare([...list, ...people(250, 'more')]);
    expect([earlier, plan.warnings]).toEqual([undefined, [expect.stringMatching(`${id}.* 200 of these`)]]);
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
    expect(await run(grown, given)).toMatchObject({ resumed: true, status: { id, state: 'paused' } });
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
    await expect(run(grown, { message: silent })).rejects.toMatchObject(needsAgain);
    await wait(hours(0.2));
    expect((await run(grown, { message: silent })).resumed).toBe(false);
  });
});

describe('a finished job', () => {
  test('that is displayed needs `again` for 12 hours', async (context) => {
    const { run, wait } = await finished(context);
    await wait(hours(11.9));
    await expect(run(grown)).rejects.toMatchObject(needsAgain);
    await wait(hours(0.2));
    expect((await run(grown)).resumed).toBe(false);
  });

  test('that is data needs it for 10 minutes', async (context) => {
    const { run, wait } = await finished(context, { message: silent });
    await wait(minutes(9));
    await expect(run(grown, { message: silent })).rejects.toMatchObject(needsAgain);
    await wait(minutes(2));
    expect((await run(grown, { message: silent })).resumed).toBe(false);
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
  test("of a plan for tomorrow does not resume another tab's campaign", async (context) => {
    const { prepare, run, service, world } = await rig(context);
    const { draft } = await prepare(list, { at: new Date(world.clock.now() + hours(24)) });
    const { id } = (await run(list)).status;
    await service.pause(id, { interrupted: true });
    await expect(service.launch(draft)).rejects.toMatchObject({ code: 'conflict', campaign: id });
    expect((await service.campaigns()).map(({ state }) => state)).toEqual(['paused']);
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
    await expect(service.launch(draft)).rejects.toThrow(/since the plan/);
    expect((await service.status(id)).state).toBe('paused');
  });

  test('is refused when a zone would now wait for the next day', async (context) => {
    const { prepare, service, wait } = await rig(context);
    const { draft } = await prepare(list, { atLocal: '09:03', defaultZone: 'UTC' });
    await wait(minutes(2));
    await expect(service.launch(draft)).rejects.toThrow(/start has moved/);
  });
});
