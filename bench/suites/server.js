import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { rate } from '../lib/contenders.js';
import { median, percentile, perSecond } from '../lib/figures.js';
import { openPoster } from '../lib/http1.js';
import { apiKey, lifted, runProgram, settingsFor, startServer } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { cpuMicrosOf, flatMemory, memoryOf, watch } from '../lib/watch.js';
import { bodyOf, messageAt, sendPath } from '../lib/workload.js';

export const about = `pushpace serve with the limit lifted, loaded over HTTP/1.1 from this machine.
  Rates are arrivals at the sink. The backlog is held to 100,000, so that a run ends soon after its load.`;

const sustained = (route, callers, atLeast) => ({
  name: route,
  seconds: 600,
  async run(scope, { seconds }) {
    const sink = await startSink(scope);
    const server = await startServer(scope, await settingsFor(scope, sink, { ...lifted, maxBacklog: 100_000 }));
    const memory = watch(scope, server);
    const cpuBefore = cpuMicrosOf(server.pid);
    const load = await runProgram(scope, 'load', { url: server.url, apiKey, route, callers, seconds });
    const watched = memory();
    await server.drained();
    const { count, lastAt } = await sink.expect(load.count);
    return {
      [rate]: perSecond(count, lastAt - load.startedAt),
      'CPU µs a message': (cpuMicrosOf(server.pid) - cpuBefore) / count,
      'µs a message in the load generator': load.cpuMicros / count,
      ...watched,
    };
  },
  targets: (figures) => [{ what: rate, value: figures[rate], atLeast }, flatMemory(figures)],
});

async function lowLoad(scope, { seconds }) {
  const sink = await startSink(scope);
  const server = await startServer(scope, await settingsFor(scope, sink, lifted));
  const ways = [sink.plainUrl, server.url].map((url) => ({ url, timesMs: [] }));
  for (const way of ways) way.post = await openPoster(way.url, apiKey);
  const requests = 20 * seconds;
  for (let index = 0; index < requests; index++) {
    for (const { post, timesMs } of ways) {
      await sleep(25);
      const startMs = performance.now();
      const { status, body } = await post(sendPath, bodyOf(messageAt(index)));
      timesMs.push(performance.now() - startMs);
      assert.equal(status, 200, body);
    }
  }
  await sink.expect(2 * requests);
  const [direct, through] = ways.map(({ timesMs }) => timesMs);
  return {
    'ms added at p50': median(through) - median(direct),
    'ms added at p99': percentile(through, 0.99) - percentile(direct, 0.99),
  };
}

/** One send every 25 ms, while four uploads of `size` megabytes in all go into the store and are deleted. */
const besideUploads = (store) => ({
  name: `uploads/${store}`,
  size: 2000,
  async run(scope, { size }) {
    const sink = await startSink(scope);
    const server = await startServer(scope, await settingsFor(scope, sink, { ...lifted, store }));
    const post = await openPoster(server.url, apiKey);
    const timesMs = [];
    async function send() {
      const startMs = performance.now();
      const { status, body } = await post(sendPath, bodyOf(messageAt(timesMs.length)));
      assert.equal(status, 200, body);
      timesMs.push(performance.now() - startMs);
      await sleep(25);
    }
    const headers = { authorization: `Bearer ${apiKey}` };
    const megabyte = randomBytes(1e6);
    async function upload() {
      const body = Readable.from(Array(Math.ceil(size / 4)).fill(megabyte));
      const options = { method: 'POST', headers, body, duplex: 'half', redirect: 'error' };
      const { id } = await (await fetch(`${server.url}/api/uploads`, options)).json();
      assert.equal((await fetch(`${server.url}/api/uploads/${id}`, { method: 'DELETE', headers })).status, 204);
    }
    while (timesMs.length < 40) await send();
    const [quietSends, before, startMs] = [timesMs.length, memoryOf(server.pid), performance.now()];
    const uploads = Promise.all([upload(), upload(), upload(), upload()]).then(() => 'done');
    while ((await Promise.race([uploads, 'not yet'])) !== 'done') await send();
    const during = timesMs.slice(quietSends);
    return {
      'MB a second': perSecond(size, performance.now() - startMs),
      'MB of memory added': memoryOf(server.pid).peakMb - before.nowMb,
      'ms for a send before': median(timesMs.slice(0, quietSends)),
      'ms for a send at p50': median(during),
      'ms for a send at worst': Math.max(...during),
    };
  },
  targets: (figures) => [
    { what: 'MB of memory added', value: figures['MB of memory added'], atMost: 200 },
    { what: 'ms for a send at worst', value: figures['ms for a send at worst'], atMost: 1000 },
  ],
});

export const cases = [
  {
    name: 'low-load',
    seconds: 15,
    run: lowLoad,
    targets: (figures) => [{ what: 'ms added at p50', value: figures['ms added at p50'], atMost: 10 }],
  },
  besideUploads('sqlite'),
  besideUploads('postgres'),
  sustained('batches', 4, 10_000),
  sustained('compatible', 500, 5000),
];
