import { setImmediate } from 'node:timers/promises';
import type { EngineClock } from '../engine/options.js';

interface Timer {
  atMs: number;
  order: number;
  callback: (() => void) | undefined;
}

/** A process has been up for a while before it sends, and code may rely on that. */
const firstMonotonicMs = 1_000_000;
const timersPerBreath = 2000;
const maxTimersAtOnce = 200_000;

const before = (a: Timer, b: Timer) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);
/** A tick that is asked for from a microtask runs only when no microtask is left. */
const microtasksDone = () => new Promise<void>((resolve) => process.nextTick(resolve));

/** Time that passes only inside `advance` and `run`, from one timer straight to the next. Work takes none. */
export class VirtualClock implements EngineClock {
  elapsedMs = 0;
  readonly #heap: Timer[] = [];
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
    const heap = this.#heap;
    let at = heap.length;
    for (let parent = heap[(at - 1) >> 1]; parent && before(timer, parent); parent = heap[(at - 1) >> 1]) {
      heap[at] = parent;
      at = (at - 1) >> 1;
    }
    heap[at] = timer;
    return () => {
      timer.callback = undefined;
    };
  }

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
    if (!ended && this.#heap.some(({ callback }) => callback))
      throw new Error(`Still not done after ${limitMs} ms of virtual time`);
    return work;
  }

  async #play(untilMs: number, ended: () => boolean): Promise<void> {
    for (let atOnce = 0; ; ) {
      await (this.#turns++ % timersPerBreath === 0 ? setImmediate() : microtasksDone());
      while (this.#work.length > 0) await Promise.all(this.#work.splice(0)).then(microtasksDone);
      if (ended()) return;
      const timer = this.#takeDue(untilMs);
      if (!timer) return;
      atOnce = timer.atMs > this.elapsedMs ? 0 : atOnce + 1;
      if (atOnce > maxTimersAtOnce) throw new Error(`Timers spin at ${this.elapsedMs} ms without letting time pass`);
      this.elapsedMs = timer.atMs;
      timer.callback?.();
    }
  }

  #takeDue(untilMs: number): Timer | undefined {
    const heap = this.#heap;
    for (let first = heap[0]; first && first.atMs <= untilMs; first = heap[0]) {
      const last = heap.pop() as Timer;
      let at = 0;
      for (let child = 1; child < heap.length; child = 2 * at + 1) {
        if (child + 1 < heap.length && before(heap[child + 1] as Timer, heap[child] as Timer)) child++;
        if (!before(heap[child] as Timer, last)) break;
        heap[at] = heap[child] as Timer;
        at = child;
      }
      if (heap.length > 0) heap[at] = last;
      if (first.callback) return first;
    }
    return undefined;
  }
}
