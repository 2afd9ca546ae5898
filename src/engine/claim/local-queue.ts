import Denque from 'denque';
import type { Gate } from '../../policy/gate.js';
import { type TrafficClass, trafficClassOf } from '../../policy/lanes.js';
import { invariant } from '../../runtime/invariant.js';
import type { Chunk } from '../../store/queue/chunks.js';
import { kindOfQueue } from '../../store/queue/queues.js';
import type { ActiveCampaign } from './active-campaign.js';
import { HeldChunk } from './held-chunk.js';
import { isOut, type QueuedRow, type RowState } from './queued-row.js';

/** The time over which a queue's recent rate fades. It is about as long as intent is recorded ahead. */
const rateMemoryMs = 250;

/** The rows that are in one state, in order. A row that leaves from the middle is only dropped later, in bulk. */
class Line {
  #rows = new Denque<QueuedRow>();
  #size = 0;
  readonly #state: RowState;

  constructor(state: RowState) {
    this.#state = state;
  }

  get size(): number {
    return this.#size;
  }

  get first(): QueuedRow | undefined {
    return this.#rows.peekFront();
  }

  add(queued: QueuedRow, place: 'first' | 'last'): void {
    this.#size++;
    if (place === 'first') this.#rows.unshift(queued);
    else this.#rows.push(queued);
  }

  /** Call it once a row of this line has moved to another state. */
  dropLeaver(): void {
    this.#size--;
    while (this.first && this.first.state !== this.#state) this.#rows.shift();
    if (this.#rows.length > 2 * this.#size)
      this.#rows = new Denque(this.#rows.toArray().filter(({ state }) => state === this.#state));
  }
}

/**
 * The part of one of a campaign's queues that this process holds. A campaign has a queue for first tries and one for
 * retries, and the same again for topics, because each is claimed and paced by itself.
 */
export class LocalQueue {
  readonly lane: number;
  readonly trafficClass: TrafficClass;
  readonly retry: boolean;
  readonly fanout: boolean;
  readonly #chunks = new Set<HeldChunk>();
  readonly #waiting = new Line('waiting');
  readonly #cleared = new Line('cleared');
  #intending = 0;
  #inFlight = 0;
  #moreInStore = false;
  #rateLimits: readonly Gate[] | undefined;
  #recent = { ratePerSecond: 0, atMs: 0 };

  constructor(
    readonly campaign: ActiveCampaign,
    /** The queue's number in the store. */
    readonly id: number,
  ) {
    const kind = kindOfQueue(id);
    this.lane = kind.lane;
    this.trafficClass = trafficClassOf(kind.lane, campaign.isSingles);
    this.retry = kind.retry;
    this.fanout = kind.fanout;
  }

  get chunks(): ReadonlySet<HeldChunk> {
    return this.#chunks;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  get cleared(): number {
    return this.#cleared.size;
  }

  /** The unsent rows whose intent is recorded, or about to be. A crash would leave them in doubt. */
  get intended(): number {
    return this.#intending + this.#cleared.size;
  }

  get inFlight(): number {
    return this.#inFlight;
  }

  /** The rows that are yet to be sent from here. */
  get size(): number {
    return this.waiting + this.intended;
  }

  get firstWaiting(): QueuedRow | undefined {
    return this.#waiting.first;
  }

  get firstCleared(): QueuedRow | undefined {
    return this.#cleared.first;
  }

  /** The store is thought to have a chunk of this queue that is due. */
  get moreInStore(): boolean {
    return this.#moreInStore;
  }

  /** Nothing holds it back but rates. */
  get open(): boolean {
    return this.#rateLimits !== undefined;
  }

  /** It is open, and has rows to send, here or in the store. */
  get busy(): boolean {
    return this.open && (this.size > 0 || this.#moreInStore);
  }

  /** The rates that it must keep to besides the gate's. */
  get rateLimits(): readonly Gate[] {
    return this.#rateLimits ?? [];
  }

  /** Opens it under these rate limits, or closes it if given `undefined`. */
  regulate(rateLimits: readonly Gate[] | undefined): void {
    this.#rateLimits = rateLimits;
  }

  expectMore(moreInStore: boolean): void {
    this.#moreInStore = moreInStore;
  }

  hold(chunk: Chunk): HeldChunk {
    const held = new HeldChunk(chunk, this);
    this.#chunks.add(held);
    return held;
  }

  /** Forgets a chunk that a commit is about to delete or give back. */
  drop(chunk: HeldChunk): void {
    invariant(this.#chunks.delete(chunk), 'a chunk leaves its queue once');
    invariant(this.#chunks.size > 0 || this.size + this.#inFlight === 0, 'a queue with no chunks has no rows');
  }

  /** Only `QueuedRow.moveTo` calls this. */
  rowMoved(queued: QueuedRow, previous: RowState): void {
    if (previous === 'waiting') this.#waiting.dropLeaver();
    else if (previous === 'intending') this.#intending--;
    else if (previous === 'cleared') this.#cleared.dropLeaver();
    else if (previous === 'inFlight') this.#inFlight--;

    const { state } = queued;
    if (state === 'waiting') this.#waiting.add(queued, 'last');
    else if (state === 'intending') this.#intending++;
    else if (state === 'cleared') this.#cleared.add(queued, isOut(previous) ? 'first' : 'last');
    else if (state === 'inFlight') this.#inFlight++;
  }

  /** The rows a second that have lately left it at the gate. */
  ratePerSecond(monotonicMs: number): number {
    return this.#recent.ratePerSecond * Math.exp((this.#recent.atMs - monotonicMs) / rateMemoryMs);
  }

  countTaken(rows: number, monotonicMs: number): void {
    const ratePerSecond = this.ratePerSecond(monotonicMs) + (rows * 1000) / rateMemoryMs;
    this.#recent = { ratePerSecond, atMs: monotonicMs };
  }

  /** The requests that its rate limits and its campaign's canary allow now and in the next `aheadMs`. */
  allowance(monotonicMs: number, aheadMs = 0): number {
    let allowed = this.campaign.canaryAllowance(monotonicMs);
    for (const limit of this.rateLimits)
      allowed = Math.min(allowed, limit.available(monotonicMs) + (limit.ratePerSecond * aheadMs) / 1000);
    return Math.max(0, allowed);
  }

  /** How long after the last `allowance` its rate limits will let one more request go. */
  get limitWaitMs(): number {
    return this.rateLimits.reduce((longest, limit) => Math.max(longest, limit.waitMs()), 0);
  }
}
