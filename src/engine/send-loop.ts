import { messageOf } from '../contract/errors.js';
import type { Answers } from '../fcm/transport.js';
import { BrokenInvariant, invariant } from '../invariant.js';
import { DeviceLimit } from '../policy/device-limit.js';
import { type Contender, Scheduler, urgentLane } from '../policy/lanes.js';
import { minRetryDelayMs } from '../policy/retry.js';
import { isFanout } from '../store/rows.js';
import { meaningOf } from './answer-meanings.js';
import { routeOfPath } from './lease.js';
import type { Link } from './link.js';
import type { LocalQueue } from './local-queue.js';
import type { Parts } from './parts.js';
import type { QueuedRow } from './queued-row.js';

/** Streams that other lanes leave free, so that an urgent message never waits for a connection. */
const urgentStreams = 20;
/** Night hours are taken to begin this early, so that a request on its way does not land in them. */
const nightMarginMs = 1000;

/** What one link may take in this pass, and what it has been given. */
interface Batch {
  link: Link;
  freeStreams: number;
  /** Of the free streams, those that only the urgent lane may use. */
  reserved: number;
  rows: QueuedRow[];
  bodies: string[];
}

/** One reading of both clocks: the store's, which deadlines are on, and the monotonic one, which rates are on. */
export interface Instant {
  nowMs: number;
  monotonicMs: number;
}

/**
 * Takes cleared rows to the wire, and their answers to the settler.
 *
 * In each pass the scheduler gives turns to queues until the gate's credit, the free streams or the rows run out. Every
 * row gets its last checks in `#take`, just before it is encoded. Each link is then handed its requests as one batch.
 */
export class SendLoop {
  /** The rows in flight, by request id. */
  readonly #requests = new Map<number, QueuedRow>();
  #nextId = 0;
  /** Requests with a lower id were sent under a lease that has been lost, and their answers are ignored. */
  #firstIdOfLease = 0;
  #shortOfStreams = false;
  readonly #scheduler = new Scheduler();
  readonly #deviceLimit = new DeviceLimit();
  readonly #parts: Parts;
  readonly #urgentStreams: number;

  constructor(parts: Parts, takesUrgent: boolean) {
    this.#parts = parts;
    this.#urgentStreams = takesUrgent ? urgentStreams : 0;
  }

  get inFlight(): number {
    return this.#requests.size;
  }

  /** The id that the next request will have. */
  get nextId(): number {
    return this.#nextId;
  }

  /** The last pass left rows for want of streams, so an answer is worth another pass. */
  get shortOfStreams(): boolean {
    return this.#shortOfStreams;
  }

  pass(queues: readonly LocalQueue[], instant: Instant): void {
    const { pacer, meter } = this.#parts;
    const { monotonicMs } = instant;
    let credit = pacer.gate.available(monotonicMs);
    const demand = queues.reduce((sum, queue) => sum + Math.min(queue.size, queue.allowance(monotonicMs)), 0);
    const batches = this.#openBatches(Math.min(credit, demand));

    // The queues whose first row needs a link that has no stream left.
    const stuck = new Set<LocalQueue>();
    const ready = (queue: LocalQueue) => {
      if (queue.cleared === 0 || stuck.has(queue)) return 0;
      const streams = batches.reduce((sum, batch) => sum + streamsFor(queue, batch), 0);
      return Math.min(queue.cleared, queue.allowance(monotonicMs), streams);
    };
    const contenders = queues
      .filter(({ cleared }) => cleared > 0)
      .map((queue): Contender & { queue: LocalQueue } => ({
        queue,
        lane: queue.lane,
        retry: queue.retry,
        account: queue.campaign.account,
        ready: () => ready(queue),
      }));
    while (credit > 0) {
      const turn = this.#scheduler.next(contenders, credit, pacer.probing);
      if (!turn) break;
      const [{ queue }, allowed] = turn;
      const clearedBefore = queue.cleared;
      const sent = this.#take(queue, allowed, batches, instant);
      if (sent < allowed) stuck.add(queue);
      credit -= sent;
      pacer.spend(queue, sent, monotonicMs);
      queue.campaign.countSent(sent, monotonicMs);
      queue.countTaken(clearedBefore - queue.cleared, monotonicMs);
      meter.countSent(queue.lane, sent);
    }
    for (const batch of batches) this.#send(batch);

    const left = queues.filter((queue) => queue.cleared > 0 && queue.allowance(monotonicMs) > 0);
    this.#shortOfStreams = credit > 0 && left.length > 0;
    if (credit <= 0) for (const { lane } of left) meter.noteGated(lane);
  }

