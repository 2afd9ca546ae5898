import { isKnownDead } from '../../store/people/dead.js';
import type { Chunk } from '../../store/queue/chunks.js';
import type { Row } from '../../store/rows/row.js';
import type { Withdrawal } from '../../store/singles/singles.js';
import type { Parts } from '../parts.js';
import type { ActiveCampaign } from './active-campaign.js';
import type { HeldChunk } from './held-chunk.js';
import type { LocalQueue } from './local-queue.js';
import { isOut } from './queued-row.js';

export interface Arrival {
  /** The chunk's targets that are known to be dead. */
  dead: ReadonlySet<string>;
  suppressed: ReadonlySet<Row>;
  /** An erasure is under way. It cancels what is pending, so an erased row that comes later is a later campaign's. */
  isErasing?: boolean;
  /** Whose the chunk's marks of intent are: this worker's, written with new single sends, or a crashed predecessor's. */
  intents: 'own' | 'inherited';
  nowMs: number;
}

/** What happens to held chunks away from the gate: how they are taken in and given back, and rows that end unsent. */
export class ClaimedChunks {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Puts a chunk's rows in their queue, but for those that must not be sent now. */
  adopt(campaign: ActiveCampaign, chunk: Chunk, { dead, suppressed, isErasing, intents, nowMs }: Arrival): HeldChunk {
    const { commitBuffer, settler } = this.#parts;
    const held = campaign.queue(chunk.queue).hold(chunk);
    for (const queued of held.rows) {
      const { row } = queued;
      const route = held.intendedRoute(queued);
      if (route !== undefined && intents === 'inherited') queued.noteMaybeSent(route, chunk.version);
      queued.suppressed = suppressed.size > 0 && suppressed.has(row);
      // Left for the gate, a sleeping zone's rows would pass it at the campaign's pace, ahead of those who are awake.
      const morningMs = campaign.nightEndsAtMs?.(row.zone, nowMs);
      if (row.maybeSent && campaign.atMostOnce(row))
        commitBuffer.settle(queued, { outcome: 'unknown', reason: 'interrupted' });
      else if (row.erased)
        commitBuffer.settle(queued, {
          outcome: isErasing || campaign.isSingles ? 'cancelled' : 'skipped',
          reason: 'erased',
        });
      else if (nowMs >= queued.endMs) settler.expire(queued);
      else if (isKnownDead(dead, row)) commitBuffer.settle(queued, { outcome: 'skipped', reason: 'known-dead' });
      else if (morningMs !== undefined) settler.postponeOvernight(queued, nowMs, morningMs);
      else if (route !== undefined && intents === 'own') queued.moveTo('cleared', route);
      else queued.moveTo('waiting');
    }
    return held;
  }

  /** Gives chunks back to the store, each once its requests in flight have been answered. */
  release(chunks: Iterable<HeldChunk>): void {
    for (const chunk of chunks) {
      if (chunk.releasing) continue;
      chunk.release();
      this.#parts.commitBuffer.touch(chunk);
      this.#parts.commitBuffer.hurry();
    }
  }

  /** Ends the held rows whose time has run out behind a shut gate. */
  expireOverdue(queues: readonly LocalQueue[], nowMs: number): void {
    const overdue = queues.flatMap(({ chunks }) => [...chunks].filter(({ deadlineMs }) => deadlineMs <= nowMs));
    for (const queued of overdue.flatMap(({ rows }) => rows)) {
      if (queued.state !== 'done' && !isOut(queued.state) && queued.endMs <= nowMs) this.#parts.settler.expire(queued);
    }
  }

  /** Cancels single sends. Says, of each that is held here, whether it was stopped before it could have gone out. */
  withdraw(singles: ActiveCampaign, withdrawals: readonly Withdrawal[]): Map<Withdrawal, boolean> {
    const stopped = new Map<Withdrawal, boolean>();
    if (withdrawals.length === 0) return stopped;
    const byAddress = new Map(withdrawals.map((one) => [`${one.block}.${one.slot}`, one]));
    const blocks = new Set(withdrawals.map(({ block }) => block));
    for (const queued of singles.heldRows()) {
      const { block, slot } = queued.address;
      const withdrawal = blocks.has(block) ? byAddress.get(`${block}.${slot}`) : undefined;
      if (!withdrawal) continue;
      const unsent = queued.state !== 'done' && !isOut(queued.state);
      stopped.set(withdrawal, unsent && !queued.row.maybeSent);
      if (unsent) this.#parts.commitBuffer.settle(queued, { outcome: 'cancelled', reason: withdrawal.reason });
      else queued.withdraw(withdrawal.reason);
    }
    return stopped;
  }
}
