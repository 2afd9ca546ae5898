// The figures that every contender reports, and the run of one that is a program.
import { perSecond } from './figures.js';
import { lifted, runProgram, settingsFor } from './product.js';
import { startSink } from './sink.js';

export const rate = 'messages/s';
export const threadCpu = "µs a message on the caller's thread";
export const loopDelay = 'ms event-loop delay at p99';

export const costs = (count, { wallMs, cpuMicros, peakMb }) => ({
  [rate]: perSecond(count, wallMs),
  'CPU µs a message': cpuMicros / count,
  'MB peak': peakMb,
});

export const withinMemory = (figures) => ({ what: 'MB peak', value: figures['MB peak'], atMost: 300 });

export const hostCosts = (count, { threadMicros, loopDelayMs }) => ({
  [threadCpu]: threadMicros / count,
  [loopDelay]: loopDelayMs,
});

/** Sends `size` messages to a new sink with the limit lifted. */
export async function runContender(scope, program, job) {
  const sink = await startSink(scope);
  const ran = await runProgram(scope, program, { settings: await settingsFor(scope, sink, lifted), ...job });
  const { bodyBytes } = await sink.expect(job.size);
  return { ...ran, bodyBytes };
}
