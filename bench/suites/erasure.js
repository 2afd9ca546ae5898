import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tokenAt } from '../../dist/emulator/tokens.js';
import { expectFigures } from '../lib/expect.js';
import { perSecond } from '../lib/figures.js';
import { addPastCampaigns, userAt } from '../lib/past-campaigns.js';
import { campaignFiles, command, lifted, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { projectId } from '../lib/workload.js';
import { programs } from '../postgres.js';

export const about =
  '`erase` of one person in a hundred from thirty campaigns to the same people, beside a worker that is sending.';

const campaigns = 30;
const eraseEvery = 100;
const rate = 2000;
/** The campaign that is sent meanwhile lasts a second for each of this many stored rows, and a minute at least. */
const rowsPerSecond = 100_000;
const sendingRate = 'a second sent meanwhile';
const traces = 'names left in the store';
const longestGap = 'ms of the longest gap in sending';

/** Watches the sink until the work ends. */
async function watchSending(sink, work) {
  let ended = false;
  const done = work.finally(() => {
    ended = true;
  });
  const first = { ...(await sink.arrivals()), atMs: Date.now() };
  let gapMs = 0;
  let last = first;
  while (!ended) {
    await Promise.race([done, new Promise((resolve) => setTimeout(resolve, 50))]);
    last = await sink.arrivals();
    gapMs = Math.max(gapMs, Date.now() - last.lastAt);
  }
  return { [sendingRate]: perSecond(last.count - first.count, Date.now() - first.atMs), [longestGap]: gapMs };
}

/** All that the database has written: SQLite's files, or what `pg_dump` says. */
async function* bytesOf(store) {
  if (store.startsWith('postgres:')) {
    yield* spawn(join(dirname(programs.postgres), 'pg_dump'), [store], { stdio: ['ignore', 'pipe', 'inherit'] }).stdout;
  } else {
    for (const file of [store, `${store}-wal`].filter(existsSync))
      yield* createReadStream(file, { highWaterMark: 2 ** 22 });
  }
}

/** How many of these people's tokens and user ids it has. Their neighbours' must be found, or the search is blind. */
async function countTraces(store, erased) {
  const namesOf = (index) => [tokenAt(index).slice(0, 22), userAt(index)];
  const theirs = new Set(erased.flatMap(namesOf));
  const neighbours = new Set(erased.flatMap((index) => namesOf(index + 1)));
  const found = new Set();
  function see(name) {
    if (theirs.has(name)) found.add(structuredClone(name));
    neighbours.delete(name);
  }
  let tail = '';
  for await (const piece of bytesOf(store)) {
    const text = tail + piece.toString('latin1');
    for (let at = text.indexOf(':APA91b', 22); at >= 0; at = text.indexOf(':APA91b', at + 1))
      see(text.slice(at - 22, at));
    for (const [name] of text.matchAll(/user-\d*0[78](?=\D)/g)) see(name);
    tail = text.slice(-40);
  }
  // A few lie across two pages.
  assert.ok(neighbours.size < theirs.size / 20, 'the search missed names that were not erased');
  return found.size;
}

async function eraseMany(scope, { size, store }) {
  const sink = await startSink(scope);
  const settings = await settingsFor(scope, sink, { ...lifted, store, destination: 'sink' });
  const people = Math.ceil(size / campaigns);
  await addPastCampaigns(settings.store, { project: projectId, destination: 'sink', campaigns, size: people });
  const erased = Array.from({ length: Math.floor(people / eraseEvery) }, (_, index) => index * eraseEvery + 7);
  const list = scope.write('erase.csv', `user_id\n${erased.map(userAt).join('\n')}\n`);

  const files = await campaignFiles(scope, Math.ceil(rate * Math.max(60, size / rowsPerSecond)), 'plain');
  await command(scope, settings, 'send', ...files, '--rate', `${rate}`, '--detach', '--yes').finish();
  const worker = command(scope, settings, 'worker');
  await worker.until('the first requests', async () => (await sink.arrivals()).count > 2 * rate, { everyMs: 200 });
  const startMs = performance.now();
  const erasing = command(scope, settings, 'erase', '--file', list, '--yes').finish();
  const sending = await watchSending(sink, erasing);
  const { output, peakMb } = await erasing;
  const seconds = (performance.now() - startMs) / 1000;
  expectFigures(output, { devices: erased.length, unknown: 0 });
  const { output: left } = await command(scope, settings, 'lookup', tokenAt(erased.at(-1))).finish();
  assert.deepEqual(left.messages, []);

  // A clean end would remove SQLite's log before it is searched.
  worker.kill('SIGKILL');
  const onDisk = {
    ...(store === 'sqlite' && { 'MB of store': statSync(settings.store).size / 1e6 }),
    [traces]: await countTraces(settings.store, erased),
  };
  return { 'people erased': erased.length, seconds, 'MB peak': peakMb, ...sending, ...onDisk };
}

const targets = (ours) => [
  { what: 'share of its rate that the campaign kept', value: ours[sendingRate] / rate, atLeast: 0.9 },
  { what: longestGap, value: ours[longestGap], atMost: 2000 },
  { what: traces, value: ours[traces], atMost: 0 },
];

export const cases = ['sqlite', 'postgres'].map((store) => ({
  name: store,
  store,
  size: 30_000_000,
  run: eraseMany,
  targets,
}));
