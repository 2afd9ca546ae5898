// A device is excluded by any of its rows. Which of them comes first in the file must change nothing.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { skippedCohort } from '../../../src/store/audiences/blocks.js';
import { Database } from '../../../src/store/database.js';
import { hello, tempFolder } from '../../support/harness.js';
import { hours, jobsFor, minutes } from '../rig.js';

const [shared, a, b] = makeTokens(3);
const row = (token, user_id, timezone) => ({ token, user_id, timezone });
/** The first row is kept until the last one excludes its device, which leaves its zone with nobody. */
const aloneIn = (zone, ...others) => [row(shared, 'ann', zone), ...others, row(shared, 'excluded', zone)];
const countsByZone = ({ zones }) => Object.fromEntries(zones.starts.map(({ zone, count }) => [zone, count]));

async function rigFor(context) {
  const folder = tempFolder(context);
  const [store, list] = [join(folder, 'store.db'), join(folder, 'exclude.csv')];
  writeFileSync(list, 'user_id\nexcluded\n');
  const jobs = await jobsFor(context, store);
  const nowMs = jobs.world.clock.now();
  /** It starts when each zone's clock shows what UTC's does after that long. */
  const requestIn = (ms) => ({
    id: 'sale',
    exclude: [list],
    atLocal: new Date(nowMs + ms).toISOString().slice(0, 16),
    expires: '10m',
  });
  return { ...jobs, store, requestIn };
}

test('a zone whose only device is excluded is not in the plan, and the others keep their times', async (context) => {
  const { service, prepare, requestIn, ledger, wait, sendFor } = await rigFor(context);
  const rows = aloneIn('+03:00', row(a, 'al', '+01:00'), row(b, 'bo', '+02:00'));
  const { plan, draft } = await prepare(rows, requestIn(hours(4)));
  expect(countsByZone(plan)).toEqual({ '+02:00': 1, '+01:00': 1 });
  expect(plan.startMs).toBe(plan.zones.starts[0].startMs);

  await service.launch(draft);
  await wait(hours(1));
  for (const token of [b, a]) {
    await wait(minutes(58));
    await sendFor(minutes(2.5));
    expect(ledger.log.splice(0).map(({ message }) => message.token)).toEqual([token]);
  }
});

test('a plan that stores nothing keeps a small zone, and shows no empty one', async (context) => {
  const { service, requestIn } = await rigFor(context);
  const plan = (rows) => service.plan({ message: hello, to: { rows }, ...requestIn(hours(4)) });
  const rows = [row(a, 'al', '+02:00'), ...aloneIn('+01:00', row(b, 'bo', '+01:00'))];
  expect(countsByZone(await plan(rows))).toEqual({ '+02:00': 1, '+01:00': 1 });
  expect(countsByZone(await plan(aloneIn('+01:00')))).toEqual({});
});

test('a campaign expires with the last zone that has a recipient', async (context) => {
  const { service, run, requestIn, wait } = await rigFor(context);
  await run(aloneIn('-05:00', row(a, 'al', '+00:00')), requestIn(hours(1)));
  await wait(hours(2));
  await expect(service.planAmendment('sale', hello, { replaceSent: true })).rejects.toThrow('has expired');
});

test('a start is refused if it has passed in every zone that has a recipient', async (context) => {
  const { prepare, requestIn } = await rigFor(context);
  const rows = aloneIn('-05:00', row(a, 'al', '+00:00'));
  await expect(prepare(rows, requestIn(-hours(2)))).rejects.toThrow('passed in every zone');
});

test('an audience is not sent to if a failover has lost the exclusion of a device', async (context) => {
  const { service, prepare, requestIn, store } = await rigFor(context);
  const { draft } = await prepare(aloneIn('+00:00', row(a, 'al', '+00:00')), requestIn(hours(1)));
  const db = await Database.open(store, systemClock);
  context.onTestFinished(() => db.close());
  await db.write((trx) => trx.updateTable('blocks').set({ cohort: 0 }).where('cohort', '=', skippedCohort).execute());
  await expect(service.launch(draft)).rejects.toThrow('lost part of the audience');
});
