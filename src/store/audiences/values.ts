// An audience keeps its rows' values by column, each column of each block in a table row of its own, so that a
// filter reads only what it tests.
import type { Fields } from '../../message/recipient.js';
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

export function packColumns(rows: readonly Row[]): PackedColumn[] {
  const columns = new Map<string, { values: unknown[]; slots: number[] }>();
  rows.forEach(({ fields, target }, slot) => {
    for (const name in fields) {
      const value = fields[name];
      if (value === undefined) continue;
      let column = columns.get(name);
      if (!column) {
        column = { values: [], slots: [] };
        columns.set(name, column);
      }
      column.values.push(value === target ? sameAsTarget : value);
      column.slots.push(slot);
    }
  });
  return Array.from(columns, ([name, { values, slots }]) => {
    let stored: StoredColumn = [name, values];
    if (slots.length < rows.length) stored = [name, values, slots];
    else if (values.every((value) => value === values[0])) stored = [name, values.slice(0, 1), rows.length];
    return { name, payload: JSON.stringify(stored) };
  });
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

/** Gives the rows, which have these slots in their block, their fields. Without `sources`, each column is a field. */
export function addFields(rows: Row[], slots: readonly number[], lines: string, sources?: FieldSources): void {
  const columns = unpackColumns(
    lines,
    sources?.map(([, column]) => column),
  );
  for (const [field, column] of sources ?? Array.from(columns.keys(), (name) => [name, name] as const)) {
    const values = columns.get(column);
    if (!values) continue;
    rows.forEach((row, place) => {
      const value = values[slots[place] as number];
      if (value === undefined || row.erased) return;
      row.fields ??= {} as Fields;
      row.fields[field] = value === sameAsTarget ? row.target : value;
    });
  }
}
