// Ctrl-Z would stop every thread where it stands, and one that held SQLite's write lock would then stop every other
// process on the store. So SIGTSTP is caught, and the process suspends itself once no thread is writing. Only the main
// thread gets signals, so the threads share two counters, which Node hands to each new worker as environment data.
import { setTimeout as sleep } from 'node:timers/promises';
import { getEnvironmentData, isMainThread, setEnvironmentData } from 'node:worker_threads';

const environmentKey = 'pushpace:suspend';
/** Positions in the shared array: 1 while a suspension is waiting, and the number of writes under way. */
const suspending = 0;
const writes = 1;
/** A thread that died while writing never counts its write as ended. */
const maxDelayMs = 10_000;
/** On some systems the threads run on for a moment after `kill` has returned. */
const stopWithinMs = 20;

const sharedCounters = () => getEnvironmentData(environmentKey) as Int32Array | undefined;

/** The listeners belong to the process, which may have loaded several copies of this module. */
const listenersKey = Symbol.for('pushpace.suspend');
const host = process as { [listenersKey]?: { users: number; remove(): void } };

/**
 * Call it before starting a thread that will open a SQLite file, and call the result once the file is closed. It does
 * nothing outside the main thread.
 */
export function deferSuspendWhileWriting(): () => void {
  if (!isMainThread) return () => {};
  host[listenersKey] ??= { users: 0, remove: addListeners() };
  const listeners = host[listenersKey];
  listeners.users++;
  let ended = false;
  return () => {
    if (ended) return;
    ended = true;
    if (--listeners.users > 0) return;
    listeners.remove();
    delete host[listenersKey];
  };
}

function addListeners(): () => void {
  const counters = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
  setEnvironmentData(environmentKey, counters);
  let continued = false;

  async function suspend(): Promise<void> {
    // An app with a listener of its own has chosen what the signal does.
    if (process.listenerCount('SIGTSTP') > 1) return;
    continued = false;
    if (Atomics.exchange(counters, suspending, 1) === 1) return;
    const giveUpAtMs = performance.now() + maxDelayMs;
    while (Atomics.load(counters, writes) > 0 && !continued && performance.now() < giveUpAtMs) await sleep(1);
    // A shell that has already sent SIGCONT would not send another.
    if (!continued) {
      process.off('SIGTSTP', suspend);
      process.kill(process.pid, 'SIGTSTP');
      if (process.platform !== 'linux') await sleep(stopWithinMs);
      if (sharedCounters() === counters) process.prependListener('SIGTSTP', suspend);
    }
    Atomics.store(counters, suspending, 0);
  }

  function noteContinued(): void {
    continued = true;
  }

  // First in line, so that it still counts an app's `once` listener.
  process.prependListener('SIGTSTP', suspend).on('SIGCONT', noteContinued);
  return () => {
    process.off('SIGTSTP', suspend).off('SIGCONT', noteContinued);
    setEnvironmentData(environmentKey, undefined);
  };
}

/** Waits out a suspension that is under way, and holds off the next until the returned function is called. */
export async function holdOffSuspend(): Promise<() => void> {
  const counters = sharedCounters();
  if (!counters) return () => {};
  const release = () => void Atomics.sub(counters, writes, 1);
  for (;;) {
    // Counted before looking, so that the main thread cannot miss a write that has missed its flag.
    Atomics.add(counters, writes, 1);
    if (Atomics.load(counters, suspending) === 0) return release;
    release();
    await sleep(5);
  }
}
