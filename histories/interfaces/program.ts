// The product's own interfaces, unchanged, as a program on one process's clock. Many can run at once in this thread.
import { EventEmitter } from 'node:events';
import os from 'node:os';
import type { Clock } from '../../src/runtime/clock.js';
import type { Service } from '../../src/service/index.js';
import { ownFolder } from '../files/disk.js';
import { evaluatePrograms, type Programs, sharedModules } from './programs.js';

interface Surroundings {
  clock: Clock;
  /** What it gets when it opens a service, whatever its settings. */
  service?: Service;
  /** Members of its `process`. */
  process?: object;
  /** By package, or by path in the repository. */
  modules?: Record<string, object>;
  fetch?: (url: URL, init: RequestInit) => Promise<Response>;
}

/** No database is at this address. It only keeps the interfaces from looking for a file. */
export const place = { store: 'postgres://127.0.0.1:1/history', projectId: 'demo-project' };

type Callback = (...args: unknown[]) => void;

class Timer {
  #cancel = () => {};

  constructor(
    readonly clock: Clock,
    readonly callback: () => void,
    readonly delayMs: number,
    readonly repeats: boolean,
  ) {
    this.refresh();
  }

  refresh(): this {
    this.#cancel();
    this.#cancel = this.clock.after(this.delayMs, () => {
      if (this.repeats) this.refresh();
      this.callback();
    });
    return this;
  }

  clear(): void {
    this.#cancel();
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}

function timersOn(clock: Clock) {
  const setter =
    (repeats: boolean) =>
    (callback: Callback, delayMs = 1, ...args: unknown[]) =>
      new Timer(clock, () => callback(...args), Math.max(1, delayMs), repeats);
  const clear = (timer?: Timer) => timer?.clear();
  return {
    setTimeout: setter(false),
    setInterval: setter(true),
    setImmediate: (callback: Callback, ...args: unknown[]) => new Timer(clock, () => callback(...args), 0, false),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
  };
}

function timerPromisesOn(clock: Clock) {
  const setTimeout = (delayMs = 1, value?: unknown, { signal }: { signal?: AbortSignal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => {
        cancel();
        reject(signal?.reason);
      };
      const cancel = clock.after(delayMs, () => {
        signal?.removeEventListener('abort', abort);
        resolve(value);
      });
      signal?.addEventListener('abort', abort);
    });
  return { setTimeout, setImmediate: () => setTimeout(0) };
}

export function newProgram({
  clock,
  service,
  modules,
  fetch,
  ...own
}: Surroundings): Programs & { process: EventEmitter } {
  const { cwd, platform, hrtime, getBuiltinModule, versions } = process;
  const real = { cwd, platform, hrtime, getBuiltinModule, versions };
  const ownProcess = Object.assign(new EventEmitter(), real, { env: {}, emitWarning() {} }, own.process);
  const standIns: Record<string, object> = {
    // A server clears old uploads out of this folder, by a clock that is not the machine's.
    'node:os': { ...os, tmpdir: ownFolder },
    'node:timers/promises': timerPromisesOn(clock),
    'src/cli/heap.ts': { tuneHeap() {}, collectLessOften() {} },
    // The checker hears of every outcome, whoever else listens.
    'src/service/index.ts': { openService: async () => ({ ...service, reportOutcomes: async () => {} }) },
    ...modules,
  };
  const require = (name: string) => standIns[name] ?? sharedModules[name]?.();
  return { ...evaluatePrograms({ ...timersOn(clock), process: ownProcess, require, fetch }), process: ownProcess };
}
