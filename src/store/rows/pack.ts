// How rows and results are written as text.
import { byColumn, type Cells, recordsOf } from '../../message/batch.js';
import { comparable, ignoresCase } from '../../message/user-id.js';

/**
 * One value for all, whole numbers that count up, or each record's own. That may follow a `prefix` that all of them
 * share, or be counted from a `base`. Texts may instead be `lines`, which are several times quicker to parse. The
 * records at its `holes` have none. A flag that few records have is true `at` those.
 */
type Column =
  | { same: unknown }
  | { from: number }
  | { lines: string; holes?: number[] }
  | { at: number[] }
  | { each: unknown[]; prefix?: string; base?: number };

/** The times in one commit are seconds apart at most, so each takes one digit. */
function timesColumn(times: (number | undefined)[]): Column {
  const base = times.find((time) => time !== undefined) as number;
  return { base, each: times.map((time) => (time === undefined ? undefined : time - base)) };
}

const fitsOnLine = (value: unknown) => typeof value === 'string' && !value.includes('\n');

/** The lines at these rising places. The others are never made into strings. */
export function linesAt(lines: string, places: readonly number[]): string[] {
  let line = 0;
  let start = 0;
  return places.map((place) => {
    for (; line < place; line++) start = lines.indexOf('\n', start) + 1;
    const end = lines.indexOf('\n', start);
    return lines.slice(start, end < 0 ? undefined : end);
  });
}

function columnOf(name: string, values: unknown[], asLines: boolean): Column {
  const [first] = values;
  if (values.every((value) => value === first)) return { same: first };
  if (Number.isInteger(first) && values.every((value, index) => value === (first as number) + index))
    return { from: first as number };
  if (name === 'sentAt') return timesColumn(values as (number | undefined)[]);
  if (asLines && values.every(fitsOnLine)) return { lines: values.join('\n') };
  // These two keep a block from growing when one of its rows is erased.
  const places = (wanted: unknown) => values.flatMap((value, index) => (value === wanted ? index : []));
  if (name === 'erased') return { at: places(true) };
  if (asLines && values.every((value) => value === undefined || fitsOnLine(value)))
    return { lines: values.join('\n'), holes: places(undefined) };
  if (name !== 'messageId') return { each: values };
  // Nearly half of a result's bytes are `projects/…/messages/`.
  const ids = values as (string | undefined)[];
  const sample = ids.find((id) => id !== undefined) ?? '';
  const prefix = sample.slice(0, sample.lastIndexOf('/') + 1);
  if (!ids.every((id) => id === undefined || id.slice(0, prefix.length) === prefix)) return { each: values };
  return { prefix, each: ids.map((id) => id?.slice(prefix.length)) };
}

/** JSON by column. A value that every record shares, such as the message of a multicast, is written once. */
export const pack = (records: readonly object[]): string => packByColumn(records.length, byColumn(records));

/** Each column has a cell for every record. */
export function packByColumn(size: number, columns: Record<string, Cells>, { asLines = false } = {}): string {
  const packed = Object.entries(columns).map(([name, cells]) => [name, columnOf(name, cells, asLines)]);
  return JSON.stringify({ size, columns: Object.fromEntries(packed) });
}

export function allSlots(size: number): number[] {
  const slots: number[] = [];
  for (let slot = 0; slot < size; slot++) slots[slot] = slot;
  return slots;
}

function cellsOf(column: Column, slots: readonly number[]): Cells {
  if ('same' in column) return new Array(slots.length).fill(column.same);
  if ('from' in column) return slots.map((slot) => column.from + slot);
  if ('at' in column) {
    const flagged = new Set(column.at);
    return slots.map((slot) => flagged.has(slot) || undefined);
  }
  if ('lines' in column) {
    const lines = linesAt(column.lines, slots);
    const holes = new Set(column.holes);
    return holes.size === 0
      ? lines
      : lines.map((line, place) => (holes.has(slots[place] as number) ? undefined : line));
  }
  const { each, prefix, base } = column;
  return slots.map((slot) => {
    const cell = each[slot];
    if (cell === null) return undefined;
    if (prefix) return prefix + cell;
    return base === undefined ? cell : base + (cell as number);
  });
}

const parse = (payload: string): { size: number; columns: Record<string, Column> } => JSON.parse(payload);

/** The columns of the records at these rising places. */
export function unpackByColumn(payload: string, slots: readonly number[]): Record<string, Cells> {
  const columns = Object.entries(parse(payload).columns);
  return Object.fromEntries(columns.map(([name, column]) => [name, cellsOf(column, slots)]));
}

/** With `wanted`, only the records at those rising places. */
export function unpack<T extends object>(payload: string, wanted?: readonly number[]): T[] {
  const { size, columns } = parse(payload);
  const slots = wanted ?? allSlots(size);
  const shared: Record<string, unknown> = {};
  const varying: [string, Cells][] = [];
  for (const [name, column] of Object.entries(columns)) {
    if ('same' in column) shared[name] = column.same;
    else varying.push([name, cellsOf(column, slots)]);
  }
  return recordsOf(slots.length, varying, shared);
}

/** False if no text in these records, packed without lines, begins with `start`. It saves unpacking them. */
export function mayContain(payload: string, start: string): boolean {
  const composed = /[^ -~]/.test(start) ? payload.normalize() : payload;
  const searched = ignoresCase(start) ? composed.toLowerCase() : composed;
  return searched.includes(JSON.stringify(comparable(start)).slice(0, -1));
}
