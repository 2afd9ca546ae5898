// The product makes ids and salts with node:crypto, yields to the event loop in long jobs, and reads files. While a
// history plays, these follow its seed and its clock, so that it replays exactly.
import { AsyncLocalStorage } from 'node:async_hooks';
import crypto from 'node:crypto';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { Transform } from 'node:stream';
import timers from 'node:timers/promises';
import zlib from 'node:zlib';
import type { VirtualClock } from '../src/simulator/clock.js';
import { Dice } from './dice.js';

type Restore = () => void;
type AnyFunction = (...args: unknown[]) => unknown;

/** Returns a function that puts the real ones back. */
export function makeDeterministic(seed: number, clock: VirtualClock): Restore {
  const dice = new Dice(seed ^ 0x5eed);
  const randomBytes = (size: number) => Buffer.from(Array.from({ length: size }, () => dice.between(0, 255)));
  const randomUUID = () =>
    randomBytes(16)
      .toString('hex')
      .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  const restorers = [
    replace(crypto, 'randomBytes', randomBytes),
    replace(crypto, 'randomUUID', randomUUID),
    replace(timers, 'setImmediate', async () => {}),
    replace(Math, 'random', dice.random),
    replace(Date, 'now', () => clock.now()),
    replace(performance, 'now', () => clock.monotonic()),
    replace(zlib, 'createGunzip', gunzipAtOnce),
    ...leftovers(),
    ...instantStreams(clock),
    ...instantFiles(clock),
  ];
  syncBuiltinESMExports();
  return () => {
    for (const restore of restorers) restore();
    syncBuiltinESMExports();
  };
}

/** A process that crashes leaves these behind. They would keep its history in memory, and slow every later one. */
function leftovers(): Restore[] {
  const { setInterval } = globalThis;
  const { run } = AsyncLocalStorage.prototype;
  const timers: NodeJS.Timeout[] = [];
  const storages = new Set<AsyncLocalStorage<unknown>>();
  return [
    replace(globalThis, 'setInterval', (...args: Parameters<typeof setInterval>) => {
      timers.push(setInterval(...args));
      return timers.at(-1);
    }),
    replace(AsyncLocalStorage.prototype, 'run', function (this: AsyncLocalStorage<unknown>, ...args: unknown[]) {
      storages.add(this);
      return Reflect.apply(run, this, args);
    }),
    () => {
      for (const timer of timers) clearInterval(timer);
      for (const storage of storages) storage.disable();
    },
  ];
}

/** Streams move on by ticks and immediates, and no time may pass between those. */
function instantStreams(clock: VirtualClock): Restore[] {
  const { nextTick } = process;
  const { setImmediate } = globalThis;
  let isWaiting = false;
  const untilTicksEnd = () =>
    new Promise<void>((resolve) =>
      setImmediate(() => {
        isWaiting = false;
        resolve();
      }),
    );
  return [
    replace(process, 'nextTick', (callback: AnyFunction, ...args: unknown[]) => {
      if (!isWaiting) clock.standStill(untilTicksEnd());
      isWaiting = true;
      nextTick(callback, ...args);
    }),
    replace(globalThis, 'setImmediate', (callback: AnyFunction, ...args: unknown[]) =>
      clock.after(0, () => callback(...args)),
    ),
    replace(globalThis, 'clearImmediate', (cancel?: () => void) => cancel?.()),
  ];
}

/** Files are real. Time stands still for the disk, and its answers are heard in the order in which it was asked. */
function instantFiles(clock: VirtualClock): Restore[] {
  function inTurn<T>(work: Promise<T>): Promise<T> {
    clock.standStill(work.catch(() => {}));
    return new Promise((resolve) => clock.after(0, () => resolve(work)));
  }
  const promising =
    (real: AnyFunction) =>
    (...args: unknown[]) =>
      inTurn(Promise.resolve(real(...args)));
  const callingBack =
    (real: AnyFunction) =>
    (...args: unknown[]) => {
      const callback = args.pop() as AnyFunction;
      const answer = new Promise<unknown[]>((resolve) => real(...args, (...values: unknown[]) => resolve(values)));
      void inTurn(answer).then((values) => callback(...values));
    };
  const wrap = <T extends object>(owner: T, names: (keyof T)[], wrapper: typeof callingBack) =>
    names.map((name) => replace(owner, name, wrapper((owner[name] as AnyFunction).bind(owner))));
  const { open, writeFile } = fs.promises;
  return [
    ...wrap(fs, ['open', 'read', 'write', 'writev', 'close'], callingBack),
    ...wrap(fs.promises, ['stat', 'lstat', 'access', 'readFile', 'utimes'], promising),
    ...wrap(fs.promises, ['mkdir', 'mkdtemp', 'readdir', 'rm', 'unlink'], promising),
    replace(fs.promises, 'writeFile', async (...[path, data, options]: Parameters<typeof writeFile>) => {
      // A stream's next chunk may be waiting for time to pass.
      const isStream = typeof data === 'object' && Symbol.asyncIterator in data;
      return inTurn(writeFile(path, isStream ? await copyOf(data as AsyncIterable<Buffer>) : data, options));
    }),
    replace(fs.promises, 'open', async (...args: Parameters<typeof open>) => {
      const file = await inTurn(open(...args));
      wrap(file, ['read', 'write', 'appendFile', 'stat', 'close'], promising);
      return file;
    }),
  ];
}

/** An upload frees each chunk when the next is asked for. */
async function copyOf(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const copies: Buffer[] = [];
  for await (const chunk of chunks) copies.push(Buffer.from(chunk));
  return Buffer.concat(copies);
}

/** The real one works in another thread. */
function gunzipAtOnce(): Transform {
  const chunks: Buffer[] = [];
  const stream: Transform & { bytesWritten?: number } = new Transform({
    transform(chunk: Buffer, _, done) {
      chunks.push(chunk);
      stream.bytesWritten = (stream.bytesWritten ?? 0) + chunk.length;
      done();
    },
    flush: (done) => done(null, zlib.gunzipSync(Buffer.concat(chunks))),
  });
  return stream;
}

function replace<T extends object>(owner: T, name: keyof T, standIn: unknown): Restore {
  const real = Object.getOwnPropertyDescriptor(owner, name);
  Object.defineProperty(owner, name, { value: standIn, configurable: true, writable: true, enumerable: true });
  return () => void (real ? Object.defineProperty(owner, name, real) : delete owner[name]);
}
