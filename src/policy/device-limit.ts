import { crc32 } from 'node:zlib';

/** A limit's period is counted in this many slices. One more is kept, so that any span of that length is covered whole. */
const slicesPerPeriod = 6;
const slicesKept = slicesPerPeriod + 1;
const maxLines = 10_000;

/** One limit on every device, counted in a fixed table. Devices that share a cell share its count. */
class SlidingLimit {
  readonly sliceMs: number;
  /** The spacing at which a device that is at the limit can be sent to. */
  readonly gapMs: number;
  readonly #max: number;
  readonly #cells: number;
  /** A cell's slices lie side by side, so that reading them takes one trip to memory. */
  readonly #counts: Uint8Array | Uint16Array;
  #slice = 0;

  /** `cells` is a power of two. */
  constructor(max: number, periodMs: number, cells: number) {
    this.#max = max;
    this.#cells = cells;
    this.#counts = new (max < 256 ? Uint8Array : Uint16Array)(cells * slicesKept);
    this.sliceMs = periodMs / slicesPerPeriod;
    this.gapMs = (slicesKept * this.sliceMs) / max;
  }

  isReached(hash: number, nowMs: number): boolean {
    this.#moveTo(Math.floor(nowMs / this.sliceMs));
    const start = this.#startOf(hash);
    let sent = 0;
    for (let at = start; at < start + slicesKept; at++) sent += this.#counts[at] as number;
    return sent >= this.#max;
  }

  /** Counts one message, at the time last given to `isReached`. */
  count(hash: number): void {
    const at = this.#startOf(hash) + (this.#slice % slicesKept);
    this.#counts[at] = (this.#counts[at] as number) + 1;
  }

  #moveTo(slice: number): void {
    const counts = this.#counts;
    if (slice - this.#slice >= slicesKept) counts.fill(0);
    else
      for (let stale = this.#slice + 1; stale <= slice; stale++)
        for (let at = stale % slicesKept; at < counts.length; at += slicesKept) counts[at] = 0;
    this.#slice = slice;
  }

  #startOf(hash: number): number {
    return (hash & (this.#cells - 1)) * slicesKept;
  }
}

/**
 * FCM's limits on one device, of 240 messages a minute and 5,000 an hour, in a fixed 7 MB. Sharing a cell can only make
 * a device wait early. At 10,000 messages a second, other devices add one or two to a minute's count and 160 to an hour's.
 */
export class DeviceLimit {
  readonly #limits = [new SlidingLimit(5000, 3_600_000, 2 ** 18), new SlidingLimit(240, 60_000, 2 ** 19)];
  /** For each device and lane, when the last message that was turned away will have its turn. */
  readonly #lastTurnsMs = new Map<string, number>();

  /** Counts one message and returns 0, or else says how long to wait before trying it again. */
  take(target: string, lane: number, nowMs: number): number {
    const hash = crc32(target);
    for (const limit of this.#limits)
      if (limit.isReached(hash, nowMs)) return this.#nextTurnMs(`${lane} ${target}`, limit, nowMs) - nowMs;
    for (const limit of this.#limits) limit.count(hash);
    return 0;
  }

  /** Messages that wait for one device are spaced at its limit, so that a long line is not tried over and over. */
  #nextTurnMs(line: string, { gapMs, sliceMs }: SlidingLimit, nowMs: number): number {
    const turnMs = Math.max(nowMs, this.#lastTurnsMs.get(line) ?? nowMs) + gapMs;
    if (this.#lastTurnsMs.size >= maxLines) this.#lastTurnsMs.clear();
    this.#lastTurnsMs.set(line, turnMs);
    // Room is only made when a slice ends.
    return (Math.floor(turnMs / sliceMs) + 1) * sliceMs;
  }
}