  answers({ ids, verdicts, latenciesMs }: Answers): void {
    const { settler, meter, routing } = this.#parts;
    ids.forEach((id, index) => {
      if (id < this.#firstIdOfLease) return;
      const queued = this.#requests.get(id);
      const verdict = verdicts[index];
      const latencyMs = latenciesMs[index];
      invariant(queued?.state === 'inFlight', 'a request is answered once, while its row is in flight');
      invariant(verdict !== undefined && latencyMs !== undefined, 'an answer has a verdict and a latency');
      this.#requests.delete(id);
      if (meaningOf(verdict).rate !== 'unsent')
        meter.count(id, queued, verdict, latencyMs, routing.watches(queued.path));
      settler.answer(id, queued, verdict, latencyMs);
    });
  }

  /** After a lost lease, the rows in flight are no longer this process's to settle. */
  abandonRequests(): void {
    this.#requests.clear();
    this.#firstIdOfLease = this.#nextId;
  }

  /** Also tells each link how many requests to be ready for. */
  #openBatches(wanted: number): Batch[] {
    return this.#parts.routing.links.map(([link, share]) => {
      link.want(wanted * share > 0 ? Math.ceil(wanted * share) + this.#urgentStreams : 0);
      const freeStreams = link.free();
      // A small pool keeps no more than a tenth of its streams back.
      const reserved = Math.min(this.#urgentStreams, Math.floor((freeStreams + link.inFlight) / 10));
      return { link, freeStreams, reserved, rows: [], bodies: [] };
    });
  }

  /** Adds up to `max` of the queue's rows to the batches. Those that must not go now leave it, and use no credit. */
  #take(queue: LocalQueue, max: number, batches: Batch[], { nowMs, monotonicMs }: Instant): number {
    const { settler, routing } = this.#parts;
    const { campaign } = queue;
    let taken = 0;
    for (let queued = queue.firstCleared; queued && taken < max; queued = queue.firstCleared) {
      const { row, path } = queued;
      const morningMs = campaign.nightEndsAtMs?.(row.zone, nowMs + nightMarginMs);
      const link = routing.linkOf(path);
      const batch = batches.find((candidate) => candidate.link === link);
      if (nowMs >= queued.endMs) settler.expire(queued);
      else if (morningMs !== undefined) settler.postponeOvernight(queued, nowMs, morningMs);
      // Its path belongs to workers in another region.
      else if (!batch) settler.postpone(queued, routing.split ? 0 : nowMs + minRetryDelayMs, routeOfPath(path));
      // A rollout's new route is down. A row that was never tried on it takes the usual one when it is next claimed.
      else if (batch.link !== routing.usual && !batch.link.usable)
        settler.postpone(queued, row.path === undefined ? 0 : nowMs + minRetryDelayMs);
      else if (streamsFor(queue, batch) === 0) break;
      else if (!campaign.template && !isFanout(row) && !this.#deviceLimit.take(row.target, monotonicMs))
        settler.postpone(queued, this.#deviceLimit.nextTurnMs(`${queue.lane} ${row.target}`, nowMs));
      else if (this.#add(queued, batch, nowMs)) taken++;
    }
    return taken;
  }

  /** Returns false, and fails the row, if its message cannot be rendered. */
  #add(queued: QueuedRow, batch: Batch, nowMs: number): boolean {
    try {
      batch.bodies.push(queued.campaign.encode(queued, nowMs));
    } catch (error) {
      if (error instanceof BrokenInvariant) throw error;
      this.#parts.commitBuffer.settle(queued, { outcome: 'failed', reason: 'template', detail: messageOf(error) });
      return false;
    }
    queued.moveTo('inFlight');
    batch.rows.push(queued);
    batch.freeStreams--;
    return true;
  }

  #send({ link, rows, bodies }: Batch): void {
    if (rows.length === 0) return;
    const firstId = this.#nextId;
    for (const queued of rows) this.#requests.set(this.#nextId++, queued);
    link.send({ firstId, bodies, notAfter: this.#parts.pacer.notAfterMs });
  }
}

function streamsFor({ lane }: LocalQueue, { freeStreams, reserved }: Batch): number {
  return Math.max(0, lane === urgentLane ? freeStreams : freeStreams - reserved);
}
