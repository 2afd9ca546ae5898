import { type PackedBlock, packBlock } from '../../store/audiences/blocks.js';
import { blockSize, type Row } from '../../store/audiences/rows.js';

/** A block of wide rows ends early, so that claiming one stays cheap. */
const maxBlockChars = 1_000_000;
/** With hundreds of zones, part-filled blocks are packed before they add up to more than either of these. */
const maxWaitingRows = 50_000;
const maxWaitingChars = 16_000_000;
/** One transaction writes about this much, which other writers wait for. */
const rowsPerWrite = 16 * blockSize;
const charsPerWrite = 2_000_000;

/** The size of a row beyond its target. A message that the row before has too is written once. */
function extraChars(row: Row, previous: Row | undefined): number {
  let chars = row.message === undefined || row.message === previous?.message ? 0 : row.message.length;
  for (const name in row.fields) {
    const value = row.fields[name];
    chars += name.length + (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).length;
  }
  return chars;
}

/** Gathers rows into blocks, with one open block for each cohort. What it holds is bounded in rows and in characters. */
export class BlockBuilder {
  readonly #open = new Map<number, { rows: Row[]; chars: number }>();
  readonly #waiting = { rows: 0, chars: 0 };
  #packed = { blocks: [] as PackedBlock[], rows: 0, chars: 0 };

  add(cohort: number, row: Row): void {
    let block = this.#open.get(cohort);
    if (!block) {
      block = { rows: [], chars: 0 };
      this.#open.set(cohort, block);
    }
    const chars = extraChars(row, block.rows.at(-1));
    block.rows.push(row);
    block.chars += chars;
    this.#waiting.rows++;
    this.#waiting.chars += chars;
    if (block.rows.length === blockSize || block.chars >= maxBlockChars) this.#close(cohort, block);
    else if (this.#waiting.rows > maxWaitingRows || this.#waiting.chars > maxWaitingChars) this.closeAll();
  }

  closeAll(): void {
    for (const [cohort, block] of this.#open) this.#close(cohort, block);
  }

  /** Whether enough is packed for one transaction. */
  get hasEnough(): boolean {
    return this.#packed.rows >= rowsPerWrite || this.#packed.chars >= charsPerWrite;
  }

  takePacked(): PackedBlock[] {
    const { blocks } = this.#packed;
    this.#packed = { blocks: [], rows: 0, chars: 0 };
    return blocks;
  }

  #close(cohort: number, { rows, chars }: { rows: Row[]; chars: number }): void {
    const block = packBlock({ cohort, rows });
    this.#packed.blocks.push(block);
    this.#packed.rows += block.size;
    this.#packed.chars += block.payload.length;
    this.#waiting.rows -= rows.length;
    this.#waiting.chars -= chars;
    this.#open.delete(cohort);
  }
}
