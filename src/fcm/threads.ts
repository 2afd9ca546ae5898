import { type EventLoopUtilization, performance } from 'node:perf_hooks';
import type { Clock } from '../runtime/clock.js';
import { startThread } from '../runtime/start-thread.js';
import type { Upstream } from './network.js';
import { ownCpuMs } from './own-cpu.js';
import { Pool, type PoolCommand, type PoolReport } from './pool.js';

const exitTimeoutMs = 1000;

/** The thread that a pool runs in, which may be this one. */
export interface PoolThread {
  run(command: PoolCommand): void;
  /** The time that its event loop has spent busy and idle so far. */
  load(): EventLoopUtilization;
  /** The CPU time that it had used when it last reported. */
  cpuMs(): number;
  close(): Promise<void>;
}

/** What a sending thread posts. */
export interface ThreadReport {
  report: PoolReport;
  cpuMs: number;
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
    cpuMs: ownCpuMs,
    close: async () => pool.run({ type: 'close' }),
  };
};

export const inNewThread: StartThread = (upstream, onReport, onDeath) => {
  const worker = startThread('http2', upstream);
  let cause: unknown;
  let cpuMs = 0;
  worker.on('message', (message: ThreadReport) => {
    cpuMs = message.cpuMs;
    onReport(message.report);
  });
  worker.on('error', (error) => {
    cause = error;
  });
  const exited = new Promise<number>((resolve) => worker.once('exit', resolve));
  void exited.then((code) => onDeath(cause ?? new Error(`it exited with code ${code}`)));
  worker.unref();
  return {
    run: (command) => worker.postMessage(command),
    load: () => worker.performance.eventLoopUtilization(),
    cpuMs: () => cpuMs,
    async close() {
      worker.postMessage({ type: 'close' } satisfies PoolCommand);
      const timer = setTimeout(() => void worker.terminate(), exitTimeoutMs);
      worker.ref();
      await exited;
      clearTimeout(timer);
    },
  };
};
