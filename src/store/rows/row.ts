// What a block holds of each recipient or single send, and what is recorded of its outcome.
import type { Outcome, Target } from '../../contract/states.js';
import type { Recipient } from '../../message/recipient.js';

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
  /** The route that it was tried on, and keeps for its retries: 1 for a rollout's new one. */
  route?: number;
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

export const isFanout = ({ kind }: Partial<Target>) => kind === 'topic' || kind === 'condition';
