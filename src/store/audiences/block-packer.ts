// Makes the blocks that hold an audience's rows.
import { type Batch, batchesOf, blankCells, type Cells, cellsAt } from '../../message/batch.js';
import { detach } from '../../text/detach.js';
import { hashRows, type RowDigests } from '../people/row-digests.js';
import { allSlots, packByColumn } from '../rows/pack.js';
import type { Row } from '../rows/row.js';
import type { PackedBlock } from './blocks.js';
import { packValues, type ValueRun, valueRunOf } from './values.js';

/** A block that fills in shorter runs than this would keep too much of the text that its targets were cut from. */
const minRowsOfSlices = 50;

/** Anything else, such as what a broken cell held, is kept as JSON, which can hold any text. */
const fitsOnLines = (targets: readonly string[], lines: string) =>
  lines.isWellFormed() && !lines.includes('\0') && !targets.some((one) => one.includes('\n'));

interface Run {
  size: number;
  columns: Record<string, Cells>;
}

/** One block, which is filled from any number of batches and then packed. */
export class BlockPacker {
  #size = 0;
  readonly #runs: Run[] = [];
  readonly #values = new Map<string, ValueRun[]>();

  /** `slots` are in rising order. */
  add(batch: Batch<Row>, slots: readonly number[]): void {
    if (slots.length === 0) return;
    const columns: Run['columns'] = {};
    for (const [name, cells] of Object.entries<Cells>(batch.columns)) columns[name] = cellsAt(cells, slots);
    const targets = (columns.target ?? []) as string[];
    if (slots.length < minRowsOfSlices) columns.target = targets.map(detach);
    for (const [name, cells] of batch.values) {
      if (!this.#values.has(name)) this.#values.set(name, []);
      this.#values.get(name)?.push(valueRunOf(cellsAt(cells, slots), targets, this.#size));
    }
    this.#runs.push({ size: slots.length, columns });
    this.#size += slots.length;
  }

  pack(cohort: number, digests: RowDigests): PackedBlock & { digests: RowDigests } {
    const size = this.#size;
    const all: Run['columns'] = {};
    for (const name of new Set(this.#runs.flatMap(({ columns }) => Object.keys(columns)))) {
      const cells = ([] as Cells).concat(...this.#runs.map((run) => run.columns[name] ?? blankCells(run.size)));
      if (cells.some((cell) => cell !== undefined)) all[name] = cells;
    }
    const { target: each = [], ...others } = all;
    const lines = each.join('\n');
    const targets = fitsOnLines(each as string[], lines) ? lines : undefined;
    const payload = packByColumn(size, targets === undefined ? all : others, { asLines: true });
    const columns = Array.from(this.#values, ([name, runs]) => packValues(name, runs, size) ?? []).flat();
    return { cohort, size, payload, targets, digests, columns };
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
