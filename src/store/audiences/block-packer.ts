// Makes the blocks that hold an audience's rows.
import { type Batch, batchesOf, blankCells, type Cells } from '../../message/batch.js';
import { hashRows, type RowDigests } from '../people/row-digests.js';
import { allSlots, packByColumn } from '../rows/pack.js';
import type { Row } from '../rows/row.js';
import type { PackedBlock } from './blocks.js';
import { ValuePacker } from './values.js';

/** Anything else, such as what a broken cell held, is kept as JSON, which can hold any text. */
const fitsOnLines = (targets: readonly string[], lines: string) =>
  Buffer.byteLength(lines) === lines.length && !lines.includes('\0') && !targets.some((one) => one.includes('\n'));

/** One block, which is filled from any number of batches and then packed. */
export class BlockPacker {
  #size = 0;
  readonly #columns: Record<string, Cells> = {};
  readonly #values = new ValuePacker();

  add(batch: Batch<Row>, slots: readonly number[]): void {
    const given: Record<string, Cells | undefined> = batch.columns;
    for (const name in given) {
      const cells = given[name];
      if (cells && !this.#columns[name] && slots.some((slot) => cells[slot] !== undefined))
        this.#columns[name] = blankCells(this.#size);
    }
    for (const name in this.#columns) {
      const [column, cells] = [this.#columns[name] as Cells, given[name]];
      for (const slot of slots) column.push(cells?.[slot]);
    }
    this.#values.add(batch, slots, this.#size);
    this.#size += slots.length;
  }

  pack(cohort: number, digests: RowDigests): PackedBlock & { digests: RowDigests } {
    const size = this.#size;
    const { target: each = [], ...others } = this.#columns;
    const lines = each.join('\n');
    const targets = fitsOnLines(each as string[], lines) ? lines : undefined;
    const payload = packByColumn(size, targets === undefined ? this.#columns : others, { asLines: true });
    return { cohort, size, payload, targets, digests, columns: this.#values.pack(size) };
  }
}

export function packBlock({
  cohort,
  rows,
  digests = hashRows(rows),
}: {
  cohort: number;
  rows: readonly Row[];
  digests?: RowDigests;
}): PackedBlock & { digests: RowDigests } {
  const packer = new BlockPacker();
  for (const batch of batchesOf(rows)) packer.add(batch, allSlots(batch.size));
  return packer.pack(cohort, digests);
}
