/** Runs callbacks later, with one timer for all that fall due in the same millisecond. */
export class Scheduler {
  readonly #due = new Map<number, { timer: NodeJS.Timeout; callbacks: (() => void)[] }>();

  after(delayMs: number, callback: () => void): void {
    const dueMs = Math.ceil(performance.now() + delayMs);
    const bucket = this.#due.get(dueMs);
    if (bucket) {
      bucket.callbacks.push(callback);
      return;
    }
    const callbacks = [callback];
    const fire = () => {
      this.#due.delete(dueMs);
      for (const each of callbacks) each();
    };
    this.#due.set(dueMs, { timer: setTimeout(fire, Math.ceil(delayMs) + 1), callbacks });
  }

  clear(): void {
    for (const { timer } of this.#due.values()) clearTimeout(timer);
    this.#due.clear();
  }
}
