import { costs, hostCosts, loopDelay, rate, runContender, threadCpu } from '../lib/contenders.js';
import { median } from '../lib/figures.js';
import { startProgram } from '../lib/processes.js';
import { lifted, runProgram, settingsFor } from '../lib/product.js';
import { startSink } from '../lib/sink.js';
import { flatMemory, watch } from '../lib/watch.js';

export const about = `the library inside a host program, with its store on disk.
  send and enqueue have 1,000 callers, the limit lifted, and a backlog of at most 100,000 so that the run ends soon.
  The event-loop delay includes the 1 ms of the timer that measures it.`;

const multicast = (name, program, size) => ({
  name,
  size,
  runs: 3,
  async run(scope, options) {
    const ran = await runContender(scope, program, { size: options.size });
    return { ...costs(options.size, ran), ...hostCosts(options.size, ran) };
  },
});

/** Held just over 10,000 a second, or else as fast as the callers can go. */
const sustained = (method, held) => ({
  name: `${method}/${held ? 'held' : 'flat-out'}`,
  seconds: held ? 300 : 20,
  async run(scope, { seconds }) {
    const sink = await startSink(scope);
    const settings = await settingsFor(scope, sink, { ...lifted, maxBacklog: 100_000 });
    const host = startProgram(scope, 'singles', { settings, method, callers: 1000, seconds, rate: held && 10_200 });
    const memory = watch(scope, host);
    const { output, peakMb } = await host.finish();
    await sink.expect(output.count);
    return { ...memory(), ...costs(output.count, { ...output, peakMb }), ...hostCosts(output.count, output) };
  },
  targets: (ours, others) => [
    { what: rate, value: ours[rate], atLeast: 10_000 },
    ...(held ? [flatMemory(ours), { what: loopDelay, value: ours[loopDelay], atMost: 10 }] : []),
    {
      what: "CPU on the caller's thread over firebase-admin's",
      value: ours[threadCpu] / others['firebase-admin']?.[threadCpu],
      atMost: 0.25,
    },
  ],
});

const warm = (name, program, limit) => ({
  name: `warm/${name}`,
  async run(scope) {
    const size = 500;
    const sends = { runs: 5, restMs: 2000 };
    const sink = await startSink(scope, { latencyMs: 70 });
    const settings = await settingsFor(scope, sink, limit);
    const { timesMs } = await runProgram(scope, program, { settings, size, warm: sends });
    await sink.expect(size * (sends.runs + 1));
    return { 'ms for 500 at 70 ms latency': median(timesMs) };
  },
  targets(ours, others) {
    const timeOf = (figures) => figures?.['ms for 500 at 70 ms latency'];
    const value = timeOf(ours) / timeOf(others['warm/firebase-admin']);
    return program === 'multicast' ? [{ what: "time over firebase-admin's", value, atMost: 1 }] : [];
  },
});

export const cases = [
  // On fewer tokens, where it is at its best.
  multicast('firebase-admin', 'firebase-admin', 60_000),
  {
    ...multicast('multicast', 'multicast', 200_000),
    targets: (ours, others) => [
      { what: "rate over firebase-admin's", value: ours[rate] / others['firebase-admin']?.[rate], atLeast: 2 },
    ],
  },
  warm('firebase-admin', 'firebase-admin'),
  warm('default-quota', 'multicast'),
  warm('lifted', 'multicast', lifted),
  sustained('send', false),
  sustained('enqueue', false),
  sustained('both', true),
];
