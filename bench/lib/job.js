// What the programs share: their job, their callers and their stopwatch.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicrosOf } from './watch.js';

export const readJob = () => JSON.parse(process.argv[2]);
export const printResult = (result) => console.log(JSON.stringify(result));

/** Unix milliseconds with a fraction, which agree between processes. */
export const preciseNow = () => performance.timeOrigin + performance.now();

/**
 * Each caller makes its next call when its last has ended, until `size` calls or `seconds`. With `rate`, together they
 * wait so as to make no more than that many a second. Returns how many.
 */
export async function callFrom(
  { callers, size = Number.POSITIVE_INFINITY, seconds = Number.POSITIVE_INFINITY, rate },
  call,
) {
  const startMs = performance.now();
  const elapsed = () => (performance.now() - startMs) / 1000;
  const resting = [];
  let calls = 0;
  const wake = () => {
    for (const resume of resting.splice(0, Math.max(0, Math.ceil(elapsed() * rate - calls)))) resume();
  };
  const ticker = rate && setInterval(wake, 5);
  const caller = async () => {
    while (calls < size && elapsed() < seconds) {
      if (rate) await new Promise((resume) => resting.push(resume));
      await call(calls++);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  clearInterval(ticker);
  return calls;
}

/** Makes calls at an even rate however long each takes, and waits for them all. Returns how many. */
export async function callAtRate({ rate, seconds }, call) {
  const startMs = performance.now();
  const total = Math.ceil(rate * seconds);
  const waiting = new Set();
  for (let index = 0; index < total; index++) {
    const earlyMs = startMs + (index * 1000) / rate - performance.now();
    if (earlyMs > 0) await sleep(earlyMs);
    const made = call(index).then(() => waiting.delete(made));
    waiting.add(made);
  }
  await Promise.all(waiting);
  return total;
}

/** Times `work`, which returns how many messages it sent, leaving out the process's start-up. */
export async function measure(work) {
  // Delays are counted from one tick of this timer to the next, so each includes its 1 ms.
  const delay = monitorEventLoopDelay({ resolution: 1 });
  const threadMicros = () => cpuMicrosOf(`self/task/${process.pid}`);
  const before = { at: preciseNow(), cpu: process.cpuUsage(), thread: threadMicros() };
  delay.enable();
  const count = await work();
  delay.disable();
  const { user, system } = process.cpuUsage(before.cpu);
  return {
    count,
    startedAt: before.at,
    wallMs: preciseNow() - before.at,
    cpuMicros: user + system,
    threadMicros: threadMicros() - before.thread,
    loopDelayMs: delay.percentile(99) / 1e6,
  };
}

/** Sends `runs` times with a rest before each, after one send that is not timed. */
export async function timeWarm({ runs, restMs }, send) {
  await send();
  const timesMs = [];
  for (let run = 0; run < runs; run++) {
    await sleep(restMs);
    timesMs.push((await measure(send)).wallMs);
  }
  return { timesMs };
}
