import { costs, hostCosts, rate } from '../lib/contenders.js';
import { apiKey, lifted, runProgram, settingsFor, startServer } from '../lib/product.js';
import { startSink } from '../lib/sink.js';

export const about = `the thin client, with its server and the sink on the same cores. The server's store is on disk.
  send has 1,000 callers and the limit lifted. CPU and memory are the client's alone.`;

async function serverOnSink(scope) {
  const sink = await startSink(scope);
  const { url } = await startServer(scope, await settingsFor(scope, sink, lifted));
  return { sink, settings: { server: url, apiKey } };
}

const loadMs = 'ms to load';

const start = (name, entry) => ({
  name: `start/${name}`,
  runs: 5,
  async run(scope) {
    const { sink, settings } = await serverOnSink(scope);
    const ran = await runProgram(scope, 'thin-start', { settings, entry });
    await sink.expect(1);
    return { [loadMs]: ran.loadMs, 'ms more to the first result': ran.firstSendMs };
  },
  targets: (figures) => [{ what: loadMs, value: figures[loadMs], atMost: 50 }],
});

const sending = (name, program, job) => ({
  name,
  size: 300_000,
  runs: 3,
  async run(scope, { size }) {
    const { sink, settings } = await serverOnSink(scope);
    const ran = await runProgram(scope, program, { settings, size, ...job });
    await sink.expect(size);
    return { ...costs(size, ran), ...hostCosts(size, ran) };
  },
  targets: (figures) => [{ what: rate, value: figures[rate], atLeast: 15_000 }],
});

export const cases = [
  start('library', 'pushpace'),
  start('admin', 'pushpace/admin'),
  sending('send', 'singles', { callers: 1000 }),
  sending('multicast', 'multicast'),
];
