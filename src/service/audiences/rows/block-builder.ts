import type { Batch } from '../../../message/batch.js';
import { BlockPacker } from '../../../store/audiences/block-packer.js';
import type { PackedBlock } from '../../../store/audiences/blocks.js';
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

/** The size of each row beyond its target and its message. */
function extraChars({ size, columns: { id = [], userId = [] }, values }: Batch): Float64Array {
  const chars = new Float64Array(size);
  for (const [name, cells] of [['', id], ['', userId], ...values] as const) {
    for (let slot = 0; slot < cells.length; slot++) {
      const value = cells[slot];
      if (value === undefined) continue;
      (chars[slot] as number) +=
        name.length + (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).length;
    }
  }
  return chars;
}

interface OpenBlock {
  cohort: number;
  packer: BlockPacker;
  size: number;
  /** Its rows in the batch that is being added, which the packer does not have yet. */
  slots: number[];
  digests: RowDigests;
  chars: number;
  lastMessage?: string;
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

  /** Adds the batch's rows at these slots, each to its cohort. */
  add(batch: Batch<Row>, slots: readonly number[], cohorts: readonly number[], digests: RowDigests): void {
    const extra = extraChars(batch);
    const zones = this.#isSaved ? batch.values.get(zoneField) : undefined;
    const messages = batch.columns.message;
    const maxRows = this.#isSaved ? maxWaitingSavedRows : maxWaitingRows;
    const touched: OpenBlock[] = [];
    for (const slot of slots) {
      const block = this.#blockFor(cohorts[slot] as number, zones?.[slot]);
      const message = messages?.[slot];
      // A message that the row before has too is written once.
      const chars = (extra[slot] as number) + (message === block.lastMessage ? 0 : (message?.length ?? 0));
      copyRowDigests(digests, slot, block.digests, block.size++);
      if (block.slots.push(slot) === 1) touched.push(block);
      block.lastMessage = message;
      block.chars += chars;
      this.#waiting.rows++;
      this.#waiting.chars += chars;
      if (block.size === blockSize || block.chars >= maxBlockChars) this.#close(block, batch);
      else if (this.#waiting.rows > maxRows) this.#close(this.#largest('size'), batch);
      else if (this.#waiting.chars > maxWaitingChars) this.#close(this.#largest('chars'), batch);
    }
    for (const block of touched) block.packer.add(batch, block.slots.splice(0));
  }

  addPacked(block: PackedBlock): void {
    const { payload, targets = '', columns = [] } = block;
    this.#packed.blocks.push(block);
    this.#packed.chars += columns.reduce((sum, column) => sum + column.payload.length, payload.length + targets.length);
  }

  closeAll(): void {
    for (const block of this.#open.values()) if (block.size > 0) this.#close(block);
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

  #blockFor(cohort: number, zone: unknown): OpenBlock {
    const byZone = zone === undefined || cohort < 0 ? cohort : `${cohort} ${zone}`;
    const key = this.#open.size < maxZoneGroups || this.#open.has(byZone) ? byZone : cohort;
    let block = this.#open.get(key);
    if (!block) {
      const digests = new Int32Array(blockSize * wordsPerRow);
      block = { cohort, packer: new BlockPacker(), size: 0, slots: [], digests, chars: 0, lastMessage: undefined };
      this.#open.set(key, block);
    }
    return block;
  }

  #largest(by: 'size' | 'chars'): OpenBlock {
    return [...this.#open.values()].reduce((largest, next) => (next[by] > largest[by] ? next : largest));
  }

  #close(block: OpenBlock, beingAdded?: Batch<Row>): void {
    const { cohort, packer, size, chars } = block;
    if (beingAdded) packer.add(beingAdded, block.slots.splice(0));
    this.addPacked(packer.pack(cohort, block.digests.slice(0, size * wordsPerRow)));
    this.#waiting.rows -= size;
    this.#waiting.chars -= chars;
    Object.assign(block, { packer: new BlockPacker(), size: 0, chars: 0, lastMessage: undefined });
  }
}
