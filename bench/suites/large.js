import assert from 'node:assert/strict';
import { createReadStream, rmSync } from 'node:fs';
import { costs, rate, withinMemory } from '../lib/contenders.js';
import { expectFigures } from '../lib/expect.js';
import { median, perSecond, show } from '../lib/figures.js';
import { campaignFiles, command, lifted, messageFile, sendAll, settingsFor, startServer } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { tokenAt, writeAudience } from '../lib/workload.js';

export const about = 'millions of recipients with the limit lifted. 10,000,000 take about 8 GB of temporary disk.';

async function linesIn(path) {
  let lines = 0;
  for await (const bytes of createReadStream(path)) {
    for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  }
  return lines;
}

async function timeCommands(scope, settings, { id, size, files }) {
  async function timed(name, ...args) {
    const { output, wallMs, peakMb } = await command(scope, settings, name, ...args).finish();
    show(`  ${name}`, { s: wallMs / 1000, 'MB peak': peakMb });
    return output;
  }
  expectFigures(await timed('status', id), { accepted: size });
  expectFigures(await timed('plan', ...files), { total: size });
  const results = scope.path('results.csv');
  await timed('results', id, '--output', results);
  expectFigures({ lines: await linesIn(results) }, { lines: size + 1 });
  rmSync(results);
}

async function timeDashboard(scope, settings, { id, size }) {
  const { api } = await startServer(scope, settings);
  async function timed(path, runs) {
    const timesMs = [];
    let answer;
    while (timesMs.length < runs) {
      const startMs = performance.now();
      answer = await api(`/api/${path}`);
      timesMs.push(performance.now() - startMs);
    }
    show(`  GET /api/${path.split('?')[0]}`, { ms: median(timesMs) });
    return answer;
  }
  for (const path of [
    'overview',
    'history',
    'store',
    'campaigns',
    `campaigns/${id}`,
    'audiences',
    'dead-tokens/count',
  ]) {
    await timed(path, 5);
  }
  const [last] = await timed(`campaigns/${id}/recipient?target=${tokenAt(size - 1)}`, 1);
  assert.equal(last?.outcome, 'accepted');
}

async function sendAndRead(scope, { size, store, read }) {
  const sink = await startSink(scope);
  const settings = await settingsFor(scope, sink, { ...lifted, store });
  const files = await campaignFiles(scope, size);
  const sent = await sendAll(scope, settings, files, size);
  const { firstAt } = await sink.expect(size);
  const figures = { s: sent.wallMs / 1000, 's to load': (firstAt - sent.startedAt) / 1000, ...costs(size, sent) };
  if (read) {
    show('  send', figures);
    const campaign = { id: sent.output.id, size, files };
    await timeCommands(scope, settings, campaign);
    await timeDashboard(scope, settings, campaign);
  }
  return figures;
}

/** Starts `send`, and leaves it to be stopped once its first message has arrived. */
async function msToFirstMessage(scope, sink, settings, ...args) {
  const sender = command(scope, settings, 'send', messageFile(scope), ...args, '--yes');
  const arrived = async () => (await sink.arrivals()).firstAt;
  return (await sender.until('the first message', arrived, { seconds: 900, everyMs: 100 })) - sender.startedAt;
}

const onStore = (store) => [
  { name: `${store}/million`, size: 1_000_000, store, run: sendAndRead },
  {
    name: `${store}/ten-million`,
    size: 10_000_000,
    store,
    read: true,
    run: sendAndRead,
    targets: (ours, others) => [
      withinMemory(ours),
      {
        what: "time a message over the million's",
        value: others[`${store}/million`]?.[rate] / ours[rate],
        atMost: 1.2,
      },
    ],
  },
];

export const cases = [
  {
    name: 'csv-load',
    size: 1_000_000,
    async run(scope, { size }) {
      const sink = await startSink(scope);
      const file = await writeAudience(scope, size, { wide: true });
      const ms = await msToFirstMessage(scope, sink, await settingsFor(scope, sink), '--to', file);
      return { 'rows/s': perSecond(size, ms), 's from process start to the first message': ms / 1000 };
    },
    targets: (figures) => [{ what: 'rows/s', value: figures['rows/s'], atLeast: 200_000 }],
  },
  {
    name: 'saved-audience',
    size: 5_000_000,
    async run(scope, { size }) {
      const sink = await startSink(scope);
      const settings = await settingsFor(scope, sink);
      const saved = await command(scope, settings, 'audience', 'add', 'all', await writeAudience(scope, size)).finish();
      expectFigures(saved.output, { sendable: size });
      const ms = await msToFirstMessage(scope, sink, settings, '--audience', 'all');
      return { 's to save': saved.wallMs / 1000, 'ms to the first message': ms };
    },
    targets: (figures) => [
      { what: 'ms to the first message', value: figures['ms to the first message'], atMost: 1000 },
    ],
  },
  ...onStore('sqlite'),
  ...onStore('postgres'),
];
