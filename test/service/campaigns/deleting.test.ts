import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../support/harness.js';
import { Sqlite } from '../../support/sqlite.js';
import { hours, jobsFor, minutes, people } from '../rig.js';

/** Retention works in real time, while the virtual clock stands. */

async function storeFor(context) {
  const store = join(tempFolder(context), 'store.db');
  const jobs = await jobsFor(context, store);
  const file = new Sqlite(store);
  context.onTestFinished(() => file.close());
  const rowsIn = (...tables) => tables.map((table) => file.prepare(`select count(*) as n from ${table}`).get().n);
  const hasResults = (id) =>
    jobs.service
      .results(id)
      .next()
      .then(
        () => true,
        ({ code }) => (code === 'not-found' ? false : code),
      );
  return { ...jobs, store, file, rowsIn, hasResults };
}

test('a deleted campaign frees its room, and neither its id nor its job is sent again', async (context) => {
  const { service, run, sendFor, wait, ledger, rowsIn } = await storeFor(context);
  const audience = people(600);
  await run(audience, { id: 'sale' });
  await expect(service.deleteCampaign('sale')).rejects.toMatchObject({ code: 'conflict', campaign: 'sale' });
  await sendFor(minutes(2));
  await service.deleteCampaign('sale');
  expect(rowsIn('blocks', 'lookup_index', 'results', 'audiences')).toEqual([0, 0, 0, 0]);
  expect(await service.campaigns()).toEqual([]);
  await expect(service.status('sale')).rejects.toThrow('has been deleted');

  for (const rows of [audience, people(600, 'other')])
    await expect(run(rows)).rejects.toMatchObject({ reason: 'rows-removed', option: 'again' });
  expect((await run(people(600, 'other'), { id: 'other' })).resumed).toBe(false);
  await wait(hours(24 * 40));
  await sendFor(minutes(1));
  for (const again of [false, true])
    await expect(run(audience, { id: 'sale', again })).rejects.toMatchObject({ code: 'conflict', option: 'id' });
  expect(ledger.duplicates).toBe(0);
});

test('deleting leaves a saved audience whole, and stops an export that would show sent rows as cancelled', async (context) => {
  const { service, run, sendFor } = await storeFor(context);
  await service.addAudience('all', { rows: people(30_000) });
  await run({ saved: 'all' }, { id: 'sale', rate: 1 });
  await sendFor(5000);
  await service.cancel('sale');
  const pages = service.results('sale');
  await pages.next();
  await service.deleteCampaign('sale');
  await expect(pages.next()).rejects.toThrow('have been removed');
  expect((await run({ saved: 'all' }, { id: 'next' })).status.pending).toBe(30_000);
});

test('retention completes a delete that was cut short', async (context) => {
  const { service, run, sendFor, file, rowsIn } = await storeFor(context);
  await run(people(10), { id: 'sale' });
  await sendFor(minutes(1));
  file.exec("create trigger stuck before delete on results begin select raise(abort, 'no'); end");
  await expect(service.deleteCampaign('sale')).rejects.toMatchObject({ code: 'store-failed' });
  file.exec('drop trigger stuck');
  await sendFor(1000);
  await expect.poll(() => rowsIn('blocks', 'results', 'audiences')).toEqual([0, 0, 0]);
});

test("results are kept for the campaign's own time, or else the project's, whichever process tidies", async (context) => {
  const { world, store, service, run, sendFor, wait, hasResults } = await storeFor(context);
  await run(people(10, 'a'), { id: 'brief', keepResults: '1h' });
  await run(people(10, 'b'), { id: 'usual' });
  await run(people(10, 'c'), { id: 'long', keepResults: '60d' });
  const stating = await world.open({ store, keepResults: '2d' });
  await stating.start();
  await wait(minutes(1));
  await world.clock.run(stating.close());
  expect(await service.audit({ action: 'keepResults' })).toMatchObject([{ details: { keepResultsMs: hours(48) } }]);
  const kept = () => Promise.all(['brief', 'usual', 'long'].map(hasResults));

  await wait(hours(2));
  await sendFor(1000);
  await expect.poll(kept).toEqual([false, true, true]);
  await expect(run([...people(9, 'a'), 'new'])).rejects.toMatchObject({ option: 'again', campaign: 'brief' });
  await wait(hours(48));
  const stranger = await world.open({ store, projectId: 'another' });
  await stranger.start();
  await wait(1000);
  await expect.poll(kept).toEqual([false, false, true]);
  expect(await service.status('usual')).toMatchObject({ accepted: 10 });
});

test('a correction is deleted with its campaign, and kept for as long', async (context) => {
  const { service, run, sendFor, wait, rowsIn, hasResults } = await storeFor(context);
  const corrected = { notification: { title: 'Corrected' } };
  await run(people(5, 'a'), { id: 'sale' });
  await run(people(5, 'b'), { id: 'brief', keepResults: '1h' });
  await sendFor(20_000);
  for (const id of ['sale', 'brief']) await service.amend(id, corrected, { replaceSent: true });
  await expect(service.deleteCampaign('sale')).rejects.toMatchObject({ campaign: 'sale-correction-1' });
  await sendFor(20_000);
  await expect(service.deleteCampaign('sale-correction-1')).rejects.toThrow('is a correction');
  await service.deleteCampaign('sale');
  await wait(hours(2));
  await sendFor(1000);
  await expect.poll(() => rowsIn('blocks', 'results', 'correction_blocks')).toEqual([0, 0, 0]);
  expect(await hasResults('brief-correction-1')).toBe(false);
  expect((await service.campaigns()).map(({ id }) => id)).toEqual(['brief-correction-1', 'brief']);
});
