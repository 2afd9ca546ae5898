import { setImmediate } from 'node:timers';
import TinyQueue from 'tinyqueue';
import type { Clock } from '../runtime/clock.js';

interface Timer {
  atMs: number;
  /** Timers that are due together ring in the order that they were set. */
  order: number;
  /** Absent once it is cancelled. */
  callback: (() => void) | undefined;
}

/** A process has been up for a while before it sends, and code may rely on that. */
const firstMonotonicMs = 1_000_000;
/** The real event loop gets a turn this often, so that signals and real timers are still heard. */
const timersPerRealTurn = 2000;
const maxTimersAtOnce = 200_000;

/** Taken now, since the history checker watches for everyone else's ticks. */
const { nextTick } = process;
const realTurn = () => new Promise<void>((resolve) => setImmediate(resolve));
/** A tick that is asked for from a microtask runs only when no microtask is left. */
const microtasksDone = () => new Promise<void>((resolve) => nextTick(resolve));

/** Time that passes only inside `advance` and `run`, from one timer straight to the next. Work takes none. */
export class VirtualClock implements Clock {
  elapsedMs = 0;
  readonly #timers = new TinyQueue<Timer>([], (a, b) => a.atMs - b.atMs || a.order - b.order);
  #order = 0;
  #turns = 0;
  #work: Promise<unknown>[] = [];

  constructor(readonly startMs: number) {}

  now(): number {
    return Math.floor(this.startMs + this.elapsedMs);
  }

  monotonic(): number {
    return firstMonotonicMs + this.elapsedMs;
  }

  after(delayMs: number, callback: () => void): () => void {
    // Whole milliseconds, as real timers count.
    const timer: Timer = { atMs: this.elapsedMs + Math.max(0, Math.ceil(delayMs)), order: this.#order++, callback };
    this.#timers.push(timer);
    return () => {
      timer.callback = undefined;
    };
  }

  /** Keeps time from passing until this work, which takes real time, has ended. */
  standStill(work: Promise<unknown>): void {
    this.#work.push(work);
  }

  async advance(ms: number): Promise<void> {
    const untilMs = this.elapsedMs + ms;
    await this.#play(untilMs, () => false);
    this.elapsedMs = untilMs;
  }

  /** Lets time pass until `work` ends. Throws if that takes more than `limitMs`. */
  async run<T>(work: Promise<T>, limitMs = 3 * 3_600_000): Promise<T> {
    let ended = false;
    const end = () => {
      ended = true;
    };
    work.then(end, end);
    await this.#play(this.elapsedMs + limitMs, () => ended);
    // With no timer left, what remains is real work, such as closing a store.
    if (!ended && this.#nextTimer()) throw new Error(`Still not done after ${limitMs} ms of virtual time`);
    return work;
  }

  async #play(untilMs: number, ended: () => boolean): Promise<void> {
    for (let atOnce = 0; ; ) {
      await (this.#turns++ % timersPerRealTurn === 0 ? realTurn() : microtasksDone());
      while (this.#work.length > 0) await Promise.all(this.#work.splice(0)).then(microtasksDone);
      if (ended()) return;
      const timer = this.#nextTimer();
      if (!timer || timer.atMs > untilMs) return;
      this.#timers.pop();
      atOnce = timer.atMs > this.elapsedMs ? 0 : atOnce + 1;
      if (atOnce > maxTimersAtOnce) throw new Error(`Timers spin at ${this.elapsedMs} ms without letting time pass`);
      this.elapsedMs = timer.atMs;
      timer.callback?.();
    }
  }

  /** The earliest timer that has not been cancelled. */
  #nextTimer(): Timer | undefined {
    while (this.#timers.length > 0 && !this.#timers.peek()?.callback) this.#timers.pop();
    return this.#timers.peek();
  }
}

/** The world's time as one process sees it. Its wall clock may be wrong, and its timers wait while it is frozen. */
export class ProcessClock implements Clock {
  /** How far its wall clock is ahead of the true time. */
  skewMs = 0;
  /** The timers that have come due while it was frozen. Absent while it runs. */
  #overdue: (() => void)[] | undefined;
  readonly #world: Clock;

  constructor(world: Clock) {
    this.#world = world;
  }

  get frozen(): boolean {
    return this.#overdue !== undefined;
  }

  now(): number {
    return this.#world.now() + this.skewMs;
  }

  monotonic(): number {
    return this.#world.monotonic();
  }

  after(delayMs: number, callback: () => void): () => void {
    let cancelled = false;
    const ring = () => {
      if (this.#overdue) this.#overdue.push(ring);
      else if (!cancelled) callback();
    };
    const cancel = this.#world.after(delayMs, ring);
    return () => {
      cancelled = true;
      cancel();
    };
  }

  freeze(): void {
    this.#overdue ??= [];
  }

  wake(): void {
    for (const ring of this.#overdue ?? []) this.#world.after(0, ring);
    this.#overdue = undefined;
  }
}
