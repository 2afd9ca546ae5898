import { closedError } from '../../../contract/errors.js';
import type { PackedBlock } from '../../../store/audiences/blocks.js';
import { addBlocks } from '../../../store/audiences/write-blocks.js';
import { breathe } from '../../../store/database.js';
import type { IndexWriter } from '../../../store/people/index-writer.js';
import type { Context } from '../../context.js';
import { checkRoomForAudience } from '../../upkeep/store-room.js';

/** Fewer would spend most of the time waiting for commits. */
const minWritesPerCommit = 5;
const commitsPerSizeCheck = 50;

/** Stores the blocks that a reader hands over, several handovers to a transaction, and one transaction at a time. */
export class BlockWriter {
  #waiting: PackedBlock[][] = [];
  #commits = 0;
  #last = Promise.resolve();
  readonly #context: Context;
  readonly #index: IndexWriter | undefined;
  readonly #reading: string | undefined;

  /** With no `index`, the rows are only counted. `reading` is the name by which its caller may abandon it. */
  constructor(context: Context, index: IndexWriter | undefined, reading: string | undefined) {
    this.#context = context;
    this.#index = index;
    this.#reading = reading;
  }

  /** Once one has failed, all that follow do. */
  write(blocks: PackedBlock[]): Promise<void> {
    if (blocks.length > 0) this.#waiting.push(blocks);
    this.#last = this.#last.then(() => this.#commit(minWritesPerCommit));
    return this.#last;
  }

  finish(): Promise<void> {
    this.#last = this.#last.then(() => this.#commit(1));
    return this.#last;
  }

  async settled(): Promise<void> {
    await Promise.allSettled([this.#last]);
  }

  async #commit(minWrites: number): Promise<void> {
    const context = this.#context;
    await breathe();
    if (context.closed || (this.#reading !== undefined && context.abandoned.delete(this.#reading))) throw closedError();
    if (!this.#index || this.#waiting.length < minWrites) return;
    const blocks = this.#waiting.flat();
    this.#waiting = [];
    if (this.#commits++ % commitsPerSizeCheck === 0) await checkRoomForAudience(context);
    await addBlocks(context.scope, this.#index, blocks);
  }
}
