// What blocks and results hold, and how they are written.
import type { Recipient } from '../message/recipient.js';
import type { Outcome } from './schema.js';

/** Rows in one block. A block also ends at `mostBlockChars`, so that large messages keep claims small. */
export const blockSize = 500;
export const mostBlockChars = 1_000_000;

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
  /** When it differs from its chunk's. */
  deadline?: number;
  /** The deadline is the user's own, and is also written to each platform's lifetime. */
  expires?: boolean;
  attempts?: number;
  firstTriedAt?: number;
  maybeSent?: boolean;
  /** Why the last attempt failed. */
  failure?: Pick<Result, 'reason' | 'detail' | 'status' | 'body' | 'retryAfterMs'>;
  /** The side of a rollout that it was first tried on, which it never leaves. */
  path?: number;
  // A single send's own rules. A campaign's are in its spec.
  dryRun?: boolean;
  atMostOnce?: boolean;
  retryWindowMs?: number;
}

/** What is known of one row. A later record replaces an earlier one. */
export interface Result {
  slot: number;
  outcome: Outcome | 'pending';
  attempts: number;
  maybeSent?: boolean;
  messageId?: string;
  reason?: string;
  detail?: string;
  /** FCM's last answer, kept for single sends so that it can be relayed. */
  status?: number;
  body?: string;
  retryAfterMs?: number;
}

type Column = { same: unknown } | { each: unknown[] };

/** JSON by column. A value that every record shares, such as the message of a multicast, is written once. */
export function pack(records: readonly object[]): string {
  const list = records as readonly Record<string, unknown>[];
  const columns: Record<string, Column> = {};
  for (const record of list) {
    for (const name in record) {
      if (name in columns || record[name] === undefined) continue;
      const same = record[name];
      columns[name] = list.every((other) => other[name] === same)
        ? { same }
        : { each: list.map((other) => other[name]) };
    }
  }
  return JSON.stringify({ size: list.length, columns });
}

export function unpack<T extends Row | Result>(payload: string): T[] {
  const { size, columns } = JSON.parse(payload) as { size: number; columns: Record<string, Column> };
  const blank = Object.fromEntries(
    Object.entries(columns).map(([name, column]) => [name, 'same' in column ? column.same : undefined]),
  );
  const records = Array.from({ length: size }, () => ({ ...blank }));
  for (const [name, column] of Object.entries(columns)) {
    if ('same' in column) continue;
    records.forEach((record, index) => {
      record[name] = column.each[index] ?? undefined;
    });
  }
  return records as unknown as T[];
}

/** Cuts rows into blocks. */
export function* intoBlocks<T extends Row>(rows: readonly T[]): Generator<T[]> {
  let [from, chars] = [0, 0];
  for (let to = 1; to <= rows.length; to++) {
    const message = rows[to - 1]?.message;
    if (message !== undefined && message !== rows[to - 2]?.message) chars += message.length;
    if (to - from < blockSize && chars < mostBlockChars && to < rows.length) continue;
    yield rows.slice(from, to);
    [from, chars] = [to, 0];
  }
}

/** A chunk has one mark for each row of its block. An empty string stands for all waiting. */
export const mark = {
  waiting: 0x2e, // .
  /** Recorded before the row may be written, so a successor knows that it may have gone out. The next is for the new path. */
  intended: 0x30, // 0
  /** Settled, or moved to another chunk. */
  done: 0x78, // x
} as const;

export const wasIntended = (code: number | undefined) => code === mark.intended || code === mark.intended + 1;

/** Chunks that can be claimed and paced alike share a queue. */
export interface QueueKind {
  lane: number;
  retry: boolean;
  fanout: boolean;
}

export const queueCount = 12;
export const queueOf = ({ lane, retry, fanout }: QueueKind) => lane * 4 + (fanout ? 2 : 0) + (retry ? 1 : 0);
export const kindOfQueue = (queue: number): QueueKind => ({
  lane: queue >> 2,
  fanout: (queue & 2) > 0,
  retry: (queue & 1) > 0,
});
export const isFanout = ({ kind }: Recipient) => kind === 'topic' || kind === 'condition';
