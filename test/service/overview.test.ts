import { expect, test } from 'vitest';
import { exportDeadTokens } from '../../src/client/export.js';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { engineRig, named } from '../engine/rig.js';

async function sending(context, settings = {}, worldOptions = {}) {
  const rig = await engineRig(context, settings, worldOptions);
  await rig.service.start();
  const inMinutes = (minutes) => new Date(rig.clock.now() + minutes * 60_000).toISOString();
  return { ...rig, inMinutes, phase: async () => (await rig.service.overview()).phase };
}

test('an outage is claimed only while something is being tried', async (context) => {
  const { service, clock, launch, phase, inMinutes } = await sending(
    context,
    {},
    { fcm: { faults: [{ answer: 'unavailable' }] } },
  );
  await launch(named('later', 5), { at: inMinutes(60), message: { data: { a: 'b' } } });
  const id = await launch(named('now', 100), { rate: 30 });
  await clock.advance(8000);
  expect((await phase()).kind).toBe('outage');
  await service.cancel(id);
  await clock.advance(5000);
  expect((await phase()).kind).toBe('waiting');
});

test('idle names the backlog that waits for a person', async (context) => {
  const { service, clock, launch, phase, inMinutes } = await sending(context);
  await service.pause(await launch(named('token', 1108), { at: inMinutes(1) }));
  await clock.advance(2000);
  expect(await phase()).toEqual({ kind: 'idle', why: expect.stringContaining('a backlog of 1,108'), pausedRows: 1108 });
});

test('the rate sent is steady, and within 3% of the ceiling that sets it', async (context) => {
  const { service, clock, launch } = await sending(context, { quotaPerMinute: 700 });
  await launch(named('token', 400));
  await clock.advance(5000);
  for (let looks = 0; looks < 20; looks++) {
    await clock.advance(500);
    const { sentPerSecond, ceiling } = await service.overview();
    expect(Math.abs(sentPerSecond / ceiling - 1)).toBeLessThan(0.03);
  }
});

test("a ceiling that FCM's own figure has lowered says so", async (context) => {
  const { service, clock, launch } = await sending(context, {}, { fcm: { quotaPerMinute: 300 } });
  expect(await service.overview()).toMatchObject({
    quotaSource: expect.stringContaining('process'),
    ceilingWhy: undefined,
  });
  await launch(named('token', 500));
  await clock.advance(3000);
  expect(await service.overview()).toMatchObject({
    quotaSource: 'stated by FCM',
    ceilingWhy: expect.stringContaining('the quota is 300 a minute, and not 60,000'),
  });
});

test('blackouts that are added at once all stay, and those that overlap hold until the last ends', async (context) => {
  const { service, clock, launch, phase, inMinutes } = await sending(context);
  const [first, second, lenient, apart] = [
    { name: 'first', from: inMinutes(-1), to: inMinutes(10) },
    { name: 'second', from: inMinutes(9), to: inMinutes(30) },
    { name: 'lenient', from: inMinutes(20), to: inMinutes(50), share: 0.5 },
    { name: 'apart', from: inMinutes(40), to: inMinutes(45) },
  ];
  await Promise.all([second, first, lenient, apart, first].map((one) => service.setControls({ addBlackouts: [one] })));
  await launch(named('token', 5));
  await clock.advance(2000);
  expect(await phase()).toMatchObject({ kind: 'blackout', untilMs: Date.parse(second.to) });
  const { blackouts } = await service.setControls({ removeBlackouts: [second] });
  expect(blackouts.map(({ name }) => name).sort()).toEqual(['apart', 'first', 'lenient']);
  expect((await phase()).untilMs).toBe(Date.parse(first.to));
});

test('two people who go back from the same step go back one', async (context) => {
  const { service } = await engineRig(context);
  await service.startRollout(makePlan({ use: 'adopt', targetRps: 100 }));
  await service.steerRollout('advance', { fromStep: 1 });
  const both = await Promise.allSettled([1, 2].map(() => service.steerRollout('back', { fromStep: 2 })));
  expect(both.map(({ reason }) => reason?.code)).toEqual([undefined, 'conflict']);
  expect((await service.rollout()).history.filter(({ type }) => type === 'rolled-back')).toHaveLength(1);
});

test('a move to a region says so while no worker is there', async (context) => {
  const { service, world, clock, store } = await sending(context);
  const started = await service.startRollout(makePlan({ targetRps: 100, route: { region: 'west' } }));
  expect(started).toMatchObject({
    emptyRegion: 'west',
    description: expect.stringMatching(/^No worker in the region "west"/),
  });
  await (await world.open({ store, region: 'west' })).start();
  await clock.advance(2000);
  expect((await service.overview()).rollout).not.toHaveProperty('emptyRegion');
});

test.for(['csv', 'tabs', 'ndjson'])(
  'dead tokens are cleared by the lines of their export, as %s',
  async (format, context) => {
    const { service, run } = await sending(context);
    await run(['dead-1', 'dead-2']);
    let text = '';
    for await (const part of exportDeadTokens(service.deadTokens(), format === 'ndjson' ? format : 'csv')) text += part;
    const lines = (format === 'tabs' ? text.replaceAll(',', '\t') : text).trim().split('\n');
    expect([await service.clearDeadTokens(lines), await service.countDeadTokens()]).toEqual([2, 0]);
  },
);

test('problems gives the reasons of the rows that were not reached', async (context) => {
  const { service, run } = await sending(context, {}, { fcm: { faults: [{ answer: 'sender-id-mismatch' }] } });
  const { id, failed } = await run(named('token', 3));
  expect(failed).toBe(3);
  expect(await service.problems(id)).toEqual([
    { outcome: 'failed', reason: 'SENDER_ID_MISMATCH', detail: expect.any(String), count: 3 },
  ]);
});
