import { crc32 } from 'node:zlib';

const perMinute = 240;
const deviceSliceMs = 10_000;
/** One more than a minute holds, so that any 60 s span is covered whole. */
const slices = 7;
const cells = 2 ** 19;
const maxLines = 10_000;

/**
 * FCM's limit of 240 messages a minute to one device, in a fixed 3.5 MB. Devices that share a cell share its count,
 * which can only make one wait early: at 10,000 messages a second a cell holds one or two.
 */
export class DeviceLimit {
  readonly #counts = new Uint8Array(cells * slices);
  #slice = 0;
  /** When the last message that was turned away from each line will have its turn. */
  readonly #turns = new Map<string, number>();

  /**
   * When to try a message that was turned away. Those in one line, which is one lane's for one device, are spaced at the
   * limit, so that a long one is not tried over and over.
   */
  nextTurnMs(line: string, nowMs: number): number {
    const turnMs = Math.max(nowMs, this.#turns.get(line) ?? 0) + (slices * deviceSliceMs) / perMinute;
    if (this.#turns.size >= maxLines) this.#turns.clear();
    this.#turns.set(line, turnMs);
    return (Math.floor(turnMs / deviceSliceMs) + 1) * deviceSliceMs;
  }

  /** Counts one message, unless the device has had its fill. */
  take(target: string, nowMs: number): boolean {
    const counts = this.#counts;
    const slice = Math.floor(nowMs / deviceSliceMs);
    for (let stale = Math.max(this.#slice, slice - slices) + 1; stale <= slice; stale++) {
      counts.fill(0, (stale % slices) * cells, ((stale % slices) + 1) * cells);
    }
    this.#slice = slice;

    const cell = crc32(target) % cells;
    let sent = 0;
    for (let at = cell; at < counts.length; at += cells) sent += counts[at] ?? 0;
    if (sent >= perMinute) return false;
    const at = (slice % slices) * cells + cell;
    counts[at] = (counts[at] ?? 0) + 1;
    return true;
  }
}
