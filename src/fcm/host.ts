import { type EventLoopUtilization, performance } from 'node:perf_hooks';
import { Worker } from 'node:worker_threads';
import { type Order, Pool, type Report } from './pool.js';
import type { Route } from './route.js';

const exitTimeoutMs = 1000;

/** Where a pool runs. */
export interface Host {
  order(order: Order): void;
  /** The time that its event loop has spent busy and idle so far. */
  load(): EventLoopUtilization;
  close(): Promise<void>;
}

export type StartHost = (route: Route, onReport: (report: Report) => void, onDeath: (error: unknown) => void) => Host;

export const inThisThread: StartHost = (route, onReport) => {
  const pool = new Pool(route, onReport);
  return {
    order: (order) => pool.take(order),
    load: () => performance.eventLoopUtilization(),
    close: async () => pool.take({ type: 'close' }),
  };
};

export const inNewThread: StartHost = (route, onReport, onDeath) => {
  // This path is right from src/ and from dist/. Inherited flags such as --input-type would stop the thread starting.
  const worker = new Worker(new URL('../../dist/fcm/worker.js', import.meta.url), {
    name: 'pushpace-fcm',
    workerData: route,
    execArgv: [],
    // Several times what the most streams need. V8 lets a heap with a lower limit grow less between collections.
    resourceLimits: { maxOldGenerationSizeMb: 1024 },
  });
  let cause: unknown;
  worker.on('message', onReport).on('error', (error) => {
    cause = error;
  });
  const exited = new Promise<number>((resolve) => worker.once('exit', resolve));
  void exited.then((code) => onDeath(cause ?? new Error(`it exited with code ${code}`)));
  worker.unref();
  return {
    order: (order) => worker.postMessage(order),
    load: () => worker.performance.eventLoopUtilization(),
    async close() {
      worker.postMessage({ type: 'close' } satisfies Order);
      const timer = setTimeout(() => void worker.terminate(), exitTimeoutMs);
      worker.ref();
      await exited;
      clearTimeout(timer);
    },
  };
};
