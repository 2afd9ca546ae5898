// Which chunks this process holds: what to claim, how far ahead to record intent, and what to give back.
import type { Chunk, Want } from '../store/chunks.js';
import { overdueQueue } from '../store/chunks.js';
import { mark, type Row, wasIntended } from '../store/rows.js';
import type { Withdrawal } from '../store/singles.js';
import type { ActiveCampaign } from './active-campaign.js';
import { HeldChunk, type LocalQueue } from './local-queue.js';
import type { Timing } from './options.js';
import type { Parts } from './send-loop.js';

/** Assumed free before the first connection is up, so that a small send needs no second commit. */
const coldStreams = 100;
/** Single sends that one flow takes as they come. The rest wait in the store, where any worker can claim them. */
const maxHeldSingles = 10_000;
const overdueRowsPerClaim = 5000;

export class ClaimedChunks {
  readonly jobs = new Map<number, ActiveCampaign>();
  readonly #parts: Parts;
  readonly #timing: Timing;

  constructor(parts: Parts, timing: Timing) {
    this.#parts = parts;
    this.#timing = timing;
  }

  get flows(): LocalQueue[] {
    const flows: LocalQueue[] = [];
    for (const job of this.jobs.values()) flows.push(...job.flows.values());
    return flows;
  }

  get chunks(): HeldChunk[] {
    return this.flows.flatMap(({ chunks }) => [...chunks]);
  }

