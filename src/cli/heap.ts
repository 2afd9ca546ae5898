// Tunes V8's heaps for a command. These settings hold for a whole process, so the library never makes them.
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { maxSemiSpaceMb } from '../runtime/start-thread.js';

export function tuneHeap(): void {
  // V8 lets a heap grow fourfold between collections. Our old heaps are small, so collecting them sooner costs little.
  setFlagsFromString('--heap-growing-percent=30');
  // If V8 finds a thread's first requests all still in flight, it makes every later one in the old heap, which is costly.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Young heaps this small are collected in a few milliseconds, and sharing that between threads only adds work.
  setFlagsFromString('--no-parallel-scavenge');
  limitOwnYoungHeap();
}

/**
 * For a command that has loaded its audience and now only sends. It has fewer threads than a server, and so has memory
 * to spare for collecting half as often, which saves about a twentieth of its CPU time.
 */
export function collectLessOften(): void {
  setFlagsFromString('--heap-growing-percent=80');
}

/**
 * Holds this thread to the young heap that a sending thread has. Its own limit was fixed before any of our code
 * ran, so growth is switched off whenever it has that size. That stops the other threads' growth too, which is why they
 * start at their full size.
 */
function limitOwnYoungHeap(): void {
  setFlagsFromString(`--min-semi-space-size=${maxSemiSpaceMb}`);
  let wasFull = false;
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    // Both halves are counted, and they only ever double.
    const isFull = young !== undefined && young.space_size > 1.5 * maxSemiSpaceMb * 2 ** 20;
    if (isFull !== wasFull) setFlagsFromString(`--semi-space-growth-factor=${isFull ? 1 : 2}`);
    wasFull = isFull;
  }).observe({ entryTypes: ['gc'] });
}
