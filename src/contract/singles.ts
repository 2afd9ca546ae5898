// Single sends: their options, and what a caller and the service say to each other about them.

import type { Delivery } from './campaigns.js';
import type { CheckedOptionsOf, OptionsOf } from './declare.js';
import { brandError } from './error-brand.js';
import { type ErrorJson, PushpaceError } from './errors.js';
import * as kinds from './kinds.js';
import type { Target } from './states.js';

/** For the library and the REST API. `fcmHeader` carries the option to the FCM-compatible endpoint. */
export const sendOptions = {
  priority: { ...kinds.lane, fcmHeader: 'pushpace-priority' },
  /** A second message with this key is not sent, and gets the first one's outcome. Keys are kept for a day. */
  key: { ...kinds.key, fcmHeader: 'idempotency-key' },
  /** A later message or campaign with this key, to the same target, supersedes this one or replaces it on screen. */
  replaceKey: { ...kinds.key, fcmHeader: 'pushpace-replace-key' },
  /** The deadline, which is also written to each platform's lifetime. */
  expires: { ...kinds.span, fcmHeader: 'pushpace-expires' },
  /** An attempt with no clear answer ends as `unknown`, and is not repeated. */
  atMostOnce: { ...kinds.flag, fcmHeader: 'pushpace-at-most-once' },
  /** Your own id for the person, by which `lookup` and suppressions know them. */
  userId: { ...kinds.who, fcmHeader: 'pushpace-user-id' },
  /** Only a single send with a category is subject to suppressions. */
  category: { ...kinds.category, fcmHeader: 'pushpace-category' },
  /** FCM validates the message and delivers nothing. */
  dryRun: kinds.flag,
};

export type SendOptions = OptionsOf<typeof sendOptions>;
export type CheckedSendOptions = CheckedOptionsOf<typeof sendOptions>;

/** A single send that has been checked. */
export interface SingleRequest extends Target, Omit<CheckedSendOptions, 'priority' | 'expires'> {
  /** JSON in FCM's form, without the target. */
  message: string;
  lane: number;
  /** The caller chose no lane, so a server may give it the one of the caller's key. */
  laneIsDefault?: boolean;
  expiresMs?: number;
  /** How long after its first attempt it may still be retried. An hour, unless given. */
  retryWindowMs?: number;
  /** When the backlog is full it waits its turn, instead of being refused. */
  waitsForRoom?: boolean;
  /** The thin client that offers it, and that client's number for it. Offered again, it gets its first receipt. */
  origin?: { client: string; number: number };
}

export interface NumberedRequest extends SingleRequest {
  /** The caller's own, by which every answer names the request. No two callers of a service may use the same. */
  number: number;
}

/** How many requests may wait for room in the backlog. */
export const maxWaitingForRoom = 100_000;

export interface Receipt {
  id: string;
  /** Its key was known, and `id` is the earlier message's. */
  repeat: boolean;
}

export interface SingleResult extends Delivery {
  id: string;
  /** When a message that is pending will next be tried. */
  dueAtMs?: number;
  /** FCM's last refusal, as it came. */
  status?: number;
  body?: string;
  retryAfterMs?: number;
}

/** A single send that has ended. It has no target if release 0.1.0 took it, and an empty one once its person is erased. */
export interface SingleRecord extends Delivery, Partial<Target> {
  id: string;
  userId?: string;
  category?: string;
  dryRun?: boolean;
  /** The ISO time at which its outcome was recorded, which is what `since` goes by. */
  endedAt: string;
}

/**
 * Each numbered request is refused, or else stored and later settled, in that order. The lists are in step.
 * With `maybeStored`, the store failed in a way that may have left them in it.
 */
export type SingleEvent =
  | { type: 'singles-refused'; numbers: number[]; error: ErrorJson & { cause?: unknown }; maybeStored?: boolean }
  | { type: 'singles-stored'; numbers: number[]; receipts: Receipt[] }
  | { type: 'singles-settled'; numbers: number[]; results: Omit<SingleResult, 'id'>[] };

/** All that the caller's side of single sends needs of a service, wherever that is. */
export interface SingleSendClient {
  /** Offers the requests. Each is answered by events, and the call fails only if the service has gone for good. */
  sendSingles(requests: NumberedRequest[]): Promise<void>;
  /** Takes back those that wait for room, which get no answer. Resolves once the others are stored or refused. */
  recallSingles(numbers: number[]): Promise<void>;
  /** Cancels stored messages that have no key and have not gone out. Returns the ids of those that may have, or still may. */
  withdraw(ids: string[], reason: string): Promise<string[]>;
}

export interface NumberedId {
  number: number;
  id: string;
}

/** What became of a message whose caller got no outcome. */
export type Fate = 'unsent' | 'withdrawn' | 'queued' | 'unsure';

const fateWords: Record<Fate, string> = {
  unsent: 'The message was not taken',
  withdrawn: 'The message was withdrawn, and will not be sent later',
  queued: 'The message stays queued under its key. Send it again with that key to get its outcome',
  unsure: 'The message could not be withdrawn for certain, and may be sent',
};

/** Why a caller gets no outcome, and what became of its message. */
export class UnfinishedSendError extends PushpaceError {
  constructor(
    { code, message, cause }: PushpaceError,
    readonly fate: Fate,
  ) {
    const maybeDone = fate === 'queued' || fate === 'unsure' || undefined;
    super(code, `${message.replace(/\.$/, '')}. ${fateWords[fate]}`, { cause, maybeDone });
  }
}

brandError(UnfinishedSendError, 'UnfinishedSendError');
