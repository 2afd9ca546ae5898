import type { Digest } from './chance.js';

/** A slot is a digest's two words and then its value. */
const slotWidth = 3;
const maxLoad = 0.7;

/** A positive whole number per target, at 12 bytes a slot and outside the JavaScript heap. 0 means absent. */
export class Tally {
  size = 0;
  #slots = new Int32Array(256 * slotWidth);

  get({ high, low }: Digest): number {
    return this.#slots[this.#find(high, low) + 2] ?? 0;
  }

  set({ high, low }: Digest, value: number): void {
    const at = this.#find(high, low);
    if (this.#slots[at + 2] === 0) this.size++;
    this.#write(at, high, low, value);
    if (this.size * slotWidth > this.#slots.length * maxLoad) this.#grow();
  }

  increment(digest: Digest): number {
    const value = this.get(digest) + 1;
    this.set(digest, value);
    return value;
  }

  #find(high: number, low: number): number {
    const slots = this.#slots;
    const mask = slots.length / slotWidth - 1;
    for (let slot = low & mask; ; slot = (slot + 1) & mask) {
      const at = slot * slotWidth;
      if (slots[at + 2] === 0 || (slots[at] === high && slots[at + 1] === low)) return at;
    }
  }

  #write(at: number, high: number, low: number, value: number): void {
    this.#slots[at] = high;
    this.#slots[at + 1] = low;
    this.#slots[at + 2] = value;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(old.length * 2);
    for (let at = 0; at < old.length; at += slotWidth) {
      const value = old[at + 2];
      if (!value) continue;
      const high = old[at] ?? 0;
      const low = old[at + 1] ?? 0;
      this.#write(this.#find(high, low), high, low, value);
    }
  }
}
