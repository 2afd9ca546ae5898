/** Time, passed in so that the simulator can run the real engine. */
export interface Clock {
  /** Wall time, in Unix milliseconds. */
  now(): number;
  /** Milliseconds that never step, and that every thread of a process reads alike. */
  monotonic(): number;
  /** Calls back once. Returns a function that cancels. The timer does not keep the process alive. */
  after(delayMs: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic() {
    const [seconds, nanoseconds] = process.hrtime();
    return seconds * 1000 + nanoseconds / 1e6;
  },
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs).unref();
    return () => clearTimeout(timer);
  },
};
