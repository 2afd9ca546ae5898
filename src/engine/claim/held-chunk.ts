import { invariant } from '../../runtime/invariant.js';
import type { Chunk } from '../../store/queue/chunks.js';
import type { Checkpoint } from '../../store/queue/commit.js';
import { mark, wasIntended } from '../../store/queue/marks.js';
import type { LocalQueue } from './local-queue.js';
import { isOut, QueuedRow, type RowState } from './queued-row.js';

/** A chunk that this process has claimed. Its marks follow its rows' states, and are what the store keeps of them. */
export class HeldChunk {
  readonly id: number;
  readonly block: number;
  readonly ownsBlock: boolean;
  readonly deadlineMs: number;
  /** The rows that were not done when it was claimed. */
  readonly rows: readonly QueuedRow[];
  readonly #marks: Buffer;
  #remaining: number;
  #out = 0;
  #releasing = false;

  constructor(
    chunk: Chunk,
    readonly queue: LocalQueue,
  ) {
    this.id = chunk.id;
    this.block = chunk.block;
    this.ownsBlock = chunk.ownsBlock;
    this.deadlineMs = chunk.deadline;
    this.#marks = chunk.marks ? Buffer.from(chunk.marks, 'latin1') : Buffer.alloc(chunk.rows.length, mark.waiting);
    invariant(this.#marks.length === chunk.rows.length, 'a chunk has one mark for each row');
    const rows: QueuedRow[] = [];
    chunk.rows.forEach((row, index) => {
      if (this.#marks[index] !== mark.done) rows.push(new QueuedRow(row, this, index));
    });
    this.rows = rows;
    this.#remaining = rows.length;
  }

  /** Every row is done, so the chunk can be deleted. */
  get finished(): boolean {
    return this.#remaining === 0;
  }

  /** It goes back to the store as soon as none of its rows is out. */
  get releasing(): boolean {
    return this.#releasing;
  }

  /** It is being released and none of its rows is out, so the next commit gives it back. */
  get released(): boolean {
    return this.#releasing && this.#out === 0;
  }

  /** The route that the row's mark shows an intent for, if it shows one. */
  intendedRoute({ index }: QueuedRow): number | undefined {
    const code = this.#marks.readUInt8(index);
    return wasIntended(code) ? code - mark.intended : undefined;
  }

  release(): void {
    this.#releasing = true;
    for (const queued of this.rows) if (queued.state !== 'done' && !isOut(queued.state)) queued.moveTo('released');
  }

  /** Only `QueuedRow.moveTo` calls this. */
  rowMoved(queued: QueuedRow, previous: RowState): void {
    const { state, index } = queued;
    if (isOut(previous)) this.#out--;
    if (isOut(state)) this.#out++;
    if (state === 'intending') this.#marks[index] = mark.intended + queued.route;
    // An intent that was never acted on is taken back, or the next holder would think that the row may have gone out.
    else if (state === 'released' && !queued.row.maybeSent) this.#marks[index] = mark.waiting;
    else if (state === 'done') {
      this.#marks[index] = mark.done;
      this.#remaining--;
    }
  }

  /** What the store should now hold for a chunk that is not finished. */
  checkpoint(): Checkpoint {
    const checkpoint = { id: this.id, remaining: this.#remaining, marks: this.#marks.toString('latin1') };
    if (!this.released) return checkpoint;
    const left = this.rows.filter(({ state }) => state === 'released');
    invariant(left.length === this.#remaining, 'every row of a released chunk is done or released');
    return { ...checkpoint, release: { deadline: Math.min(...left.map(({ endMs }) => endMs)) } };
  }
}
