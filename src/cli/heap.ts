// Tunes V8's heaps for a command. These settings hold for a whole process, so the library never makes them.
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { semiSpaceMb } from '../start-thread.js';

export function tuneHeap(): void {
  // V8 lets a heap grow fourfold between collections. Under twofold takes a fifth off the peak, for 1% of the speed.
  setFlagsFromString('--heap-growing-percent=80');
  // If V8 finds a thread's first requests all still in flight, it makes every later one in the old heap, which is costly.
  setFlagsFromString('--no-allocation-site-pretenuring');
  limitOwnYoungHeap();
}

/**
 * Holds this thread to the young heap that the others are started with. Its own limit was fixed before any of our code
 * ran, so growth is switched off whenever it has that size. That stops the other threads' growth too, which is why they
 * start at their full size.
 */
function limitOwnYoungHeap(): void {
  setFlagsFromString(`--min-semi-space-size=${semiSpaceMb}`);
  let wasFull = false;
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    // Both halves are counted, and they only ever double.
    const isFull = young !== undefined && young.space_size > 1.5 * semiSpaceMb * 2 ** 20;
    if (isFull !== wasFull) setFlagsFromString(`--semi-space-growth-factor=${isFull ? 1 : 2}`);
    wasFull = isFull;
  }).observe({ entryTypes: ['gc'] });
}
