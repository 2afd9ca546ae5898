import { type PackedBlock, packBlock } from '../../../store/audiences/blocks.js';
import { copyRowDigests, type RowDigests, wordsPerRow } from '../../../store/people/row-digests.js';
import { blockSize, type Row } from '../../../store/rows/row.js';
import { zoneField } from '../columns.js';

/** A block of wide rows ends early, so that claiming one stays cheap. */
const maxBlockChars = 1_000_000;
/** With hundreds of zones, the fullest blocks are packed early, before all add up to more than either of these. */
const maxWaitingRows = 50_000;
const maxWaitingChars = 16_000_000;
/** A saved audience's rows keep all their values, and each that waits costs several kilobytes of heap. */
const maxWaitingSavedRows = 8000;
/** More than there are zones in use. Further spellings share their blocks. */
const maxZoneGroups = 500;
/** Blocks leave the reader soon, since those that outlive a collection of its young heap cost several times as much. */
const blocksPerWrite = 50;
const charsPerWrite = 300_000;

/** The size of a row beyond its target. A message that the row before has too is written once. */
function extraChars(row: Row, previous: Row | undefined): number {
  let chars = (row.id?.length ?? 0) + (row.userId?.length ?? 0);
  if (row.message !== undefined && row.message !== previous?.message) chars += row.message.length;
  for (const name in row.fields) {
    const value = row.fields[name];
    chars += name.length + (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).length;
  }
  return chars;
}

interface OpenBlock {
  cohort: number;
  rows: Row[];
  digests: RowDigests;
  chars: number;
}

/** Gathers rows into blocks, with one open block for each cohort. What it holds is bounded in rows and in characters. */
export class BlockBuilder {
  readonly #open = new Map<number | string, OpenBlock>();
  readonly #waiting = { rows: 0, chars: 0 };
  #packed = { blocks: [] as PackedBlock[], chars: 0 };
  readonly #isSaved: boolean;

  /** A saved audience's rows are grouped by zone too, so that a campaign by local time can send from its blocks. */
  constructor({ isSaved }: { isSaved: boolean }) {
    this.#isSaved = isSaved;
  }

  /** `slot` is the row's place in `digests`. */
  add(cohort: number, row: Row, digests: RowDigests, slot: number): void {
    const block = this.#blockFor(cohort, row);
    const chars = extraChars(row, block.rows[block.rows.length - 1]);
    copyRowDigests(digests, slot, block.digests, block.rows.length);
    block.rows.push(row);
    block.chars += chars;
    this.#waiting.rows++;
    this.#waiting.chars += chars;
    if (block.rows.length === blockSize || block.chars >= maxBlockChars) this.#close(block);
    else if (this.#waiting.rows > (this.#isSaved ? maxWaitingSavedRows : maxWaitingRows))
      this.#closeLargest(({ rows }) => rows.length);
    else if (this.#waiting.chars > maxWaitingChars) this.#closeLargest(({ chars }) => chars);
  }

  addPacked(block: PackedBlock): void {
    const { payload, targets = '', columns = [] } = block;
    this.#packed.blocks.push(block);
    this.#packed.chars += columns.reduce((sum, column) => sum + column.payload.length, payload.length + targets.length);
  }

  closeAll(): void {
    for (const block of this.#open.values()) if (block.rows.length > 0) this.#close(block);
  }

  /** Whether enough is packed to hand over. */
  get hasEnough(): boolean {
    return this.#packed.blocks.length >= blocksPerWrite || this.#packed.chars >= charsPerWrite;
  }

  takePacked(): PackedBlock[] {
    const { blocks } = this.#packed;
    this.#packed = { blocks: [], chars: 0 };
    return blocks;
  }

  #blockFor(cohort: number, row: Row): OpenBlock {
    const zone = this.#isSaved && cohort >= 0 ? row.fields?.[zoneField] : undefined;
    const byZone = zone === undefined ? cohort : `${cohort} ${zone}`;
    const key = this.#open.size < maxZoneGroups || this.#open.has(byZone) ? byZone : cohort;
    let block = this.#open.get(key);
    if (!block) {
      block = { cohort, rows: [], digests: new Int32Array(blockSize * wordsPerRow), chars: 0 };
      this.#open.set(key, block);
    }
    return block;
  }

  #closeLargest(sizeOf: (block: OpenBlock) => number): void {
    this.#close([...this.#open.values()].reduce((largest, next) => (sizeOf(next) > sizeOf(largest) ? next : largest)));
  }

  #close(block: OpenBlock): void {
    const { cohort, rows, chars } = block;
    const digests = block.digests.slice(0, rows.length * wordsPerRow);
    this.addPacked(packBlock({ cohort, rows, digests }));
    this.#waiting.rows -= rows.length;
    this.#waiting.chars -= chars;
    block.rows = [];
    block.chars = 0;
  }
}
