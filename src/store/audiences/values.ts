// An audience keeps its rows' values by column, each column of each block in a table row of its own, so that a
// filter reads only what it tests.
import type { Batch, Cells } from '../../message/batch.js';
import type { Row } from '../rows/row.js';

/** Stands for the row's target, which is stored once. No value is ever read as empty. */
export const sameAsTarget = '';

/** `rows` is how many rows share its one value, or else which rows its values belong to, unless every row has its own. */
type StoredColumn = [name: string, values: unknown[], rows?: number | number[]];

export interface PackedColumn {
  name: string;
  /** One line of JSON. */
  payload: string;
}

/** One column's cells for some neighbouring rows of a block, from its slot `first`. */
export interface ValueRun {
  first: number;
  cells: Cells;
}

/** It takes over `cells`. */
export function valueRunOf(cells: Cells, targets: readonly string[], first: number): ValueRun {
  for (let place = 0; place < cells.length; place++) {
    const cell = cells[place];
    // Comparing the lengths first is several times quicker.
    if (typeof cell === 'string' && cell.length === targets[place]?.length && cell === targets[place])
      cells[place] = sameAsTarget;
  }
  return { first, cells };
}

/** Nothing if no row of the block has a value. */
export function packValues(name: string, runs: readonly ValueRun[], size: number): PackedColumn | undefined {
  const values = ([] as Cells).concat(...runs.map(({ cells }) => cells));
  let stored: StoredColumn = [name, values];
  if (values.length < size || values.includes(undefined)) {
    const slots: number[] = [];
    for (const { first, cells } of runs)
      for (let place = 0; place < cells.length; place++) if (cells[place] !== undefined) slots.push(first + place);
    if (slots.length === 0) return undefined;
    stored = [name, values.filter((value) => value !== undefined), slots];
  } else if (values.every((value) => value === values[0])) {
    stored = [name, values.slice(0, 1), size];
  }
  return { name, payload: JSON.stringify(stored) };
}

function bySlot(values: unknown[], rows: StoredColumn[2]): unknown[] {
  if (rows === undefined) return values;
  if (typeof rows === 'number') return new Array(rows).fill(values[0]);
  const spread: unknown[] = [];
  rows.forEach((slot, place) => {
    spread[slot] = values[place];
  });
  return spread;
}

/** Each column's values by slot, from the columns' payloads, one on a line. Only those in `names` are parsed. */
export function unpackColumns(lines: string | null | undefined, names?: readonly string[]): Map<string, unknown[]> {
  const starts = names?.map((name) => `[${JSON.stringify(name)},`);
  const columns = new Map<string, unknown[]>();
  for (const line of lines ? lines.split('\n') : []) {
    if (starts && !starts.some((start) => line.startsWith(start))) continue;
    const [name, values, rows] = JSON.parse(line) as StoredColumn;
    columns.set(name, bySlot(values, rows));
  }
  return columns;
}

/** A column's payload with the shortest of values at the slots of erased rows, so that it never grows. */
export function withoutValues(payload: string, erased: ReadonlySet<number>): string {
  const stored = JSON.parse(payload) as StoredColumn;
  const [, values, rows] = stored;
  // A value that every row shares stays for as long as any of them does.
  const isErased = (place: number) =>
    typeof rows === 'number' ? erased.size === rows : erased.has(rows?.[place] ?? place);
  stored[1] = values.map((value, place) => (isErased(place) ? 0 : value));
  return JSON.stringify(stored);
}

/** Which column each field of a row comes from. */
export type FieldSources = [field: string, column: string][];

/** The fields of the rows at these slots of their block. Without `sources`, each column is a field. */
export function fieldValues(
  lines: string,
  slots: readonly number[],
  { target, erased }: Batch<Row>['columns'],
  sources?: FieldSources,
): Batch['values'] {
  const columns = unpackColumns(
    lines,
    sources?.map(([, column]) => column),
  );
  const fields = new Map<string, Cells>();
  for (const [field, column] of sources ?? Array.from(columns.keys(), (name) => [name, name] as const)) {
    const values = columns.get(column);
    if (!values) continue;
    const valueAt = (slot: number, place: number) => {
      if (erased?.[place]) return undefined;
      return values[slot] === sameAsTarget ? target?.[place] : values[slot];
    };
    fields.set(field, slots.map(valueAt));
  }
  return fields;
}
