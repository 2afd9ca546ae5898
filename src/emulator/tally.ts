import type { Digest } from './chance.js';

const SLOT_WIDTH = 3;

/** A positive whole number per target, at 12 bytes a slot and outside the JavaScript heap. 0 means absent. */
export class Tally {
  size = 0;
  private slots = new Int32Array(256 * SLOT_WIDTH);

  get({ high, low }: Digest): number {
    return this.slots[this.find(high, low) + 2] ?? 0;
  }

  set({ high, low }: Digest, value: number): void {
    const at = this.find(high, low);
    if (this.slots[at + 2] === 0) this.size++;
    this.write(at, high, low, value);
    if (this.size * SLOT_WIDTH > this.slots.length * 0.7) this.grow();
  }

  increment(digest: Digest): number {
    const value = this.get(digest) + 1;
    this.set(digest, value);
    return value;
  }

  private find(high: number, low: number): number {
    const { slots } = this;
    const mask = slots.length / SLOT_WIDTH - 1;
    for (let slot = low & mask; ; slot = (slot + 1) & mask) {
      const at = slot * SLOT_WIDTH;
      if (slots[at + 2] === 0 || (slots[at] === high && slots[at + 1] === low)) return at;
    }
  }

  private write(at: number, high: number, low: number, value: number): void {
    this.slots[at] = high;
    this.slots[at + 1] = low;
    this.slots[at + 2] = value;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(old.length * 2);
    for (let at = 0; at < old.length; at += SLOT_WIDTH) {
      const value = old[at + 2];
      if (!value) continue;
      const high = old[at] ?? 0;
      const low = old[at + 1] ?? 0;
      this.write(this.find(high, low), high, low, value);
    }
  }
}
