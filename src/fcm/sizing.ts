/** The most requests in flight: 10,000 a second at 2 s each, with headroom. */
export const maxStreams = 30_000;
const firstLimit = 1000;
const minLimit = 400;
/** Kept after an answer, so that a batch of the Admin SDK's largest size goes in one round trip. */
const warmStreams = 500;
/** Less than the three minutes after which Google, or sooner a NAT, drops an idle connection. */
const stayWarmMs = 120_000;
const holdPeakMs = 10_000;
const headroom = 1.25;
const minRoundMs = 100;
const firstHoldMs = 1000;
const longestHoldMs = 8000;

/**
 * Decides how many requests may be in flight, and how many streams to keep open for them.
 *
 * Demand is what is in flight plus what waits at the gate, which under pacing comes to rate × latency. Unpaced it has
 * no end, so the limit rises only while more streams buy more throughput: while the sending threads have time to
 * spare, and latency stays near what it was when the rise began.
 */
export class Sizing {
  limit = firstLimit;
  #peak = 0;
  #earlierPeak = 0;
  #peakSince = 0;
  #answeredAt = Number.NEGATIVE_INFINITY;
  #roundSince = 0;
  #roundAnswers = 0;
  #roundLatencyMs = 0;
  #roundInFlight = 0;
  #roundDemand = 0;
  #beforeRise: { limit: number; latencyMs: number } | undefined;
  #holdMs = firstHoldMs;
  #holdUntil = 0;

  noteDemand(inFlight: number, wanted: number): void {
    this.#peak = Math.max(this.#peak, Math.min(inFlight + wanted, this.limit));
    this.#roundInFlight = Math.max(this.#roundInFlight, inFlight);
    this.#roundDemand = Math.max(this.#roundDemand, inFlight + wanted);
  }

  noteAnswers(count: number, totalLatencyMs: number, now: number): void {
    if (count === 0) return;
    this.#roundAnswers += count;
    this.#roundLatencyMs += totalLatencyMs;
    this.#answeredAt = now;
  }

  /** The streams to keep open. */
  streams(now: number): number {
    if (now - this.#peakSince >= holdPeakMs) {
      this.#earlierPeak = this.#peak;
      this.#peak = 0;
      this.#peakSince = now;
    }
    const demand = Math.max(this.#peak, this.#earlierPeak);
    return Math.max(Math.ceil(demand * headroom), now - this.#answeredAt < stayWarmMs ? warmStreams : 0);
  }

  /** A round is long enough for the last change of the limit to show. */
  isRoundOver(now: number): boolean {
    return this.#roundAnswers > 0 && now - this.#roundSince >= Math.max(minRoundMs, this.#meanLatencyMs());
  }

  /** @param busy The share of the round in which the sending threads had work, from 0 to 1. */
  endRound(busy: number, now: number): void {
    const latencyMs = this.#meanLatencyMs();
    const before = this.#beforeRise;
    if (this.#roundDemand * headroom < this.limit) {
      this.#beforeRise = undefined;
      this.#holdMs = firstHoldMs;
      if (busy < 0.9) this.limit = Math.max(firstLimit, Math.min(this.limit, this.streams(now) * 2));
    } else if (before && latencyMs > before.latencyMs * 1.5 + 5) {
      // The new streams only joined a queue. Go back to a little under what would carry this rate without it.
      const neededStreams = (this.#roundAnswers / (now - this.#roundSince)) * before.latencyMs;
      this.#setLimit(Math.max(neededStreams, before.limit) * 0.9);
      this.#beforeRise = undefined;
      this.#holdUntil = now + this.#holdMs;
      this.#holdMs = Math.min(this.#holdMs * 2, longestHoldMs);
    } else if (busy > 0.99) {
      this.#setLimit(this.limit * 0.93);
      if (before) before.limit = Math.min(before.limit, this.limit);
    } else if (busy < 0.96 && now >= this.#holdUntil && this.#roundInFlight * headroom >= this.limit) {
      this.#beforeRise ??= { limit: this.limit, latencyMs };
      this.#setLimit(this.limit * Math.min(1 / busy, 2));
    }
    this.#startRound(now);
  }

  /** After a lull, a burst must not be held to a limit that was lowered under load. */
  rest(now: number): void {
    this.limit = Math.max(this.limit, firstLimit);
    this.#beforeRise = undefined;
    this.#holdUntil = 0;
    this.#startRound(now);
  }

  #startRound(now: number): void {
    this.#roundSince = now;
    this.#roundAnswers = this.#roundLatencyMs = this.#roundInFlight = this.#roundDemand = 0;
  }

  #meanLatencyMs(): number {
    return this.#roundLatencyMs / this.#roundAnswers;
  }

  #setLimit(streams: number): void {
    this.limit = Math.round(Math.min(Math.max(streams, minLimit), maxStreams));
  }
}
