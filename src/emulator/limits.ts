import type { Digest } from './chance.js';
import type { ModelSettings } from './settings.js';
import { Tally } from './tally.js';

/** The project's bucket, refilled in full at the end of each window. Times count from the first request. */
export class QuotaBucket {
  #refillAtMs = 0;
  #used = 0;

  /** 0 when there is room, else the time until the refill. */
  waitMs(elapsedMs: number, settings: ModelSettings): number {
    const { quotaWindowMs, quotaPhaseMs, quotaPerMinute, otherSenderShare } = settings;
    const refillAtMs = quotaPhaseMs + (Math.floor((elapsedMs - quotaPhaseMs) / quotaWindowMs) + 1) * quotaWindowMs;
    if (refillAtMs !== this.#refillAtMs) {
      this.#refillAtMs = refillAtMs;
      this.#used = 0;
    }
    const leftMs = refillAtMs - elapsedMs;
    const allowance = (quotaPerMinute * quotaWindowMs) / 60_000;
    const usedByOthers = allowance * otherSenderShare * (1 - leftMs / quotaWindowMs);
    return this.#used + usedByOthers < allowance ? 0 : leftMs;
  }

  spend(): void {
    this.#used++;
  }
}

/** Requests per device in fixed windows. */
export class DeviceWindow {
  #window = 0;
  #counts = new Tally();
  readonly #lengthMs: number;

  constructor(lengthMs: number) {
    this.#lengthMs = lengthMs;
  }

  admits(digest: Digest, elapsedMs: number, limit: number | null): boolean {
    if (limit === null) return true;
    const window = Math.floor(elapsedMs / this.#lengthMs);
    if (window !== this.#window) {
      this.#window = window;
      this.#counts = new Tally();
    }
    return this.#counts.increment(digest) <= limit;
  }
}

/** How hard the service is being pushed. */
export class Load {
  /** Arrivals so far in the current second. */
  thisSecond = 0;
  /** Arrivals over the last second, with the previous second's taken as evenly spread. */
  perSecond = 0;
  #lastSecond = 0;
  #second = 0;

  arrive(elapsedMs: number): void {
    const second = Math.floor(elapsedMs / 1000);
    if (second !== this.#second) {
      this.#lastSecond = second === this.#second + 1 ? this.thisSecond : 0;
      this.thisSecond = 0;
      this.#second = second;
    }
    this.thisSecond++;
    this.perSecond = this.thisSecond + this.#lastSecond * (second + 1 - elapsedMs / 1000);
  }
}
