// How rows and results are written as text.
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
export function pack(records: readonly object[], { leftOut = [] as string[], asLines = false } = {}): string {
  const list = records as readonly Record<string, unknown>[];
  const values = new Map<string, unknown[]>();
  // Records mostly have the same keys in the same order, so each column is first looked for where it last was.
  const names: string[] = [];
  const columns: unknown[][] = [];
  list.forEach((record, index) => {
    let place = 0;
    for (const name in record) {
      const value = record[name];
      if (value === undefined) continue;
      let column = columns[place];
      if (!column || names[place] !== name) {
        column = values.get(name) ?? new Array(list.length).fill(undefined);
        values.set(name, column);
        names[place] = name;
        columns[place] = column;
      }
      column[index] = value;
      place++;
    }
  });
  for (const name of leftOut) values.delete(name);
  const packed = Object.fromEntries([...values].map(([name, column]) => [name, columnOf(name, column, asLines)]));
  return JSON.stringify({ size: list.length, columns: packed });
}

/** With `slots`, only the records at those rising places. */
export function unpack<T extends object>(payload: string, slots?: readonly number[]): T[] {
  const { size, columns } = JSON.parse(payload) as { size: number; columns: Record<string, Column> };
  const blank = Object.fromEntries(
    Object.entries(columns).map(([name, column]) => [name, 'same' in column ? column.same : undefined]),
  );
  const records: Record<string, unknown>[] = [];
  while (records.length < (slots?.length ?? size)) records.push({ ...blank });
  for (const [name, column] of Object.entries(columns)) {
    if ('same' in column) continue;
    const lines = 'lines' in column ? (slots ? linesAt(column.lines, slots) : column.lines.split('\n')) : [];
    const listed = new Set('at' in column ? column.at : 'lines' in column ? column.holes : undefined);
    records.forEach((record, place) => {
      const index = slots ? (slots[place] as number) : place;
      if ('lines' in column) record[name] = listed.size > 0 && listed.has(index) ? undefined : lines[place];
      else if ('at' in column) record[name] = listed.has(index) || undefined;
      else if ('from' in column) record[name] = column.from + index;
      else if (column.each[index] === null) return;
      else if (column.prefix) record[name] = column.prefix + column.each[index];
      else if (column.base !== undefined) record[name] = column.base + (column.each[index] as number);
      else record[name] = column.each[index];
    });
  }
  return records as unknown as T[];
}

/** False if no text in these records, packed without lines, begins with `start`. It saves unpacking them. */
export function mayContain(payload: string, start: string): boolean {
  const composed = /[^ -~]/.test(start) ? payload.normalize() : payload;
  const searched = ignoresCase(start) ? composed.toLowerCase() : composed;
  return searched.includes(JSON.stringify(comparable(start)).slice(0, -1));
}
