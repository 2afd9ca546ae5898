// The rows that this process holds. Each goes waiting → cleared (its intent is recorded) → out → done.
import type { Gate } from '../policy/gate.js';
import { defaultRetryWindowMs } from '../policy/retry.js';
import type { Chunk } from '../store/chunks.js';
import { type Address, kindOfQueue, mark, type Row } from '../store/rows.js';
import type { ActiveCampaign } from './active-campaign.js';
import { Queue } from './queue.js';

export class QueuedRow {
  /** In flight, or refused and kept back by its campaign's guard. */
  out = false;
  /** Why it was withdrawn while it was out. It is then not sent again. */
  withdrawn: string | undefined = undefined;
  /** 1 on a rollout's new path. */
  path = 0;

  constructor(
    readonly row: Row,
    readonly chunk: HeldChunk,
    readonly index: number,
  ) {}

  get done(): boolean {
    return this.chunk.marks[this.index] === mark.done;
  }

  get address(): Address {
    return { block: this.row.home ?? this.chunk.block, slot: this.row.slot ?? this.index };
  }

  get deadline(): number {
    return this.row.deadline ?? this.chunk.deadline;
  }

  get retriesEndMs(): number {
    return (this.row.firstTriedAt ?? Number.POSITIVE_INFINITY) + (this.row.retryWindowMs ?? defaultRetryWindowMs);
  }

  /** From this time on it is not sent. */
  get endMs(): number {
    return Math.min(this.deadline, this.retriesEndMs);
  }
}

export class HeldChunk {
  readonly id: number;
  readonly block: number;
  readonly ownsBlock: boolean;
  readonly deadline: number;
  readonly marks: Buffer;
  /** Those that were not done when it was claimed. */
  readonly entries: QueuedRow[] = [];
  remaining: number;
  out = 0;
  /** It goes back to the store as soon as none of its rows is out. */
  releasing = false;

  constructor(
    chunk: Chunk,
    readonly flow: LocalQueue,
  ) {
    ({ id: this.id, block: this.block, ownsBlock: this.ownsBlock, deadline: this.deadline } = chunk);
    this.marks = chunk.marks ? Buffer.from(chunk.marks, 'latin1') : Buffer.alloc(chunk.rows.length, mark.waiting);
    chunk.rows.forEach((row, index) => {
      if (this.marks[index] !== mark.done) this.entries.push(new QueuedRow(row, this, index));
    });
    this.remaining = this.entries.length;
  }
}

const rateMemoryMs = 250;

/** One queue of one campaign. */
export class LocalQueue {
  readonly lane: number;
  readonly retry: boolean;
  readonly fanout: boolean;
  readonly chunks = new Set<HeldChunk>();
  readonly waiting = new Queue<QueuedRow>();
  readonly cleared = new Queue<QueuedRow>();
  /** Rows whose intent is in a commit that has not returned. */
  clearing = 0;
  /** The store is thought to have a chunk that is due. */
  more = false;
  /** Nothing holds it back but rates. */
  open = false;
  /** The rates that it must keep to besides the gate's. */
  caps: Gate[] = [];
  #rate = 0;
  #rateAtMs = 0;

  constructor(
    readonly job: ActiveCampaign,
    readonly queue: number,
  ) {
    ({ lane: this.lane, retry: this.retry, fanout: this.fanout } = kindOfQueue(queue));
  }

  get size(): number {
    return this.waiting.length + this.clearing + this.cleared.length;
  }

  /** The rows a second that it has lately been giving out, counting `taken` more now. */
  ratePerSecond(nowMs: number, taken = 0): number {
    this.#rate = this.#rate * Math.exp((this.#rateAtMs - nowMs) / rateMemoryMs) + (taken * 1000) / rateMemoryMs;
    this.#rateAtMs = nowMs;
    return this.#rate;
  }

  /** What its caps and its campaign's canary allow now and in the next `aheadMs`. */
  allowance(nowMs: number, aheadMs = 0): number {
    let allowed = this.job.canaryAllowance(nowMs);
    for (const cap of this.caps)
      allowed = Math.min(allowed, cap.available(nowMs) + (cap.ratePerSecond * aheadMs) / 1000);
    return Math.max(0, allowed);
  }
}
