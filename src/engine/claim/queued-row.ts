import { defaultRetryWindowMs } from '../../policy/retry.js';
import { BrokenInvariant } from '../../runtime/invariant.js';
import type { Address, Row } from '../../store/rows/row.js';
import type { ActiveCampaign } from './active-campaign.js';
import type { HeldChunk } from './held-chunk.js';

/**
 * ```
 * waiting → intending → cleared ⇄ inFlight → suspect      Any of these may become `done`, or `released`.
 *                          ↑─────────────────────┘
 * ```
 */
export type RowState =
  /** Just read from the store, and not yet in its queue. */
  | 'claimed'
  /** In its queue, with no intent recorded. A crash now cannot put it in doubt. */
  | 'waiting'
  /** Its intent is on its way to the store. */
  | 'intending'
  /** Its intent is in the store, so it may be written to FCM. */
  | 'cleared'
  | 'inFlight'
  /** Refused, and kept back by its campaign's guard until it is known whether the row or the campaign is at fault. */
  | 'suspect'
  /** Going back to the store unsent, with its chunk. */
  | 'released'
  /** It has an outcome, or has been moved to a chunk that is due later. */
  | 'done';

const legalMoves = new Map<RowState, readonly RowState[]>([
  // A single send can be stored with its intent, and is then cleared from the start.
  ['claimed', ['waiting', 'cleared', 'done']],
  ['waiting', ['intending', 'released', 'done']],
  ['intending', ['cleared', 'released', 'done']],
  ['cleared', ['inFlight', 'released', 'done']],
  ['inFlight', ['done', 'suspect', 'cleared', 'released']],
  ['suspect', ['done', 'cleared', 'released']],
  ['released', ['done']],
]);

/** Whether a row in this state has gone to FCM and is still undecided. Its chunk cannot be given back until it is. */
export const isOut = (state: RowState) => state === 'inFlight' || state === 'suspect';

/**
 * One recipient that this process holds. `moveTo` is the only way to change its state, and its chunk's marks and its
 * queue's lines and counts all follow from that call. What must outlive this process is kept in `row`, which is stored
 * again if it has to wait for a retry.
 */
export class QueuedRow {
  /** Its recipient has opted out, so it is skipped when its turn comes. */
  suppressed = false;
  /** What the frequency caps allowed it has lapsed while it was out. */
  mustAskAgain = false;
  #state: RowState = 'claimed';
  /** When its latest request was made, in Unix seconds. Only an answer shows whether that was an attempt. */
  #requestedAt = 0;
  #route = 0;
  #withdrawnFor: string | undefined = undefined;

  constructor(
    readonly row: Row,
    readonly chunk: HeldChunk,
    /** Its place in its chunk. */
    readonly index: number,
  ) {}

  get state(): RowState {
    return this.#state;
  }

  /** 1 on a rollout's new route, and otherwise 0. */
  get route(): number {
    return this.#route;
  }

  /** Why it was withdrawn while it was out. It is then not sent again. */
  get withdrawnFor(): string | undefined {
    return this.#withdrawnFor;
  }

  get campaign(): ActiveCampaign {
    return this.chunk.queue.campaign;
  }

  /** Another message may supersede it, so `ReplaceScreen` decides when it is cleared. */
  get isReplaceable(): boolean {
    return this.row.replaceKey !== undefined || this.campaign.isReplaceable;
  }

  get address(): Address {
    return { block: this.row.home ?? this.chunk.block, slot: this.row.slot ?? this.index };
  }

  /** A row that has never been tried stores no count. */
  get attempts(): number {
    return this.row.attempts ?? 0;
  }

  get deadlineMs(): number {
    return this.row.deadline ?? this.chunk.deadlineMs;
  }

  get retriesEndMs(): number {
    return (this.row.firstTriedAt ?? Number.POSITIVE_INFINITY) + (this.row.retryWindowMs ?? defaultRetryWindowMs);
  }

  /** From this time on it is not sent. */
  get endMs(): number {
    return Math.min(this.deadlineMs, this.retriesEndMs);
  }

  /** `route` is given with the moves that record an intent. */
  moveTo(next: RowState, route = this.#route): void {
    const previous = this.#state;
    if (!legalMoves.get(previous)?.includes(next))
      throw new BrokenInvariant(`Broken invariant: a row cannot go from ${previous} to ${next}`);
    this.#state = next;
    this.#route = route;
    this.chunk.rowMoved(this, previous);
    this.chunk.queue.rowMoved(this, previous);
  }

  withdraw(reason: string): void {
    this.#withdrawnFor = reason;
  }

  noteRequest(nowMs: number): void {
    this.#requestedAt = Math.floor(nowMs / 1000);
  }

  countAttempt(): void {
    this.row.attempts = this.attempts + 1;
    this.row.sentAt = this.#requestedAt;
  }

  /** It got this version of its campaign's message, or may have. */
  noteVersion(version: number): void {
    if (version > 0) this.row.version = version;
  }

  /** Adds time in which the row may not be sent to its retry window, if that has begun. */
  lengthenRetryWindow(byMs: number): void {
    const { row } = this;
    if (row.firstTriedAt !== undefined) row.retryWindowMs = this.retriesEndMs - row.firstTriedAt + Math.ceil(byMs);
  }

  /** The row keeps this route from now on, so that nobody is sent to on both. */
  noteMaybeSent(route: number, version: number): void {
    this.noteVersion(version);
    this.row.maybeSent = true;
    this.row.route = route;
  }

  /** Notes a failure that is worth a retry. The first starts its retry window, and its message's own lifetime. */
  noteFailure(failure: NonNullable<Row['failure']>, sentAtMs: number, nextRoute: number): void {
    const { row, campaign } = this;
    row.failure = failure;
    row.route = nextRoute;
    if (row.firstTriedAt !== undefined) return;
    row.firstTriedAt = Math.floor(sentAtMs);
    if (campaign.expires(row)) return;
    const { ownLifetimeMs = Number.POSITIVE_INFINITY, ownExpiresAtMs = Number.POSITIVE_INFINITY } =
      campaign.ownLifetime(row);
    row.deadline = Math.min(this.deadlineMs, row.firstTriedAt + ownLifetimeMs, ownExpiresAtMs);
  }
}
