import { messageOf } from '../../contract/errors.js';
import type { Answers } from '../../fcm/transport.js';
import { DeviceLimit } from '../../policy/device-limit.js';
import { minRetryDelayMs } from '../../policy/retry.js';
import type { Contender } from '../../policy/scheduler.js';
import { BrokenInvariant, invariant } from '../../runtime/invariant.js';
import { isFanout } from '../../store/rows/row.js';
import type { LocalQueue } from '../claim/local-queue.js';
import type { QueuedRow } from '../claim/queued-row.js';
import type { Parts } from '../parts.js';
import { meaningOf } from '../settle/answer-meanings.js';
import type { Channel } from './channel.js';
import { nameOfRoute, oldRoute } from './routing.js';

/** Streams that all else leaves free, so that an urgent single send never waits for a connection. */
const urgentStreams = 20;
/** Night hours are taken to begin this early, so that a request on its way does not land in them. */
const nightMarginMs = 1000;

/** What one channel may take in this pass, and what it has been given. */
interface Batch {
  channel: Channel;
  freeStreams: number;
  /** Of the free streams, those that only urgent single sends may use. */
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
 * row gets its last checks in `#take`, just before it is encoded. Each channel is then handed its requests as one batch.
 */
export class SendLoop {
  /** The rows in flight, by request id. */
  readonly #requests = new Map<number, QueuedRow>();
  #nextId = 0;
  /** Requests with a lower id were sent under a lease that has been lost, and their answers are only counted. */
  #firstIdOfLease = 0;
  #shortOfStreams = false;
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
    const urgent = queues.filter(isUrgentSingles);
    // Urgent single sends do not wait for the gate's next credit, but borrow it.
    const budget = () =>
      pacer.gate.available(monotonicMs) + (urgent.some(({ cleared }) => cleared > 0) ? pacer.overdraft : 0);
    const demand = queues.reduce((sum, queue) => sum + Math.min(queue.size, queue.allowance(monotonicMs)), 0);
    const urgentRows = urgent.reduce((sum, { cleared }) => sum + cleared, 0);
    const batches = this.#openBatches(queues, Math.min(budget(), demand), urgentRows);

