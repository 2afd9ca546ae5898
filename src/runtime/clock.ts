/** Time, passed in so that the simulator can run the real engine. */
export interface Clock {
  /** Wall time, in Unix milliseconds. */
  now(): number;
  /** Milliseconds that never step, and that every thread of a process reads alike. */
  monotonic(): number;
  /** Calls back once. Returns a function that cancels. The timer does not keep the process alive. */
  after(delayMs: number, callback: () => void): () => void;
  /** Given each piece of work that may take real time, during which a virtual clock must not move. */
  standStill?(work: Promise<unknown>): void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic() {
    const [seconds, nanoseconds] = process.hrtime();
    return seconds * 1000 + nanoseconds / 1e6;
  },
  after(delayMs, callback) {
    if (delayMs <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(callback, Math.ceil(delayMs)).unref();
    return () => clearTimeout(timer);
  },
};

/** One timer that can only be brought forward. */
export class Alarm {
  #atMs = Number.POSITIVE_INFINITY;
  #cancel: (() => void) | undefined;
  readonly #clock: Clock;
  readonly #ring: () => void;

  constructor(clock: Clock, ring: () => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  /** Rings at this monotonic time, unless it is already set to ring sooner. */
  by(atMs: number): void {
    if (atMs >= this.#atMs) return;
    this.clear();
    this.#atMs = atMs;
    this.#cancel = this.#clock.after(atMs - this.#clock.monotonic(), () => {
      this.#atMs = Number.POSITIVE_INFINITY;
      this.#ring();
    });
  }

  clear(): void {
    this.#cancel?.();
    this.#atMs = Number.POSITIVE_INFINITY;
  }
}

/** Keeps the process alive until the work ends, which the clock's timers and the pool's sockets never do. */
export async function holdingProcess<T>(work: Promise<T>): Promise<T> {
  const hold = setInterval(() => {}, 2 ** 30);
  try {
    return await work;
  } finally {
    clearInterval(hold);
  }
}
