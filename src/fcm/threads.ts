import { type EventLoopUtilization, performance } from 'node:perf_hooks';
import type { Clock } from '../clock.js';
import { startThread } from '../start-thread.js';
import type { Upstream } from './network.js';
import { Pool, type PoolCommand, type PoolReport } from './pool.js';

const exitTimeoutMs = 1000;

/** The thread that a pool runs in, which may be this one. */
export interface PoolThread {
  run(command: PoolCommand): void;
  /** The time that its event loop has spent busy and idle so far. */
  load(): EventLoopUtilization;
  close(): Promise<void>;
}

export type StartThread = (
  upstream: Upstream,
  onReport: (report: PoolReport) => void,
  onDeath: (error: unknown) => void,
  clock: Clock,
) => PoolThread;

export const inThisThread: StartThread = (upstream, onReport, _onDeath, clock) => {
  const pool = new Pool(upstream, onReport, { clock });
  return {
    run: (command) => pool.run(command),
    load: () => performance.eventLoopUtilization(),
    close: async () => pool.run({ type: 'close' }),
  };
};

export const inNewThread: StartThread = (upstream, onReport, onDeath) => {
  const worker = startThread('http2', upstream);
  let cause: unknown;
  worker.on('message', onReport).on('error', (error) => {
    cause = error;
  });
  const exited = new Promise<number>((resolve) => worker.once('exit', resolve));
  void exited.then((code) => onDeath(cause ?? new Error(`it exited with code ${code}`)));
  worker.unref();
  return {
    run: (command) => worker.postMessage(command),
    load: () => worker.performance.eventLoopUtilization(),
    async close() {
      worker.postMessage({ type: 'close' } satisfies PoolCommand);
      const timer = setTimeout(() => void worker.terminate(), exitTimeoutMs);
      worker.ref();
      await exited;
      clearTimeout(timer);
    },
  };
};