  /**
   * The rows of a flow that should be cleared: those that could be in flight at once, and those that it is likely to
   * send within `intentMs`. A crash leaves them in doubt, so it is no more than that.
   */
  #lookahead(flow: LocalQueue, rivals: number, nowMs: number): number {
    const { pacer, routing } = this.#parts;
    const { intentMs } = this.#timing;
    const credit = pacer.gate.available(nowMs);
    const streams = routing.links.reduce((sum, [link]) => sum + link.free(), 0);
    const likely =
      Math.min(credit, Math.max(streams, coldStreams)) / rivals + (flow.ratePerSecond(nowMs) * intentMs) / 1000;
    const possible = Math.min(credit + (pacer.gate.ratePerSecond * intentMs) / 1000, flow.allowance(nowMs, intentMs));
    return Math.ceil(Math.min(likely, possible)) + 1;
  }

  #lookaheads(nowMs: number): [LocalQueue, number][] {
    const busy = this.flows.filter(({ open, size, more }) => open && (size > 0 || more));
    return busy.map((flow) => [flow, this.#lookahead(flow, busy.length, nowMs)]);
  }

  /** What to claim, and whether any flow is running out of cleared rows that it could replace. */
  needs(nowMs: number): { wants: Want[]; intent: boolean } {
    const wants: Want[] = [];
    let intent = false;
    for (const [flow, ahead] of this.#lookaheads(nowMs)) {
      if (flow.more && flow.size < ahead)
        wants.push({ campaign: flow.job.id, queue: flow.queue, rows: 2 * ahead - flow.size });
      intent ||= flow.waiting.length > 0 && flow.cleared.length + flow.clearing < ahead / 3;
    }
    for (const { id, overdue } of this.jobs.values())
      if (overdue) wants.push({ campaign: id, queue: overdueQueue, rows: overdueRowsPerClaim });
    return { wants, intent };
  }

  /** Puts the next rows of each open flow in the journal. */
  intend(nowMs: number): void {
    for (const [flow, ahead] of this.#lookaheads(nowMs)) {
      while (flow.cleared.length + flow.clearing < ahead) {
        const entry = flow.waiting.shift();
        if (!entry) break;
        if (entry.done) continue;
        entry.path = this.#pathOf(entry.row);
        this.#parts.commitBuffer.intend(entry);
      }
    }
  }

  #pathOf(row: Row): number {
    return this.#parts.routing.pathOf(row, this.#countDetour);
  }

  readonly #countDetour = (): void => {
    const { figures } = this.#parts.meter.window;
    figures.requests++;
    figures.errors++;
  };

  /** Decides, for each new chunk of single sends in turn, whether to take it on the spot, and with which marks. */
  takerOfSingles(
    job: ActiveCampaign,
    regulate: (flow: LocalQueue) => void,
    nowMs: number,
  ): (queue: number, rows: Row[]) => string | undefined {
    const planned = new Map<number, number>();
    return (queue, rows) => {
      const flow = job.flow(queue);
      const size = (planned.get(queue) ?? flow.size) + rows.length;
      planned.set(queue, size);
      regulate(flow);
      if (!flow.open || flow.more || size > maxHeldSingles) return undefined;
      if (flow.waiting.length + flow.clearing > 0 || size > this.#lookahead(flow, 1, nowMs) + rows.length / 2)
        return '';
      return String.fromCharCode(...rows.map((row) => mark.intended + this.#pathOf(row)));
    };
  }

  /** Takes in a chunk. Marks of intent are this worker's own if `justMarked`, and else a predecessor's that crashed. */
  adopt(job: ActiveCampaign, chunk: Chunk, dead: ReadonlySet<string>, nowMs: number, justMarked: boolean): HeldChunk {
    const { commitBuffer, settler } = this.#parts;
    const flow = job.flow(chunk.queue);
    const held = new HeldChunk(chunk, flow);
    flow.chunks.add(held);
    for (const entry of held.entries) {
      const { row } = entry;
      const code = held.marks[entry.index] ?? mark.waiting;
      const intended = wasIntended(code);
      if (intended) entry.path = code - mark.intended;
      if (intended && !justMarked) {
        row.maybeSent = true;
        row.path = entry.path;
      }
      // Left for the gate, a sleeping zone's rows would pass it at the campaign's pace, ahead of those who are awake.
      const morningMs = job.nightUntilMs?.(row.zone, nowMs);
      if (row.maybeSent && job.atMostOnce(row))
        commitBuffer.settle(entry, { outcome: 'unknown', reason: 'interrupted' });
      else if (nowMs >= entry.endMs) settler.expire(entry);
      else if (dead.size > 0 && dead.has(row.target))
        commitBuffer.settle(entry, { outcome: 'skipped', reason: 'known-dead' });
      else if (morningMs !== undefined) settler.postpone(entry, morningMs);
      else (intended && justMarked ? flow.cleared : flow.waiting).push(entry);
    }
    return held;
  }

  /** Gives chunks back to the store, each once its requests in flight have been answered. */
  release(chunks: Iterable<HeldChunk>): void {
    const kept = [...chunks].filter(({ releasing }) => !releasing);
    for (const chunk of kept) {
      chunk.releasing = true;
      this.#parts.commitBuffer.touch(chunk);
      this.#parts.commitBuffer.hurried = true;
    }
    for (const flow of new Set(kept.map(({ flow }) => flow))) tidy(flow);
  }

  /** Ends the held rows whose time has run out behind a shut gate. */
  expireOverdue(nowMs: number): void {
    for (const flow of this.flows) {
      let lapsed = false;
      for (const chunk of flow.chunks) {
        if (chunk.deadline > nowMs) continue;
        for (const entry of chunk.entries) {
          if (entry.done || entry.out || entry.endMs > nowMs) continue;
          this.#parts.settler.expire(entry);
          lapsed = true;
        }
      }
      if (lapsed) tidy(flow);
    }
  }

  /** Says, of each that is held here, whether it was stopped in time. */
  withdraw(job: ActiveCampaign, withdrawals: readonly Withdrawal[]): Map<Withdrawal, boolean> {
    const stopped = new Map<Withdrawal, boolean>();
    if (withdrawals.length === 0) return stopped;
    const byAddress = new Map(withdrawals.map((one) => [`${one.block}.${one.slot}`, one]));
    const blocks = new Set(withdrawals.map(({ block }) => block));
    for (const flow of job.flows.values()) {
      for (const entry of [...flow.chunks].flatMap(({ entries }) => entries)) {
        const { block, slot } = entry.address;
        const withdrawal = blocks.has(block) ? byAddress.get(`${block}.${slot}`) : undefined;
        if (!withdrawal) continue;
        stopped.set(withdrawal, !entry.done && !entry.out && !entry.row.maybeSent);
        if (entry.out) entry.withdrawn = withdrawal.reason;
        else if (!entry.done)
          this.#parts.commitBuffer.settle(entry, { outcome: 'cancelled', reason: withdrawal.reason });
      }
      tidy(flow);
    }
    return stopped;
  }
}

/** Drops the queued rows that will not be sent from here after all. */
function tidy({ waiting, cleared }: LocalQueue): void {
  for (const queue of [waiting, cleared]) queue.keep(({ done, chunk }) => !done && !chunk.releasing);
}
