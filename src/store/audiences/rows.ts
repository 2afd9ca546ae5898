// What blocks and results hold, and how they are written.

import type { Outcome, Target } from '../../contract/states.js';
import { lanes } from '../../contract/states.js';
import type { Recipient } from '../../message/recipient.js';
import { comparable, ignoresCase } from '../../message/user-id.js';

/** Rows in one block. A block also ends at `maxBlockChars`, so that large messages keep claims small. */
export const blockSize = 500;
const maxBlockChars = 1_000_000;

/** Where a row was first stored. It keeps this address through every retry. */
export interface Address {
  block: number;
  slot: number;
}

export interface Row extends Recipient {
  /** Its address, when it has been moved. */
  home?: number;
  slot?: number;
  zone?: string;
  /** Its person has been erased. Its target is empty, and it is never sent. */
  erased?: boolean;
  /** The user ids that its device has in the audience's other rows. An opt-out by any of them covers it. */
  otherUserIds?: string[];
  /** When it differs from its chunk's. */
  deadline?: number;
  /** The deadline is the user's own, and is also written to each platform's lifetime. */
  expires?: boolean;
  attempts?: number;
  firstTriedAt?: number;
  /** These two are as in its result. */
  sentAt?: number;
  version?: number;
  maybeSent?: boolean;
  /** Why the last attempt failed. */
  failure?: Pick<Result, 'reason' | 'detail' | 'status' | 'body' | 'retryAfterMs'>;
  /** The route that it was tried on, and keeps for its retries: 1 for a rollout's new one. Format 1 gave it this name. */
  path?: number;
  // A single send's own rules. A campaign's are in its spec.
  atMostOnce?: boolean;
  /** The digest of its replace key, and the last campaign that had that key when it was taken. */
  replaceKey?: string;
  follows?: number;
  category?: string;
  /** A campaign's row has one too, once night hours have lengthened its window. */
  retryWindowMs?: number;
}

/** What is known of one row. A later record replaces an earlier one. */
export interface Result {
  slot: number;
  outcome: Outcome | 'pending';
  attempts: number;
  maybeSent?: boolean;
  /** When its last attempt went out, in Unix seconds. */
  sentAt?: number;
  /** The latest version of its campaign's message that it got or may have got. Absent for the first. */
  version?: number;
  messageId?: string;
  reason?: string;
  detail?: string;
  /** When a single send that is pending will next be tried. */
  dueAtMs?: number;
  /** FCM's last answer, kept for single sends so that it can be relayed. */
  status?: number;
  body?: string;
  retryAfterMs?: number;
}

/**
 * One value for all, whole numbers that count up, or each record's own. That may follow a `prefix` that all of them
 * share, or be counted from a `base`. Texts may instead be `lines`, which are several times quicker to parse.
 */
type Column =
  { same: unknown } | { from: number } | { lines: string } | { each: unknown[]; prefix?: string; base?: number };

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
    records.forEach((record, place) => {
      const index = slots ? (slots[place] as number) : place;
      if ('lines' in column) record[name] = lines[place];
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

/** Cuts rows into blocks. */
export function* intoBlocks<T extends Row>(rows: readonly T[]): Generator<T[]> {
  let from = 0;
  let chars = 0;
  for (let to = 1; to <= rows.length; to++) {
    const message = rows[to - 1]?.message;
    if (message !== undefined && message !== rows[to - 2]?.message) chars += message.length;
    if (to - from < blockSize && chars < maxBlockChars && to < rows.length) continue;
    yield rows.slice(from, to);
    from = to;
    chars = 0;
  }
}

/** A chunk has one mark for each row of its block. An empty string stands for all waiting. */
export const mark = {
  waiting: 0x2e, // .
  /**
   * Recorded before the row may be written, so that a successor knows that it may have gone out. The row's route is added
   * to it, so an intent for a rollout's new route is the digit 1.
   */
  intended: 0x30, // 0
  /** Settled, or moved to another chunk. */
  done: 0x78, // x
} as const;

/** The marks of a new chunk, or `undefined` unless every one of its rows has been given a mark. */
export function marksOf(rows: readonly Row[], given: ReadonlyMap<Row, number>): string | undefined {
  const codes = rows.map((row) => given.get(row));
  if (!codes.every((code) => code !== undefined)) return undefined;
  return codes.some(wasIntended) ? String.fromCharCode(...codes) : '';
}

export const wasIntended = (code: number | undefined) => code === mark.intended || code === mark.intended + 1;

/** Chunks that can be claimed and paced alike share a queue. */
export interface QueueKind {
  lane: number;
  retry: boolean;
  fanout: boolean;
}

/** A queue's number is stored. Each lane has four in a row: first tries and retries, and then the same for fan-outs. */
export const queuesPerLane = 4;
const fanoutBit = 2;
const retryBit = 1;
export const allQueues = Array.from({ length: lanes.length * queuesPerLane }, (_, queue) => queue);

export const queueOf = ({ lane, retry, fanout }: QueueKind) =>
  lane * queuesPerLane + (fanout ? fanoutBit : 0) + (retry ? retryBit : 0);

export const kindOfQueue = (queue: number): QueueKind => ({
  lane: Math.floor(queue / queuesPerLane),
  fanout: (queue & fanoutBit) !== 0,
  retry: (queue & retryBit) !== 0,
});

export const isFanout = ({ kind }: Target) => kind === 'topic' || kind === 'condition';

/** The shape of a Firebase installation ID, which FCM also takes in `token`. */
const installationId = /^[cdef][\w-]{21}$/;

/**
 * Whether a target must be skipped, given those that FCM has called dead. Only a registration token stays dead: an
 * installation ID can come back, and a topic only happens to share its name with a malformed token.
 */
export function isKnownDead(dead: ReadonlySet<string>, { kind, target }: Target): boolean {
  return dead.size > 0 && kind === 'token' && dead.has(target) && !installationId.test(target);
}
