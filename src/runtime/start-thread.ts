import { type ResourceLimits, Worker } from 'node:worker_threads';
import { type ThreadJob, threadFile } from './installation.js';

/** Node 24's own limit of 64 would let a send, with its three or four threads, take 600 MB. */
export const maxSemiSpaceMb = 8;

/**
 * Chosen with `npm run bench -- interfaces`.
 *
 * `semiSpaceMb` is each half of the young heap. A sending thread's streams can die there if it is big enough, while the
 * other threads' rows outlive it at any size. `oldMb` is several times what the thread needs. It is set because V8 lets
 * a heap grow fourfold between collections if it may reach 2 GB, and otherwise less than twofold.
 */
const heaps: Record<ThreadJob, { semiSpaceMb: number; oldMb: number }> = {
  http2: { semiSpaceMb: maxSemiSpaceMb, oldMb: 1024 },
  service: { semiSpaceMb: 4, oldMb: 2000 },
  reader: { semiSpaceMb: 4, oldMb: 2000 },
};

/** With `hasRoom`, it gets the largest young heap, which saves a reader a tenth of its time for about 25 MB. */
export function startThread(job: ThreadJob, workerData?: unknown, hasRoom = false): Worker {
  const { oldMb } = heaps[job];
  const semiSpaceMb = hasRoom ? maxSemiSpaceMb : heaps[job].semiSpaceMb;
  // V8 counts both halves of the young heap, and as much again as one of them for large objects.
  const resourceLimits: ResourceLimits = { maxYoungGenerationSizeMb: 3 * semiSpaceMb, maxOldGenerationSizeMb: oldMb };
  const start = (execArgv: string[]) =>
    new Worker(threadFile(job), { name: `pushpace-${job}`, workerData, execArgv, resourceLimits });
  try {
    // Only the flag that says whom to trust is handed on. Others, such as --input-type, would stop the thread starting.
    return start(process.execArgv.filter((flag) => /^--(no-)?use[-_]system[-_]ca$/.test(flag)));
  } catch (error) {
    // Where Node refuses it for a thread, it holds for the whole process already.
    if ((error as NodeJS.ErrnoException).code !== 'ERR_WORKER_INVALID_EXEC_ARGV') throw error;
    return start([]);
  }
}
