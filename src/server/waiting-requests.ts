import { type Answer, SingleSends } from '../client/singles.js';
import { PushpaceError } from '../contract/errors.js';
import type { EventSource } from '../contract/events.js';
import type { SingleRequest, SingleSendClient } from '../contract/singles.js';
import { limits } from './limits.js';

/** `stalled`: the store has not answered, so the message may yet be taken. */
export type HeldAnswer = Answer | { kind: 'stalled' };

const sweepEveryMs = 100;

/**
 * The server's policy on single sends: an HTTP request waits for its outcome, but never for long. It is answered as
 * stored after `limits.holdMs`, during a halt or a shutdown, and when too many are waiting.
 */
export class WaitingRequests {
  readonly #singles: SingleSends;
  /** By their sends' numbers. */
  readonly #waiting = new Map<number, { arrivedAtMs: number; bytes: number; reply(answer: HeldAnswer): void }>();
  readonly #sweeper = setInterval(() => this.#sweep(), sweepEveryMs).unref();
  #bytes = 0;
  #halted = false;
  #draining = false;

  constructor(client: SingleSendClient & EventSource) {
    this.#singles = new SingleSends(client);
    client.listen(({ type }) => {
      if (type !== 'halted' && type !== 'recovered') return;
      this.#halted = type === 'halted';
      if (this.#halted) this.#releaseAll();
    });
  }

  /** `reply` is called once. `waitsFromMs` is on the clock of `performance.now`; without it, being stored is the answer. */
  add(request: SingleRequest, waitsFromMs: number | undefined, reply: (answer: HeldAnswer) => void): void {
    // This bounds the server's memory. From 1, requests do not wait for outcomes, and from 2 they are refused.
    const load = Math.max(this.#singles.unanswered / limits.held, this.#bytes / limits.heldBytes);
    if (load >= 2) {
      const error = new PushpaceError('backlog-full', 'Messages are coming faster than the store can take them');
      return reply({ kind: 'failed', error });
    }
    const waitsForOutcome = waitsFromMs !== undefined && load < 1 && !this.#halted && !this.#draining;
    const number = this.#singles.add(request, waitsForOutcome ? 'settled' : 'stored', this.#reply);
    const bytes = request.message.length;
    this.#waiting.set(number, { arrivedAtMs: waitsFromMs ?? performance.now(), bytes, reply });
    this.#bytes += bytes;
  }

  /** From now on, every request is answered as soon as its message is stored. */
  drain(): void {
    this.#draining = true;
    this.#releaseAll();
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#singles.forgetAnswered();
  }

  readonly #reply = (answer: HeldAnswer, number: number): void => {
    const waiting = this.#waiting.get(number);
    if (!waiting) return;
    this.#waiting.delete(number);
    this.#bytes -= waiting.bytes;
    waiting.reply(answer);
  };

  #releaseAll(): void {
    for (const number of this.#waiting.keys()) this.#singles.release(number);
  }

  #sweep(): void {
    const nowMs = performance.now();
    for (const [number, { arrivedAtMs }] of this.#waiting) {
      if (nowMs - arrivedAtMs >= limits.holdMs) this.#singles.release(number);
      if (nowMs - arrivedAtMs >= limits.maxSilentMs) this.#reply({ kind: 'stalled' }, number);
    }
  }
}
