import { overdueQueue, type Want } from '../store/chunks.js';
import { blockSize, isFanout, mark, queueOf, type Row } from '../store/rows.js';
import type { Single } from '../store/singles.js';
import type { ActiveCampaign } from './active-campaign.js';
import type { ActiveSet } from './active-set.js';
import type { LocalQueue } from './local-queue.js';
import type { Timing } from './options.js';
import type { Parts } from './parts.js';

/** Streams assumed free before the first connection is up, so that a small send needs no second commit. */
const coldStreams = 100;
/** Single sends that one queue takes as they come. The rest wait in the store, where any worker can claim them. */
const maxHeldSingles = 10_000;
/** Ten blocks, which keeps the commit that expires them short. */
const overdueRowsPerClaim = 10 * blockSize;

/**
 * Decides how far ahead of the gate each queue claims rows and records its intent to send them.
 *
 * A row may only be written to FCM once its intent is in the store, so too little intent leaves the gate waiting for
 * commits. But a crash leaves every intended row in doubt, so there must be no more than is about to be used: what could
 * be in flight at once, and what the queue is likely to send within `intentMs`. Twice that is kept claimed.
 */
export class Lookahead {
  readonly #parts: Parts;
  readonly #activeSet: ActiveSet;
  readonly #intentMs: number;

  constructor(parts: Parts, activeSet: ActiveSet, { intentMs }: Timing) {
    this.#parts = parts;
    this.#activeSet = activeSet;
    this.#intentMs = intentMs;
  }

  /** What to claim from the store. */
  wants(monotonicMs: number): Want[] {
    const wants: Want[] = [];
    for (const { queue, target } of this.#targets(monotonicMs)) {
      if (queue.moreInStore && queue.size < target)
        wants.push({ campaign: queue.campaign.id, queue: queue.id, rows: 2 * target - queue.size });
    }
    for (const { id, overdue } of this.#activeSet.campaigns)
      if (overdue) wants.push({ campaign: id, queue: overdueQueue, rows: overdueRowsPerClaim });
    return wants;
  }

  /** Whether some queue is running out of intended rows, and has waiting ones to replace them. */
  shortOfIntent(monotonicMs: number): boolean {
    return this.#targets(monotonicMs).some(({ queue, target }) => queue.waiting > 0 && queue.intended < target / 3);
  }

  /** Puts the intent for each queue's next rows in the commit buffer. */
  intend(monotonicMs: number): void {
    for (const { queue, target } of this.#targets(monotonicMs)) {
      for (let next = queue.firstWaiting; next && queue.intended < target; next = queue.firstWaiting)
        this.#parts.commitBuffer.intend(next, this.#pathOf(next.row));
    }
  }

  /**
   * The mark to store with each new single send that this process takes on the spot, which saves a claim, and a commit
   * too if the mark is an intent. Those without a mark are left in the store for any worker.
   */
  marksForNew(
    campaign: ActiveCampaign,
    singles: readonly Single[],
    regulate: (queue: LocalQueue) => void,
    monotonicMs: number,
  ): Map<Row, number> {
    const byQueue = new Map<number, Row[]>();
    for (const { row, lane } of singles) {
      const id = queueOf({ lane, retry: false, fanout: isFanout(row) });
      const rows = byQueue.get(id) ?? [];
      byQueue.set(id, rows);
      rows.push(row);
    }
    const marks = new Map<Row, number>();
    for (const [id, rows] of byQueue) {
      const queue = campaign.queue(id);
      regulate(queue);
      if (!queue.open || queue.moreInStore || queue.size + rows.length > maxHeldSingles) continue;
      // New rows must not overtake older ones that are not cleared yet.
      const room = queue.size > queue.cleared ? 0 : this.#target(queue, 1, monotonicMs) - queue.size;
      // A group that is nearly within the target is intended whole, since the rest would need a commit at once.
      const intended = rows.length <= room + Math.min(rows.length, blockSize) / 2 ? rows.length : room;
      rows.forEach((row, index) => {
        marks.set(row, index < intended ? mark.intended + this.#pathOf(row) : mark.waiting);
      });
    }
    return marks;
  }

  #targets(monotonicMs: number): { queue: LocalQueue; target: number }[] {
    const queues = this.#activeSet.queues.filter(({ busy }) => busy);
    return queues.map((queue) => ({ queue, target: this.#target(queue, queues.length, monotonicMs) }));
  }

  /** How many of a queue's rows should be intended, when it shares the gate with `rivals` queues, itself included. */
  #target(queue: LocalQueue, rivals: number, monotonicMs: number): number {
    const { pacer, routing } = this.#parts;
    const seconds = this.#intentMs / 1000;
    const credit = pacer.gate.available(monotonicMs);
    const streams = routing.links.reduce((sum, [link]) => sum + link.free(), 0);
    const atOnce = Math.min(credit, Math.max(streams, coldStreams));
    const likely = atOnce / rivals + queue.ratePerSecond(monotonicMs) * seconds;
    const gateAllows = credit + pacer.gate.ratePerSecond * seconds;
    return Math.ceil(Math.min(likely, gateAllows, queue.allowance(monotonicMs, this.#intentMs))) + 1;
  }

  #pathOf(row: Row): number {
    return this.#parts.routing.pathOf(row, this.#countDetour);
  }

  readonly #countDetour = (): void => this.#parts.meter.countDetour();
}
