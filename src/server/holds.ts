// Single sends whose callers wait for the outcome, but never for long.

import { type Caller, Singles } from '../client/singles.js';
import { PushpaceError } from '../contract/errors.js';
import type { Receipt, Service, SingleRequest, SingleResult } from '../service/index.js';
import { limits } from './limits.js';
import { drainingError } from './refusals.js';

export type Held =
  | { kind: 'settled'; receipt: NonNullable<Receipt>; result: SingleResult }
  /** It is on disk, and will be sent. */
  | { kind: 'queued'; receipt: NonNullable<Receipt> }
  | { kind: 'refused'; error: unknown }
  /** The store has not answered, so it may yet be taken. */
  | { kind: 'stalled' };

class Hold implements Caller {
  receipt: NonNullable<Receipt> | undefined;
  readonly #holds: Holds;

  constructor(
    holds: Holds,
    readonly request: SingleRequest,
    readonly arrivedAtMs: number,
    readonly waits: boolean,
    readonly answer: (held: Held) => void,
  ) {
    this.#holds = holds;
  }

  stored(receipt: NonNullable<Receipt>): void {
    this.receipt = receipt;
    if (!this.#holds.keeps(this)) this.#holds.release(this);
  }

  settled(result: SingleResult): void {
    if (this.receipt) this.#holds.end(this, { kind: 'settled', receipt: this.receipt, result });
  }

  refused(error: unknown): void {
    this.#holds.end(this, { kind: 'refused', error });
  }
}

const sweepMs = 100;

export class Holds {
  readonly #singles: Singles;
  readonly #open = new Set<Hold>();
  readonly #sweeper = setInterval(() => this.#sweep(), sweepMs).unref();
  #bytes = 0;
  #halted = false;
  #draining = false;

  constructor(service: Service) {
    this.#singles = new Singles(service);
    service.listen(({ type }) => {
      if (type !== 'halted' && type !== 'recovered') return;
      this.#halted = type === 'halted';
      if (this.#halted) this.#releaseAll();
    });
  }

  /** `answer` is called once. `waitsFromMs` is on the clock of `performance.now`; without it, being stored is the answer. */
  add(request: SingleRequest, waitsFromMs: number | undefined, answer: (held: Held) => void): void {
    if (this.#draining) return answer({ kind: 'refused', error: drainingError() });
    if (this.#load >= 2 || this.#singles.unfinished >= 2 * limits.held) {
      const error = new PushpaceError('backlog-full', 'Messages are coming faster than the store can take them');
      return answer({ kind: 'refused', error });
    }
    const hold = new Hold(this, request, waitsFromMs ?? performance.now(), waitsFromMs !== undefined, answer);
    this.#open.add(hold);
    this.#bytes += request.message.length;
    this.#singles.add(hold);
  }

  /** Answers every stored message as queued, now and from now on, and takes no more. */
  drain(): void {
    this.#draining = true;
    this.#releaseAll();
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  keeps(hold: Hold): boolean {
    return hold.waits && !this.#halted && !this.#draining && this.#load < 1 && this.#open.has(hold);
  }

  release(hold: Hold): void {
    if (!hold.receipt) return;
    this.#singles.forget(hold.receipt.id, hold);
    this.end(hold, { kind: 'queued', receipt: hold.receipt });
  }

  end(hold: Hold, held: Held): void {
    if (!this.#open.delete(hold)) return;
    this.#bytes -= hold.request.message.length;
    hold.answer(held);
  }

  /** From 1, callers are answered as soon as their messages are stored. From 2, they are refused. */
  get #load(): number {
    return Math.max(this.#open.size / limits.held, this.#bytes / limits.heldBytes);
  }

  #releaseAll(): void {
    for (const hold of this.#open) this.release(hold);
  }

  #sweep(): void {
    const nowMs = performance.now();
    for (const hold of this.#open) {
      const waitedMs = nowMs - hold.arrivedAtMs;
      if (hold.receipt && waitedMs >= limits.holdMs) this.release(hold);
      else if (waitedMs >= limits.maxSilentMs) this.end(hold, { kind: 'stalled' });
    }
  }
}