    // The queues whose first row needs a channel that has no stream left.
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
        trafficClass: queue.trafficClass,
        retry: queue.retry,
        campaign: queue.campaign,
        ready: () => ready(queue),
      }));
    while (budget() > 0) {
      const turn = pacer.scheduler.next(contenders, budget(), pacer.probing, pacer.guaranteed);
      if (!turn) break;
      const { queue } = turn.contender;
      const clearedBefore = queue.cleared;
      const { sent, credit } = this.#take(queue, turn.requests, batches, instant);
      if (credit < turn.requests) stuck.add(queue);
      pacer.gate.spend(credit);
      pacer.spendLimits(queue, sent, monotonicMs);
      queue.campaign.countSent(sent, monotonicMs);
      queue.countTaken(clearedBefore - queue.cleared, monotonicMs);
      meter.countSent(queue.trafficClass, sent, credit);
    }
    for (const batch of batches) this.#send(batch);

    const left = queues.filter((queue) => queue.cleared > 0 && queue.allowance(monotonicMs) > 0);
    const hasCredit = budget() > 0;
    this.#shortOfStreams = hasCredit && left.length > 0;
    // Half of the overdraft is a warning that this worker's share is too small, before any urgent send has to wait.
    if (urgentRows > 0 && pacer.gate.available(monotonicMs) < -pacer.overdraft / 2) meter.noteGated('urgentSingles');
    if (hasCredit) return;
    for (const queue of queues)
      if (queue.size > 0 && queue.allowance(monotonicMs) > 0) meter.noteGated(queue.trafficClass);
  }

  answers({ ids, verdicts, latenciesMs }: Answers): void {
    const { settler, meter, routing } = this.#parts;
    ids.forEach((id, index) => {
      const verdict = verdicts[index];
      const latencyMs = latenciesMs[index];
      invariant(verdict !== undefined && latencyMs !== undefined, 'an answer has a verdict and a latency');
      const meaning = meaningOf(verdict);
      const wasSent = meaning.rate !== 'unsent';
      if (wasSent) meter.count(id, verdict, latencyMs);
      if (id < this.#firstIdOfLease) return;
      const queued = this.#requests.get(id);
      invariant(queued?.state === 'inFlight', 'a request is answered once, while its row is in flight');
      this.#requests.delete(id);
      const suspectsRoute = typeof verdict !== 'string' && routing.mayBeAtFault(queued, meaning);
      if (wasSent) meter.sample(id, queued, suspectsRoute ? 'suspect' : meaning.rate, latencyMs);
      if (wasSent && routing.isGuarded(queued.route)) meter.countForGuards(meaning, latencyMs);
      if (suspectsRoute) settler.retry(queued, verdict, latencyMs, oldRoute);
      else settler.answer(id, queued, verdict, latencyMs);
    });
  }

  /** After a lost lease, the rows in flight are no longer this process's to settle. */
  abandonRequests(): void {
    this.#requests.clear();
    this.#firstIdOfLease = this.#nextId;
  }

  /** Also tells each channel how many requests to be ready for. */
  #openBatches(queues: readonly LocalQueue[], wanted: number, urgentRows: number): Batch[] {
    const { routing } = this.#parts;
    return routing.channels.map(([channel, share]) => {
      // A retry keeps its route even when that has no share of the traffic, and its queue waits behind it.
      const isNext = ({ firstCleared }: LocalQueue) =>
        firstCleared && routing.channelOf(firstCleared.route) === channel;
      const requests = share === 0 && queues.some(isNext) ? Math.min(wanted, 1) : Math.ceil(wanted * share);
      channel.want(requests > 0 ? requests + this.#urgentStreams : 0);
      const freeStreams = channel.free();
      // A small pool keeps no more than a tenth of its streams back.
      const reserve = Math.min(this.#urgentStreams, Math.floor((freeStreams + channel.inFlight) / 10));
      // Urgent sends that could fill every stream need no reserve, and with one they would starve the other classes.
      const reserved = urgentRows >= freeStreams ? 0 : reserve;
      return { channel, freeStreams, reserved, rows: [], bodies: [] };
    });
  }

  /**
   * Adds the queue's rows to the batches, until they have used `maxCredit`. Those that must not go now leave the queue and
   * use none, except that a row which a slow route turns away uses its credit, or the whole queue would be turned over.
   */
  #take(queue: LocalQueue, maxCredit: number, batches: Batch[], { nowMs, monotonicMs }: Instant) {
    const { settler, routing } = this.#parts;
    const { campaign } = queue;
    let sent = 0;
    let turnedAway = 0;
    for (let queued = queue.firstCleared; queued && sent + turnedAway < maxCredit; queued = queue.firstCleared) {
      const { row, route } = queued;
      const morningMs =
        campaign.nightEndsAtMs?.(row.zone, nowMs) ?? campaign.nightEndsAtMs?.(row.zone, nowMs + nightMarginMs);
      const channel = routing.channelOf(route);
      const batch = batches.find((candidate) => candidate.channel === channel);
      if (nowMs >= queued.endMs) settler.expire(queued);
      else if (morningMs !== undefined) settler.postponeOvernight(queued, nowMs, morningMs);
      else if (queued.suppressed) settler.skipSuppressed(queued);
      // Its route belongs to workers in another region.
      else if (!batch)
        settler.awaitRoute(queued, routing.otherRegionHasWorkers ? 0 : nowMs + minRetryDelayMs, nameOfRoute(route));
      // A rollout's new route is down. A row that was never tried on it takes the usual one when it is next claimed.
      else if (batch.channel !== routing.usual && !batch.channel.usable)
        settler.awaitRoute(queued, row.route === undefined ? 0 : nowMs + minRetryDelayMs);
      else if (streamsFor(queue, batch) === 0) break;
      else if (!routing.admits(route, row, campaign.isSingles)) {
        settler.awaitRoute(queued, nowMs + minRetryDelayMs);
        turnedAway++;
      } else if (this.#passesDeviceLimit(queued, nowMs, monotonicMs) && this.#add(queued, batch, nowMs)) sent++;
    }
    return { sent, credit: sent + turnedAway };
  }

  /** Returns false, and postpones the row, if it is a single send to a device that has had all that FCM allows. */
  #passesDeviceLimit(queued: QueuedRow, nowMs: number, monotonicMs: number): boolean {
    const { row, campaign, chunk } = queued;
    if (!campaign.isSingles || isFanout(row)) return true;
    const waitMs = this.#deviceLimit.take(row.target, chunk.queue.lane, monotonicMs);
    if (waitMs > 0) this.#parts.settler.postpone(queued, nowMs + waitMs);
    return waitMs === 0;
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
    queued.noteRequest(nowMs);
    queued.moveTo('inFlight');
    batch.rows.push(queued);
    batch.freeStreams--;
    return true;
  }

  #send({ channel, rows, bodies }: Batch): void {
    if (rows.length === 0) return;
    const firstId = this.#nextId;
    for (const queued of rows) this.#requests.set(this.#nextId++, queued);
    channel.send({ firstId, bodies, notAfter: this.#parts.pacer.notAfterMs });
  }
}

const isUrgentSingles = ({ trafficClass }: LocalQueue) => trafficClass === 'urgentSingles';

function streamsFor(queue: LocalQueue, { freeStreams, reserved }: Batch): number {
  return Math.max(0, isUrgentSingles(queue) ? freeStreams : freeStreams - reserved);
}
