// The entry point of a sending thread.
import { AsyncResource } from 'node:async_hooks';
import { parentPort, workerData } from 'node:worker_threads';
import type { Upstream } from './network.js';
import { ownCpuMs } from './own-cpu.js';
import { Pool, type PoolCommand, type PoolReport } from './pool.js';
import type { ThreadReport } from './threads.js';

/** Small enough that the engine is refilling streams while this thread still has answers to read. */
const answersPerReport = 100;

// node:http2 binds a function for each request and calls it at once. On Node 20 the stock `bind` also builds two
// deprecation wrappers each time, nearly a third of a request's cost. Each thread has its own copy of this class,
// so the application's is untouched.
AsyncResource.prototype.bind = function (this: AsyncResource, callback: () => unknown, thisArg?: unknown) {
  const resource = this;
  return function (this: unknown, ...args: []) {
    return resource.runInAsyncScope(callback, thisArg === undefined ? this : thisArg, ...args);
  };
} as AsyncResource['bind'];

const post = (report: PoolReport) => parentPort?.postMessage({ report, cpuMs: ownCpuMs() } satisfies ThreadReport);
const pool = new Pool(workerData as Upstream, post, { answersPerReport });

parentPort?.on('message', (command: PoolCommand) => {
  pool.run(command);
  if (command.type === 'close') parentPort?.close();
});
