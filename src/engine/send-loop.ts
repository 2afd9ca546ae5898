// A pass of the gate: cleared rows, in the scheduler's order, to the wire.
import { messageOf } from '../contract/errors.js';
import type { Answers } from '../fcm/transport.js';
import { DeviceLimit } from '../policy/device-limit.js';
import { type Contender, Scheduler, urgentLane } from '../policy/lanes.js';
import { minRetryDelayMs } from '../policy/retry.js';
import { isFanout } from '../store/rows.js';
import type { CommitBuffer } from './commit-buffer.js';
import { routeOfPath } from './lease.js';
import type { Link } from './link.js';
import type { LocalQueue, QueuedRow } from './local-queue.js';
import type { Meter } from './meter.js';
import type { Pacer } from './pacer.js';
import type { Routing } from './routing.js';
import type { Settler } from './settle.js';

/** Streams that other lanes leave free, so that an urgent message never waits for a connection. */
const urgentStreams = 20;

/** What one link may take in this pass, and what it has been given. */
interface Load {
  link: Link;
  room: number;
  reserved: number;
  entries: QueuedRow[];
  bodies: string[];
}

export interface Parts {
  commitBuffer: CommitBuffer;
  settler: Settler;
  meter: Meter;
  pacer: Pacer;
  routing: Routing;
}

export class SendLoop {
  /** By request id. */
  readonly inFlight = new Map<number, QueuedRow>();
  /** The last pass left rows for want of streams, so an answer is worth another pass. */
  shortOfStreams = false;
  /** The lanes that the gate itself has held back since this was last cleared. */
  readonly gatedLanes = new Set<number>();
  nextId = 0;
  readonly #scheduler = new Scheduler();
  readonly #deviceLimit = new DeviceLimit();
  readonly #parts: Parts;
  readonly #takesUrgent: boolean;

  constructor(parts: Parts, takesUrgent: boolean) {
    this.#parts = parts;
    this.#takesUrgent = takesUrgent;
  }

  pass(flows: readonly LocalQueue[], nowMs: number, monotonicMs: number): void {
    const { pacer, routing, meter } = this.#parts;
    let credit = pacer.gate.available(monotonicMs);
    const wanted = Math.min(
      credit,
      flows.reduce((sum, flow) => sum + Math.min(flow.size, flow.allowance(monotonicMs)), 0),
    );
    const loads = routing.links.map(([link, share]): Load => {
      link.want(wanted * share > 0 ? Math.ceil(wanted * share) + (this.#takesUrgent ? urgentStreams : 0) : 0);
      const room = link.free();
      return {
        link,
        room,
        reserved: this.#takesUrgent ? Math.min(urgentStreams, Math.floor((room + link.inFlight) / 10)) : 0,
        entries: [],
        bodies: [],
      };
    });
    const roomFor = (flow: LocalQueue) => loads.reduce((sum, load) => sum + roomIn(load, flow), 0);

    const stuck = new Set<LocalQueue>();
    const contenders = flows
      .filter(({ cleared }) => cleared.length > 0)
      .map((flow): Contender & { flow: LocalQueue } => ({
        flow,
        lane: flow.lane,
        retry: flow.retry,
        account: flow.job.account,
        ready: () => (stuck.has(flow) ? 0 : Math.min(flow.cleared.length, flow.allowance(monotonicMs), roomFor(flow))),
      }));
    while (credit > 0) {
      const [{ flow } = { flow: undefined }, turn = 0] = this.#scheduler.next(contenders, credit, pacer.probing) ?? [];
      if (!flow) break;
      const before = flow.cleared.length;
      const sent = this.#take(flow, turn, loads, nowMs, monotonicMs);
      if (sent < turn) stuck.add(flow);
      credit -= sent;
      pacer.spend(flow, sent, monotonicMs);
      flow.job.sent(sent, monotonicMs);
      flow.ratePerSecond(monotonicMs, before - flow.cleared.length);
      meter.window.sentByLane[flow.lane] = (meter.window.sentByLane[flow.lane] ?? 0) + sent;
    }

    for (const { link, entries, bodies } of loads) {
      if (bodies.length === 0) continue;
      const firstId = this.nextId;
      for (const entry of entries) this.inFlight.set(this.nextId++, entry);
      link.send({ firstId, bodies, notAfter: pacer.notAfterMs });
    }
    const left = flows.filter((flow) => flow.cleared.length > 0 && flow.allowance(monotonicMs) > 0);
    this.shortOfStreams = credit > 0 && left.length > 0;
    if (credit <= 0) for (const { lane } of left) this.gatedLanes.add(lane);
  }

  /** Loads up to `most` of the flow's rows. Those that must not go now are settled or moved, and use no credit. */
  #take(flow: LocalQueue, most: number, loads: Load[], nowMs: number, monotonicMs: number): number {
    const { commitBuffer, settler, routing } = this.#parts;
    const { job } = flow;
    let taken = 0;
    while (taken < most) {
      const entry = flow.cleared.shift();
      if (!entry) break;
      if (entry.done) continue;
      const { row } = entry;
      if (nowMs >= entry.endMs) {
        settler.expire(entry);
        continue;
      }
      // A second early, so that a request on its way does not land in the night.
      const morningMs = job.nightUntilMs?.(row.zone, nowMs + 1000);
      const link = routing.linkOf(entry.path);
      const load = loads.find((candidate) => candidate.link === link);
      if (morningMs !== undefined) settler.postpone(entry, morningMs);
      else if (!load) settler.postpone(entry, routing.split ? 0 : nowMs + minRetryDelayMs, routeOfPath(entry.path));
      else if (load.link !== routing.usual && !load.link.usable)
        settler.postpone(entry, row.path === undefined ? 0 : nowMs + minRetryDelayMs);
      else if (roomIn(load, flow) === 0) {
        flow.cleared.pushFront(entry);
        break;
      } else if (!job.template && !isFanout(row) && !this.#deviceLimit.take(row.target, monotonicMs))
        settler.postpone(entry, this.#deviceLimit.nextTurnMs(`${flow.lane} ${row.target}`, nowMs));
      else {
        try {
          load.bodies.push(job.encode(entry, nowMs));
        } catch (error) {
          commitBuffer.settle(entry, { outcome: 'failed', reason: 'template', detail: messageOf(error) });
          continue;
        }
        load.entries.push(entry);
        load.room--;
        entry.out = true;
        entry.chunk.out++;
        taken++;
      }
    }
    return taken;
  }

  answers({ ids, verdicts, latenciesMs }: Answers): void {
    const { settler, meter, routing } = this.#parts;
    ids.forEach((id, index) => {
      // It is not there if the lease was lost while it was out.
      const entry = this.inFlight.get(id);
      const verdict = verdicts[index];
      if (!entry || verdict === undefined) return;
      const latencyMs = latenciesMs[index] ?? 0;
      this.inFlight.delete(id);
      entry.chunk.flow.job.inFlight--;
      if (typeof verdict === 'string' || verdict.kind !== 'unsent')
        meter.count(id, entry, verdict, latencyMs, routing.watches(entry.path));
      settler.answer(id, entry, verdict, latencyMs);
    });
  }
}

function roomIn({ room, reserved }: Load, { lane }: LocalQueue): number {
  return Math.max(0, lane === urgentLane ? room : room - reserved);
}
