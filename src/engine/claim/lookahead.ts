import { overdueQueue, type Want } from '../../store/queue/chunks.js';
import { mark } from '../../store/queue/marks.js';
import { queueOf } from '../../store/queue/queues.js';
import { blockSize, isFanout, type Row } from '../../store/rows/row.js';
import type { Single } from '../../store/singles/singles.js';
import type { Timing } from '../options.js';
import type { Parts } from '../parts.js';
import type { ActiveCampaign } from './active-campaign.js';
import type { ActiveSet } from './active-set.js';
import type { LocalQueue } from './local-queue.js';

/** Streams assumed free before the first connection is up, so that a small send needs no second commit. */
const coldStreams = 100;
/** Single sends that one queue takes as they come. The rest wait in the store, where any worker can claim them. */
const maxHeldSingles = 10_000;
/** Ten blocks, which keeps the commit that expires them short. */
const overdueRowsPerClaim = 10 * blockSize;
/** Up to this many queues of one kind each get a margin of their own. More share one budget. */
const maxQueuesWithMargin = 4;

/** The rows that a queue is about to send. It may be a fraction of one. */
interface Need {
  queue: LocalQueue;
  need: number;
}

/** How many of a queue's rows should be intended. */
interface IntentTarget {
  queue: LocalQueue;
  target: number;
}

/** One row more, so that a slow queue has its next row cleared before it is due. */
const withMargin = (need: number) => Math.ceil(need) + 1;

/**
 * Decides how far ahead of the gate each queue claims rows and records its intent to send them.
 *
 * A row may only be written to FCM once its intent is in the store, so too little intent leaves the gate waiting for
 * commits. But a crash leaves every intended row in doubt, so there must be no more than is about to be used: what could
 * be in flight at once, and what the queue is likely to send within `intentMs`. Twice that is kept claimed.
 * This bounds the rows in doubt in total, and not only for each campaign.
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
    for (const { queue, need } of this.#needs(monotonicMs)) {
      const target = withMargin(need);
      if (queue.moreInStore && queue.size < target)
        wants.push({
          campaign: queue.campaign.id,
          queue: queue.id,
          rows: 2 * target - queue.size,
          version: queue.campaign.version,
        });
    }
    for (const { id, overdue, version } of this.#activeSet.campaigns)
      if (overdue) wants.push({ campaign: id, queue: overdueQueue, rows: overdueRowsPerClaim, version });
    return wants;
  }

  /** Whether some queue is running out of intended rows, and has waiting ones to replace them. */
  shortOfIntent(monotonicMs: number): boolean {
    return this.#intentTargets(monotonicMs).some(
      ({ queue, target }) => queue.waiting > 0 && queue.intended < target / 3,
    );
  }

  /** Puts the intent for each queue's next rows in the commit buffer. */
  intend(monotonicMs: number): void {
    for (const { queue, target } of this.#intentTargets(monotonicMs)) {
      for (let next = queue.firstWaiting; next && queue.intended < target; next = queue.firstWaiting) {
        if (next.suppressed) this.#parts.settler.skipSuppressed(next);
        else this.#parts.commitBuffer.intend(next, this.#routeOf(next.row));
      }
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
    const needOf = this.#estimator(1, monotonicMs);
    const marks = new Map<Row, number>();
    for (const [id, rows] of byQueue) {
      const queue = campaign.queue(id);
      regulate(queue);
      if (!queue.open || queue.moreInStore || queue.size + rows.length > maxHeldSingles) continue;
      // New rows must not overtake older ones that are not cleared yet.
      const room = queue.size > queue.cleared ? 0 : withMargin(needOf(queue)) - queue.size;
      // A group that is nearly within the target is intended whole, since the rest would need a commit at once.
      const intended = rows.length <= room + Math.min(rows.length, blockSize) / 2 ? rows.length : room;
      rows.forEach((row, index) => {
        // One with a replace key is only cleared after a look at the store, which follows a commit.
        marks.set(
          row,
          index < intended && row.replaceKey === undefined ? mark.intended + this.#routeOf(row) : mark.waiting,
        );
      });
    }
    return marks;
  }

  #needs(monotonicMs: number): Need[] {
    const queues = this.#activeSet.queues.filter(({ busy }) => busy);
    const needOf = this.#estimator(queues.length, monotonicMs);
    return queues.map((queue) => ({ queue, need: needOf(queue) }));
  }

  /** Estimates how many rows a queue is about to send, when `rivals` queues share the gate, itself included. */
  #estimator(rivals: number, monotonicMs: number): (queue: LocalQueue) => number {
    const { pacer, routing } = this.#parts;
    const seconds = this.#intentMs / 1000;
    const credit = Math.max(0, pacer.gate.available(monotonicMs));
    const streams = routing.channels.reduce((sum, [channel]) => sum + channel.free(), 0);
    const atOnce = Math.min(credit, Math.max(streams, coldStreams));
    const gateAllows = credit + pacer.gate.ratePerSecond * seconds;
    return (queue) => {
      const likely = atOnce / rivals + queue.ratePerSecond(monotonicMs) * seconds;
      const overdraft = queue.trafficClass === 'urgentSingles' ? pacer.overdraft : 0;
      return Math.min(Math.min(likely, gateAllows) + overdraft, queue.allowance(monotonicMs, this.#intentMs));
    };
  }

  /** Queues of different kinds are held back by different things, so one kind must not use up another's intent. */
  #intentTargets(monotonicMs: number): IntentTarget[] {
    const byKind = new Map<number, Need[]>();
    for (const need of this.#needs(monotonicMs)) {
      const needs = byKind.get(need.queue.id) ?? [];
      byKind.set(need.queue.id, needs);
      needs.push(need);
    }
    return [...byKind.values()].flatMap((needs) =>
      needs.length > maxQueuesWithMargin
        ? this.#shareIntent(needs)
        : needs.map(({ queue, need }) => ({ queue, target: withMargin(need) })),
    );
  }

  /** Shares one budget between many queues, giving first to those that the scheduler will serve first. */
  #shareIntent(needs: readonly Need[]): IntentTarget[] {
    const budget = Math.ceil(needs.reduce((sum, { need }) => sum + need, 0)) + maxQueuesWithMargin;
    let free = needs.reduce((left, { queue }) => left - queue.intended, budget);
    // Topping up row by row would cost a commit for each.
    if (free < budget / 3) return [];
    const able = needs.filter(
      ({ queue, need }) => queue.waiting > 0 && need > 0 && queue.limitWaitMs <= this.#intentMs,
    );
    const { scheduler } = this.#parts.pacer;
    able.sort((a, b) => scheduler.timeOf(a.queue) - scheduler.timeOf(b.queue));
    const targets: IntentTarget[] = [];
    for (const { queue, need } of able) {
      const more = Math.min(free, queue.waiting, Math.max(1, Math.round(need)) - queue.intended);
      if (more <= 0) continue;
      targets.push({ queue, target: queue.intended + more });
      free -= more;
    }
    return targets;
  }

  #routeOf(row: Row): number {
    return this.#parts.routing.routeOf(row, this.#countDetour);
  }

  readonly #countDetour = (): void => this.#parts.meter.countDetour();
}
