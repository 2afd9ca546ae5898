/** The most requests in flight: 10,000 a second at 2 s each, with headroom. */
export const MAX_STREAMS = 30_000;
const FIRST_LIMIT = 1000;
const MIN_LIMIT = 400;
/** Kept after an answer, so that a batch of the Admin SDK's largest size goes in one round trip. */
const WARM_STREAMS = 500;
/** Less than the three minutes after which Google, or sooner a NAT, drops an idle connection. */
const STAY_WARM_MS = 120_000;
const HOLD_PEAK_MS = 10_000;
const HEADROOM = 1.25;
const MIN_ROUND_MS = 100;
const FIRST_HOLD_MS = 1000;
const LONGEST_HOLD_MS = 8000;

/**
 * Decides how many requests may be in flight, and how many streams to keep open for them.
 *
 * Demand is what is in flight plus what waits at the gate, which under pacing comes to rate × latency. Unpaced it has
 * no end, so the limit rises only while more streams buy more throughput: while the sending threads have time to
 * spare, and latency stays near what it was when the rise began.
 */
export class Sizing {
  limit = FIRST_LIMIT;
  private peak = 0;
  private earlierPeak = 0;
  private peakSince = 0;
  private answeredAt = Number.NEGATIVE_INFINITY;
  private roundSince = 0;
  private roundAnswers = 0;
  private roundLatencyMs = 0;
  private roundInFlight = 0;
  private roundDemand = 0;
  private beforeRise: { limit: number; latencyMs: number } | undefined;
  private holdMs = FIRST_HOLD_MS;
  private holdUntil = 0;

  noteDemand(inFlight: number, wanted: number): void {
    this.peak = Math.max(this.peak, Math.min(inFlight + wanted, this.limit));
    this.roundInFlight = Math.max(this.roundInFlight, inFlight);
    this.roundDemand = Math.max(this.roundDemand, inFlight + wanted);
  }

  noteAnswers(count: number, totalLatencyMs: number, now: number): void {
    if (count === 0) return;
    this.roundAnswers += count;
    this.roundLatencyMs += totalLatencyMs;
    this.answeredAt = now;
  }

  /** The streams to keep open. */
  streams(now: number): number {
    if (now - this.peakSince >= HOLD_PEAK_MS) {
      this.earlierPeak = this.peak;
      this.peak = 0;
      this.peakSince = now;
    }
    const demand = Math.max(this.peak, this.earlierPeak);
    return Math.max(Math.ceil(demand * HEADROOM), now - this.answeredAt < STAY_WARM_MS ? WARM_STREAMS : 0);
  }

  /** A round is long enough for the last change of the limit to show. */
  isRoundOver(now: number): boolean {
    return this.roundAnswers > 0 && now - this.roundSince >= Math.max(MIN_ROUND_MS, this.meanLatencyMs());
  }

  /** @param busy The share of the round in which the sending threads had work, from 0 to 1. */
  endRound(busy: number, now: number): void {
    const latencyMs = this.meanLatencyMs();
    const before = this.beforeRise;
    if (this.roundDemand * HEADROOM < this.limit) {
      this.beforeRise = undefined;
      this.holdMs = FIRST_HOLD_MS;
      if (busy < 0.9) this.limit = Math.max(FIRST_LIMIT, Math.min(this.limit, this.streams(now) * 2));
    } else if (before && latencyMs > before.latencyMs * 1.5 + 5) {
      // The new streams only joined a queue. Go back to a little under what would carry this rate without it.
      const neededStreams = (this.roundAnswers / (now - this.roundSince)) * before.latencyMs;
      this.setLimit(Math.max(neededStreams, before.limit) * 0.9);
      this.beforeRise = undefined;
      this.holdUntil = now + this.holdMs;
      this.holdMs = Math.min(this.holdMs * 2, LONGEST_HOLD_MS);
    } else if (busy > 0.99) {
      this.setLimit(this.limit * 0.93);
      if (before) before.limit = Math.min(before.limit, this.limit);
    } else if (busy < 0.96 && now >= this.holdUntil && this.roundInFlight * HEADROOM >= this.limit) {
      this.beforeRise ??= { limit: this.limit, latencyMs };
      this.setLimit(this.limit * Math.min(1 / busy, 2));
    }
    this.startRound(now);
  }

  /** After a lull, a burst must not be held to a limit that was lowered under load. */
  rest(now: number): void {
    this.limit = Math.max(this.limit, FIRST_LIMIT);
    this.beforeRise = undefined;
    this.holdUntil = 0;
    this.startRound(now);
  }

  private startRound(now: number): void {
    this.roundSince = now;
    this.roundAnswers = this.roundLatencyMs = this.roundInFlight = this.roundDemand = 0;
  }

  private meanLatencyMs(): number {
    return this.roundLatencyMs / this.roundAnswers;
  }

  private setLimit(streams: number): void {
    this.limit = Math.round(Math.min(Math.max(streams, MIN_LIMIT), MAX_STREAMS));
  }
}
