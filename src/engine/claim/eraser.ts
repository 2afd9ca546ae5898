import { readPeople } from '../../store/erasure/erasures.js';
import type { People } from '../../store/erasure/people.js';
import type { Chunk } from '../../store/queue/chunks.js';
import type { EngineOptions } from '../options.js';
import type { CommitBuffer } from '../sync/commit-buffer.js';
import type { ActiveCampaign } from './active-campaign.js';
import { isOut } from './queued-row.js';

/**
 * This worker's part in erasures. It cancels the rows that it holds for those people, and any that it claims while the
 * erasure lasts. Once their requests in flight have been answered and all of that is in the store, it reports the
 * erasure, which only then goes through the store: nothing that names them can be written behind it.
 */
export class Eraser {
  #underWay: string[] = [];
  #people: People | undefined;
  /** The monotonic time since which it has held no unsettled row of theirs. */
  #clearSinceMs: number | undefined;
  #reported: string[] = [];
  readonly #options: EngineOptions;
  readonly #commitBuffer: CommitBuffer;

  constructor(options: EngineOptions, commitBuffer: CommitBuffer) {
    this.#options = options;
    this.#commitBuffer = commitBuffer;
  }

  get isAtWork(): boolean {
    return this.#people !== undefined;
  }

  /** Follows each renewal. */
  async update(underWay: string[], campaigns: readonly ActiveCampaign[]): Promise<void> {
    if (underWay.join() !== this.#underWay.join()) {
      this.#people = underWay.length > 0 ? await readPeople(this.#options.scope, underWay) : undefined;
      this.#underWay = underWay;
      this.#clearSinceMs = undefined;
      if (!this.#people) this.#reported = [];
    }
    if (!this.#people || this.#clearSinceMs !== undefined) return;
    const unsettled = campaigns.flatMap((campaign) => [...campaign.heldRows()]).filter(({ state }) => state !== 'done');
    const theirs = this.#people.among(unsettled, ({ row }) => row);
    const anyOut = theirs.some(({ state }) => isOut(state));
    for (const queued of theirs) {
      if (isOut(queued.state)) queued.withdraw('erased');
      else this.#commitBuffer.settle(queued, { outcome: 'cancelled', reason: 'erased' });
    }
    if (!anyOut) this.#clearSinceMs = this.#options.clock.monotonic();
  }

  /** The erasures for which it has done its part. `unrecordedSinceMs` is the time of its oldest change not yet stored. */
  report(unrecordedSinceMs = Number.POSITIVE_INFINITY): string[] | undefined {
    const isDone = this.#clearSinceMs !== undefined && unrecordedSinceMs > this.#clearSinceMs;
    if (this.#people && isDone && this.#reported !== this.#underWay) {
      this.#options.listener.erased(this.#people);
      this.#reported = this.#underWay;
    }
    return this.#people && this.#reported;
  }

  /** Erases their rows in chunks that have just been claimed. */
  screen(chunks: readonly Chunk[]): void {
    if (this.#people) for (const chunk of chunks) chunk.rows = this.#people.erasedFrom(chunk.rows);
  }
}
