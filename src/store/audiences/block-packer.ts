// Makes the blocks that hold an audience's rows.
import { type Batch, batchesOf, blankCells, type Cells, cellsAt } from '../../message/batch.js';
import { detach } from '../../text/detach.js';
import { hashRows, type RowDigests } from '../people/row-digests.js';
import { allSlots, packByColumn } from '../rows/pack.js';
import type { Row } from '../rows/row.js';
import type { PackedBlock } from './blocks.js';
import { packValues, type ValueRun, valueRunOf } from './values.js';

/** Some rows that were added together. */
interface Run {
  size: number;
  /** As lines if they fit on lines, which also lets go of the text that they were cut from. */
  targets: string | string[];
  columns: Record<string, Cells>;
}

/** What does not fit, such as what a broken cell held, is kept as JSON, which can hold any text. */
function asLinesIfFit(targets: string[]): Run['targets'] {
  const lines = targets.length === 1 ? detach(targets[0] as string) : targets.join('\n');
  const fits = lines.isWellFormed() && !lines.includes('\0') && !targets.some((one) => one.includes('\n'));
  return fits ? lines : targets.map(detach);
}

/** One block, which is filled from any number of batches and then packed. */
export class BlockPacker {
  #size = 0;
  readonly #runs: Run[] = [];
  readonly #values = new Map<string, ValueRun[]>();

  /** `slots` are in rising order. */
  add({ columns: { target = [], ...others }, values }: Batch<Row>, slots: readonly number[]): void {
    if (slots.length === 0) return;
    const targets = cellsAt(target, slots) as string[];
    const columns: Run['columns'] = {};
    for (const [name, all] of Object.entries<Cells>(others)) {
      const cells = cellsAt(all, slots);
      if (cells.some((cell) => cell !== undefined)) columns[name] = cells;
    }
    for (const [name, cells] of values) {
      if (!this.#values.has(name)) this.#values.set(name, []);
      this.#values.get(name)?.push(valueRunOf(cellsAt(cells, slots), targets, this.#size));
    }
    this.#runs.push({ size: slots.length, targets: asLinesIfFit(targets), columns });
    this.#size += slots.length;
  }

  pack(cohort: number, digests: RowDigests): PackedBlock & { digests: RowDigests } {
    const [size, runs] = [this.#size, this.#runs];
    const own: Run['columns'] = {};
    for (const name of new Set(runs.flatMap(({ columns }) => Object.keys(columns))))
      own[name] = ([] as Cells).concat(...runs.map((run) => run.columns[name] ?? blankCells(run.size)));
    const parts = runs.map((run) => run.targets);
    const targets = parts.every((part) => typeof part === 'string') ? parts.join('\n') : undefined;
    if (targets === undefined)
      own.target = parts.flatMap((part) => (typeof part === 'string' ? part.split('\n') : part));
    const columns = Array.from(this.#values, ([name, values]) => packValues(name, values, size) ?? []).flat();
    return { cohort, size, payload: packByColumn(size, own, { asLines: true }), targets, digests, columns };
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
