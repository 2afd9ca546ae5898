/** First in, first out. `Array.prototype.shift` copies a long array. */
export class Queue<T> {
  #items: (T | undefined)[] = [];
  #head = 0;

  get length(): number {
    return this.#items.length - this.#head;
  }

  push(item: T): void {
    this.#items.push(item);
  }

  pushFront(item: T): void {
    if (this.#head > 0) this.#items[--this.#head] = item;
    else this.#items.unshift(item);
  }

  shift(): T | undefined {
    const item = this.#items[this.#head];
    if (item === undefined) return undefined;
    this.#items[this.#head++] = undefined;
    if (this.#head >= 4096 && this.#head >= this.length) [this.#items, this.#head] = [this.#items.slice(this.#head), 0];
    return item;
  }

  keep(test: (item: T) => boolean): void {
    [this.#items, this.#head] = [this.#items.filter((item) => item !== undefined && test(item)), 0];
  }
}
