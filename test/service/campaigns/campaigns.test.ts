import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { forecast } from '../../../src/policy/forecast.js';
import { envelopeOf } from '../../../src/policy/ramp.js';
import { readRecipients } from '../../../src/service/audiences/reader/reader.js';
import { tempFolder } from '../../support/harness.js';
import { Sqlite } from '../../support/sqlite.js';
import { hours, jobsFor, minutes, people } from '../rig.js';

async function rig(context) {
  const path = join(tempFolder(context), 's.db');
  const jobs = await jobsFor(context, path);
  const file = new Sqlite(path);
  context.onTestFinished(() => void file.close());
  return { ...jobs, file };
}

describe('rows that nobody gave an expiry', () => {
  test('all go, however far a lowered rate puts them past the planned end', async (context) => {
    const { run, service, sendFor, wait, ledger } = await rig(context);
    const { id } = (await run(people(50))).status;
    await service.setRate(id, 0.05);
    for (let shift = 0; shift < 5; shift++) {
      await sendFor(minutes(1));
      await wait(hours(11));
    }
    await sendFor(minutes(20));
    expect(await service.status(id)).toMatchObject({ state: 'finished', expired: 0 });
    expect(ledger.deliveries).toBe(50);
  });

  test('wait for a person when nothing has sent them for a day', async (context) => {
    const { run, service, sendFor, wait, ledger } = await rig(context);
    const { id } = (await run(people(50))).status;
    await wait(hours(25));
    await sendFor(minutes(1));
    expect(await service.status(id)).toMatchObject({ state: 'paused', interrupted: true, pending: 50 });
    await service.resume(id);
    await sendFor(minutes(1));
    expect(ledger.deliveries).toBe(50);
  });
});

test('a cancel completes with no worker alive, and reading its status writes nothing', async (context) => {
  const { run, service, open, world, wait, file } = await rig(context);
  const { id } = (await run(people(50), { rate: 1 })).status;
  const worker = await open();
  await worker.start();
  await wait(3000);
  world.freeze(worker);
  expect((await service.cancel(id)).pending).toBeGreaterThan(0);

  await wait(1000);
  file.exec('begin immediate');
  expect((await service.status(id)).state).toBe('cancelled');
  file.exec('rollback');
  await wait(minutes(2));
  expect(await service.status(id)).toMatchObject({ state: 'cancelled', pending: 0 });
});

test.for(['replaced', 'removed'])(
  'a saved audience that is %s while it is read is read whole',
  async (fate, context) => {
    const { service, prepare } = await rig(context);
    await service.addAudience('all', { rows: people(13_000).map((token) => ({ token, plan: 'pro' })) });
    const reading = prepare({ saved: 'all' }, { where: ['plan=pro'] });
    await new Promise(setImmediate);
    await (fate === 'removed'
      ? service.removeAudience('all')
      : service.addAudience('all', { rows: ['only'] }, { force: true }));
    expect((await reading).plan.sendable).toBe(13_000);
  },
);

test('wide rows are stored in small blocks, and written while the rest are read', async (context) => {
  const { service, file } = await rig(context);
  const sizes = () => file.prepare('select length(payload) from blocks').pluck().all();
  let blocksBeforeTheEnd = 0;
  function* rows() {
    for (const token of people(5000)) yield { token, bio: token.padEnd(3000, '.') };
    blocksBeforeTheEnd = sizes().length;
  }
  await service.addAudience('wide', { rows: rows() });
  expect(Math.max(...sizes())).toBeLessThan(1_100_000);
  expect(blocksBeforeTheEnd).toBeGreaterThan(0);
});

test('a slow template lets timers and signals in between rows', async (context) => {
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (nowMs += 15));
  context.onTestFinished(() => clock.mockRestore());
  const rows = people(100).map((token) => ({ token, name: token }));
  const campaign = { message: { notification: { title: '{{ name | upcase }}' } }, to: { rows } };
  const write = vi.fn(async () => {});
  await readRecipients({ source: { kind: 'direct', source: { rows } }, purpose: { campaign } }, { write });
  expect(write.mock.calls.length).toBeGreaterThanOrEqual(40);
});

test('the forecast of a campaign that takes years does a bounded amount of work', () => {
  let steps = 0;
  const nightUntilMs = () => void steps++;
  const cohort = { count: 10_000_000, lane: 2, fanout: false, startMs: 0, nightUntilMs };
  const input = { envelope: envelopeOf(600_000, 60_000), rate: 0.1, fanoutsPerSecond: 10, blackouts: [] };
  const { endMs } = forecast({ ...input, cohorts: [cohort], quietWindows: true });
  expect(steps).toBeLessThan(50_000);
  // Quiet windows take 4 minutes of every 15.
  expect(endMs / (1e11 * (15 / 11))).toBeCloseTo(1, 1);
  const { expiring } = forecast({ ...input, cohorts: [{ ...cohort, deadlineMs: hours(500) }], quietWindows: false });
  expect(expiring).toBeCloseTo(10_000_000 - 180_000, -2);
});
