import type { FoundMessage } from '../../../contract/lookup.js';

/** `sentAt` is rounded down to the second, and must not put a message before its own start. */
const timeOf = ({ sentAt, createdAt }: FoundMessage) =>
  Math.max(Date.parse(sentAt ?? '') || 0, Date.parse(createdAt ?? '') || 0);

/** The newest of the messages that a lookup has found so far. */
export class Timeline {
  #kept: { message: FoundMessage; atMs: number }[] = [];
  #more = false;
  readonly #sinceMs: number;
  readonly #limit: number;

  constructor(sinceMs: number, limit: number) {
    this.#sinceMs = sinceMs;
    this.#limit = limit;
  }

  /** The newest first. */
  get messages(): FoundMessage[] {
    return this.#kept.map(({ message }) => message);
  }

  /** Some did not fit. */
  get more(): boolean {
    return this.#more;
  }

  /** False when no settled message from this time or before could be shown. */
  hasRoomFor(timeMs: number): boolean {
    return timeMs >= this.#sinceMs && !this.isFullUpTo(timeMs);
  }

  /** Whether any further message from this time or before would be left out. */
  isFullUpTo(timeMs: number): boolean {
    return this.#more && timeMs <= (this.#kept.at(-1)?.atMs ?? 0);
  }

  /**
   * Returns the messages that it now has. One with no `sentAt` may have ended at any time up to `latestMs`, as one that
   * waited and was then skipped.
   */
  add(found: readonly FoundMessage[], latestMs: number): Set<FoundMessage> {
    const isRecent = ({ outcome, sentAt }: FoundMessage) =>
      outcome === 'pending' || (sentAt === null ? latestMs : Date.parse(sentAt) + 999) >= this.#sinceMs;
    const all = [...this.#kept, ...found.filter(isRecent).map((message) => ({ message, atMs: timeOf(message) }))];
    all.sort((a, b) => b.atMs - a.atMs);
    this.#more ||= all.length > this.#limit;
    this.#kept = all.slice(0, this.#limit);
    return new Set(this.messages);
  }
}
