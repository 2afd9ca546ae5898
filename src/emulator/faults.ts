import { type Digest, placeOf } from './chance.js';
import type { Fault, RetryAfter } from './settings.js';
import { Tally } from './tally.js';

/** One scripted fault, with what it has hit so far. */
export class FaultRule {
  #hits = 0;
  readonly #attempts = new Tally();
  readonly #targets: Set<string> | undefined;
  readonly #salt: number;

  constructor(
    readonly fault: Fault,
    salt: number,
  ) {
    this.#salt = salt;
    this.#targets = fault.targets && new Set(fault.targets);
  }

  strikes(target: string, digest: Digest, elapsedMs: number, random: () => number): boolean {
    const { fromMs = 0, untilMs, count, targetPrefix, targetShare, firstAttempts, probability } = this.fault;
    if (elapsedMs < fromMs || (untilMs !== undefined && elapsedMs >= untilMs) || this.#hits === count) return false;
    if (this.#targets && !this.#targets.has(target)) return false;
    if (targetPrefix !== undefined && !target.startsWith(targetPrefix)) return false;
    if (targetShare !== undefined && placeOf(digest, this.#salt) >= targetShare) return false;
    if (firstAttempts !== undefined && this.#attempts.increment(digest) > firstAttempts) return false;
    if (probability !== undefined && random() >= probability) return false;
    this.#hits++;
    return true;
  }
}

export function retryAfterHeader(retryAfter: RetryAfter, now: number): string {
  if (typeof retryAfter !== 'object') return String(retryAfter);
  // An HTTP date has whole seconds; rounding up never invites a retry too soon.
  return new Date(Math.ceil(now / 1000 + retryAfter.dateInSeconds) * 1000).toUTCString();
}
