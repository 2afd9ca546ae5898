import { PushpaceError } from '../contract/errors.js';

/** A bounded set of things that are each taken once, or else expire. */
export class Expiring<Value> {
  readonly #entries = new Map<string, { value: Value; timer: NodeJS.Timeout }>();
  readonly #what: string;
  readonly #max: number;
  readonly #keptMs: number;
  readonly #onExpiry: (key: string, value: Value) => void;

  constructor(what: string, max: number, keptMs: number, onExpiry: (key: string, value: Value) => void = () => {}) {
    this.#what = what;
    this.#max = max;
    this.#keptMs = keptMs;
    this.#onExpiry = onExpiry;
  }

  checkRoom(): void {
    if (this.#entries.size >= this.#max)
      throw new PushpaceError('backlog-full', `${this.#max} ${this.#what} are waiting already. Try again later`);
  }

  /** When there is no room, the oldest expires early. To refuse the newest in its place, call `checkRoom` first. */
  put(key: string, value: Value): void {
    const [oldest] = this.#entries.keys();
    if (oldest !== undefined && this.#entries.size >= this.#max) this.#expire(oldest);
    this.#entries.set(key, { value, timer: setTimeout(() => this.#expire(key), this.#keptMs).unref() });
  }

  take(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    clearTimeout(entry?.timer);
    this.#entries.delete(key);
    return entry?.value;
  }

  takeAll(): [string, Value][] {
    const all = [...this.#entries].map(([key, { value }]): [string, Value] => [key, value]);
    for (const [key] of all) this.take(key);
    return all;
  }

  #expire(key: string): void {
    const value = this.take(key);
    if (value !== undefined) this.#onExpiry(key, value);
  }
}
