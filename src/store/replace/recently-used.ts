/** A map that forgets what has not been used between two calls of `age`. */
export class RecentlyUsed<Key, Value> {
  #recent = new Map<Key, Value>();
  #earlier = new Map<Key, Value>();

  get(key: Key): Value | undefined {
    const earlier = this.#earlier.get(key);
    if (earlier !== undefined && !this.#recent.has(key)) this.#recent.set(key, earlier);
    return this.#recent.get(key);
  }

  set(key: Key, value: Value): Value {
    this.#recent.set(key, value);
    return value;
  }

  delete(key: Key): void {
    this.#recent.delete(key);
    this.#earlier.delete(key);
  }

  age(): void {
    this.#earlier = this.#recent;
    this.#recent = new Map();
  }
}
