import { type ResourceLimits, Worker } from 'node:worker_threads';
import { type ThreadJob, threadFile } from './installation.js';

/**
 * The size of each half of a thread's young heap. Node 24's default of 64 would let a send, with its three or four
 * threads, take 600 MB. Chosen with `npm run bench -- peers`: twice this saves little time, and half of it costs a lot.
 */
export const semiSpaceMb = 8;

/**
 * Each is several times what its thread needs. The point of a limit is that V8 lets a heap grow fourfold between
 * collections if it may reach 2 GB, and otherwise less than twofold.
 */
const maxOldHeapMb: Record<ThreadJob, number> = { http2: 1024, service: 2000, reader: 2000 };

export function startThread(job: ThreadJob, workerData?: unknown): Worker {
  const resourceLimits: ResourceLimits = {
    // V8 counts both halves, and as much again as one of them for large objects.
    maxYoungGenerationSizeMb: 3 * semiSpaceMb,
    maxOldGenerationSizeMb: maxOldHeapMb[job],
  };
  // Inherited flags such as --input-type would stop the thread starting.
  return new Worker(threadFile(job), { name: `pushpace-${job}`, workerData, execArgv: [], resourceLimits });
}
