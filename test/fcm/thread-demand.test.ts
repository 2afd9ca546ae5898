import { expect, test } from 'vitest';
import { ThreadDemand } from '../../src/fcm/thread-demand.js';

/** How many threads there are after ten seconds of work that could use `work` cores, on a machine with `free` to give. */
function threadsFor({ work, free }) {
  const demand = new ThreadDemand();
  const cpuTimesMs = [0];
  for (let nowMs = 100; nowMs <= 10_000; nowMs += 100) {
    const share = Math.min(1, Math.min(work(nowMs), free) / cpuTimesMs.length);
    for (const index of cpuTimesMs.keys()) cpuTimesMs[index] += 100 * share;
    if (demand.wantsAnother(cpuTimesMs, nowMs)) cpuTimesMs.push(0);
  }
  return cpuTimesMs.length;
}

test('threads are added until they have room for the work', () => {
  expect(threadsFor({ work: () => 0.4, free: 8 })).toBe(1);
  expect(threadsFor({ work: () => 2, free: 8 })).toBe(3);
});

test('no thread is added that would only wait for a core', () => {
  expect(threadsFor({ work: () => 4, free: 0.65 })).toBe(1);
  expect(threadsFor({ work: () => 4, free: 1.3 })).toBe(2);
});

test('short bursts add no thread', () => {
  expect(threadsFor({ work: (nowMs) => (nowMs % 1000 === 0 ? 4 : 0.1), free: 8 })).toBe(1);
  expect(threadsFor({ work: (nowMs) => (nowMs % 3000 < 500 ? 4 : 0.35), free: 8 })).toBe(1);
});
