import assert from 'node:assert/strict';
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { withinMemory } from '../lib/contenders.js';
import { percentile } from '../lib/figures.js';
import { preciseNow } from '../lib/job.js';
import { startProgram } from '../lib/processes.js';
import { apiKey, lifted, messageFile, sendAll, settingsFor, startServer } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { memoryOf } from '../lib/watch.js';
import { messageAt, messages, rowAt } from '../lib/workload.js';

export const about =
  '100 urgent sends a second through a server that is doing one large job, from the call to arrival.';

const everyMs = 10;

/** A fifth of the rows have one user id, as a placeholder would give them. */
async function writeDevices(scope, size) {
  const path = scope.path('devices.csv');
  const lineAt = (index) => `${Object.values(rowAt(index))},${index % 5 === 0 ? 'guest' : `u${index}`}\n`;
  function* blocks() {
    yield `${Object.keys(rowAt(0))},user_id\n`;
    for (let from = 0; from < size; from += 5000)
      yield Array.from({ length: Math.min(5000, size - from) }, (_, at) => lineAt(from + at)).join('');
  }
  await pipeline(blocks, createWriteStream(path));
  return path;
}

async function run(scope, { size, store }) {
  const sink = await startSink(scope, { stamped: true });
  const settings = await settingsFor(scope, sink, { ...lifted, store });
  const file = await writeDevices(scope, size);
  const args = [messageFile(scope, 'personalised'), '--to', file, '--id', 'large'];
  await sendAll(scope, settings, args, size);
  const { api, url, pid } = await startServer(scope, settings);
  const transfer = (job) => startProgram(scope, 'transfer', { url, apiKey, ...job }).finish();
  const jobs = {
    nothing: () => sleep(3000),
    lookup: async () => assert.equal((await api('/api/lookup?who=guest')).more, true),
    export: async () => assert.equal((await transfer({ path: '/api/campaigns/large/results' })).output.lines, size),
    async load() {
      const { output } = await transfer({ path: '/api/uploads?name=devices.csv', file });
      await transfer({ path: '/api/audiences/all', body: { from: { uploads: [output.id] } } });
    },
    plan: () => api('/api/plans', { message: messages.plain, to: { saved: 'all' }, where: ['count<50'] }),
    delete: () => transfer({ path: '/api/campaigns/large', method: 'DELETE' }),
  };

  const figures = {};
  // The first message opens the connection, and is not timed.
  let sent = 0;
  const send = () => {
    const message = { ...messageAt(size + sent++), data: { handedOverAt: String(Math.round(preciseNow() * 1000)) } };
    return api('/api/messages', { message, priority: 'urgent', wait: true });
  };
  await send();
  for (const [name, job] of Object.entries(jobs)) {
    const before = sent;
    const calls = [];
    const timer = setInterval(() => calls.push(send()), everyMs);
    const startedAt = Date.now();
    const [outcome] = await Promise.allSettled([job()]);
    clearInterval(timer);
    figures[`${name}: s`] = (Date.now() - startedAt) / 1000;
    await Promise.all(calls);
    if (outcome.status === 'rejected') throw outcome.reason;
    figures[`${name}: ms at p99`] = percentile((await sink.expect(size + sent)).waitsMs.slice(before), 0.99);
  }
  return { ...figures, 'MB peak': memoryOf(pid).peakMb };
}

export const cases = ['sqlite', 'postgres'].map((store) => ({
  name: store,
  size: 1_000_000,
  store,
  run,
  targets: (figures) => [
    withinMemory(figures),
    ...Object.entries(figures).flatMap(([what, value]) => (what.endsWith('p99') ? { what, value, atMost: 100 } : [])),
  ],
}));
