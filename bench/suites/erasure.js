import assert from 'node:assert/strict';
import { createReadStream, existsSync, statSync } from 'node:fs';
import { tokenAt } from '../../dist/emulator/tokens.js';
import { expectFigures } from '../lib/expect.js';
import { perSecond } from '../lib/figures.js';
import { addPastCampaigns, userAt } from '../lib/past-campaigns.js';
import { campaignFiles, command, lifted, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { projectId } from '../lib/workload.js';

export const about =
  '`erase` of one person in a hundred from thirty campaigns to the same people, beside a worker that is sending.';

const campaigns = 30;
const eraseEvery = 100;
const rate = 2000;
/** The campaign that is sent meanwhile lasts a second for each of this many stored rows, and a minute at least. */
const rowsPerSecond = 20_000;
const sendingRate = 'a second sent meanwhile';
const traces = 'names left in the files';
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

/** How many of these tokens, and of the user ids that end in 07 as the erased do, are anywhere in the files. */
async function countTraces(files, tokens) {
  const starts = new Set(tokens.map((token) => token.slice(0, 22)));
  const found = new Set();
  for (const file of files.filter(existsSync)) {
    let tail = '';
    for await (const piece of createReadStream(file, { encoding: 'latin1', highWaterMark: 2 ** 22 })) {
      const text = tail + piece;
      for (let at = text.indexOf(':APA91b', 22); at >= 0; at = text.indexOf(':APA91b', at + 1))
        if (starts.has(text.slice(at - 22, at))) found.add(text.slice(at - 22, at));
      for (const [, number] of text.matchAll(/user-(\d*07)["\\]/g)) found.add(number);
      tail = text.slice(-40);
    }
  }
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

  const onDisk = store === 'sqlite' && {
    'MB of store': statSync(settings.store).size / 1e6,
    [traces]: await countTraces(
      [settings.store, `${settings.store}-wal`],
      erased.map((index) => tokenAt(index)),
    ),
  };
  return { 'people erased': erased.length, seconds, 'MB peak': peakMb, ...sending, ...onDisk };
}

const targets = (ours) => [
  { what: 'share of its rate that the campaign kept', value: ours[sendingRate] / rate, atLeast: 0.9 },
  { what: longestGap, value: ours[longestGap], atMost: 2000 },
  ...(traces in ours ? [{ what: traces, value: ours[traces], atMost: 0 }] : []),
];

export const cases = ['sqlite', 'postgres'].map((store) => ({
  name: store,
  store,
  size: 30_000_000,
  run: eraseMany,
  targets,
}));
