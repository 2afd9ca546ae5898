// Recipients by column. A table is read into this shape, and an audience is sifted and packed in it, so that a large
// one costs a few array entries for each row, and no objects.
import type { Fields, Recipient } from './recipient.js';

/** One column, by slot. It may end early, and the rows past its end have no value. */
export type Cells<Value = unknown> = (Value | undefined)[];

export interface Batch<Row extends Recipient = Recipient> {
  size: number;
  /** The rows' own properties. One that no row has may be absent. Targets are slices, so `detach` any that is kept. */
  columns: { [Name in keyof Omit<Row, 'fields'>]?: Cells<Row[Name]> };
  /** Their fields, by name. */
  values: Map<string, Cells>;
}

export const maxBatchRows = 4096;

export const blankCells = <Value>(size: number): Cells<Value> => new Array(size).fill(undefined);

/** The cells at these rising slots. */
export function cellsAt<Value>(cells: Cells<Value>, slots: readonly number[]): Cells<Value> {
  const [first = 0] = slots;
  const end = first + slots.length;
  const isRun = slots[slots.length - 1] === end - 1 && end <= cells.length;
  return isRun ? cells.slice(first, end) : slots.map((slot) => cells[slot]);
}

/** The properties that any of these records has. */
export function byColumn(records: readonly object[]): Record<string, Cells> {
  const list = records as readonly Record<string, unknown>[];
  const found: Record<string, Cells> = {};
  // Records mostly have the same keys in the same order, so each column is first looked for where it last was.
  const names: string[] = [];
  const columns: Cells[] = [];
  list.forEach((record, slot) => {
    let place = 0;
    for (const name in record) {
      const value = record[name];
      if (value === undefined) continue;
      let column = columns[place];
      if (!column || names[place] !== name) {
        column = found[name] ??= blankCells(list.length);
        names[place] = name;
        columns[place] = column;
      }
      column[slot] = value;
      place++;
    }
  });
  return found;
}

/** The reverse of `byColumn`. Every record also gets what is `shared`. */
export function recordsOf<Item>(size: number, columns: [name: string, cells: Cells][], shared: object = {}): Item[] {
  const blank: Record<string, unknown> = { ...shared };
  for (const [name] of columns) blank[name] = undefined;
  const records: (typeof blank)[] = [];
  while (records.length < size) records.push({ ...blank });
  for (const [name, cells] of columns)
    for (let slot = 0; slot < size; slot++) (records[slot] as typeof blank)[name] = cells[slot];
  return records as Item[];
}

/** Rows may each have fields of their own, so a batch ends before its columns would be nearly all blank. */
const isTooSparse = (cells: number, filled: number) => cells > 16 * filled + 10_000;

export function* batchesOf<Row extends Recipient>(rows: readonly Row[]): Generator<Batch<Row>> {
  for (let from = 0, size = 0; from < rows.length; from += size) {
    const values = new Map<string, Cells>();
    const most = Math.min(maxBatchRows, rows.length - from);
    let filled = 0;
    for (size = 0; size < most && !isTooSparse(size * values.size, filled); size++) {
      const { fields } = rows[from + size] as Row;
      for (const name in fields) {
        if (!values.has(name)) values.set(name, []);
        (values.get(name) as Cells)[size] = fields[name];
        filled++;
      }
    }
    const { fields: _, ...columns } = byColumn(rows.slice(from, from + size));
    yield { size, columns: columns as Batch<Row>['columns'], values };
  }
}

export async function* inBatches<Row extends Recipient>(pages: AsyncIterable<Row[]>): AsyncGenerator<Batch<Row>> {
  for await (const rows of pages) yield* batchesOf(rows);
}

function addFields(rows: readonly Recipient[], values: Batch['values']): void {
  for (const [name, cells] of values) {
    rows.forEach((row, slot) => {
      if (cells[slot] === undefined) return;
      row.fields ??= {};
      row.fields[name] = cells[slot];
    });
  }
}

export function recipientsOf<Row extends Recipient>({ size, columns, values }: Batch<Row>): Row[] {
  const rows = recordsOf<Row>(size, Object.entries(columns));
  addFields(rows, values);
  return rows;
}

export function fieldsAt({ values }: Pick<Batch, 'values'>, slot: number): Fields | undefined {
  let fields: Fields | undefined;
  for (const [name, cells] of values) {
    if (cells[slot] === undefined) continue;
    fields ??= {};
    fields[name] = cells[slot];
  }
  return fields;
}
