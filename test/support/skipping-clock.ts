import { setImmediate } from 'node:timers/promises';
import { type Clock, systemClock } from '../../src/runtime/clock.js';

/** Real time, which a test can also move forward. Sockets stay real. */
export class SkippingClock implements Clock {
  private skippedMs = 0;
  private wallStepMs = 0;
  private readonly timers = new Set<{ atMs: number; fire(): void }>();

  now = () => Date.now() + this.skippedMs + this.wallStepMs;
  monotonic = () => systemClock.monotonic() + this.skippedMs;

  after(delayMs: number, callback: () => void): () => void {
    const fire = () => {
      cancel();
      callback();
    };
    const timer = { atMs: this.monotonic() + delayMs, fire };
    const cancelReal = systemClock.after(delayMs, fire);
    const cancel = () => {
      cancelReal();
      this.timers.delete(timer);
    };
    this.timers.add(timer);
    return cancel;
  }

  /** Time passes while the process runs. */
  async skip(ms: number): Promise<void> {
    for (let leftMs = ms; leftMs > 0; leftMs -= 250) {
      this.jump(Math.min(250, leftMs));
      await setImmediate();
    }
  }

  /** Time passes while the process is stopped, and its timers fire as it wakes. */
  jump(ms: number): void {
    this.skippedMs += ms;
    for (const timer of [...this.timers]) if (this.timers.has(timer) && timer.atMs <= this.monotonic()) timer.fire();
  }

  /** Time passes while the whole machine is suspended, which only the wall clock shows. */
  stepWall(ms: number): void {
    this.wallStepMs += ms;
  }
}
