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
const HOLD_AFTER_QUEUEING_MS = 2000;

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
  private latencyBeforeRiseMs: number | undefined;
  private holdUntil = 0;

  noteDemand(inFlight: number, wanted: number): void {
    this.peak = Math.max(this.peak, inFlight + wanted);
    this.roundInFlight = Math.max(this.roundInFlight, inFlight);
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
    const demand = Math.min(Math.max(this.peak, this.earlierPeak), this.limit);
    return Math.max(Math.ceil(demand * HEADROOM), now - this.answeredAt < STAY_WARM_MS ? WARM_STREAMS : 0);
  }

  /** A round is long enough for the last change of the limit to show. */
  isRoundOver(now: number): boolean {
    return this.roundAnswers > 0 && now - this.roundSince >= Math.max(MIN_ROUND_MS, this.meanLatencyMs());
  }

  /** @param busy The share of the round in which the sending threads had work, from 0 to 1. */
  endRound(busy: number, now: number): void {
    const latencyMs = this.meanLatencyMs();
    const before = this.latencyBeforeRiseMs;
    if (this.roundInFlight * HEADROOM < this.limit) {
      this.latencyBeforeRiseMs = undefined;
      if (busy < 0.9) this.limit = Math.max(FIRST_LIMIT, Math.min(this.limit, this.streams(now) * 2));
    } else if (before !== undefined && latencyMs > before * 1.5 + 5) {
      this.setLimit((this.roundInFlight * before) / latencyMs);
      this.latencyBeforeRiseMs = undefined;
      this.holdUntil = now + HOLD_AFTER_QUEUEING_MS;
    } else if (busy > 0.97) {
      this.setLimit(this.limit * 0.95);
    } else if (busy < 0.9 && now >= this.holdUntil) {
      this.latencyBeforeRiseMs = Math.min(before ?? latencyMs, latencyMs);
      this.setLimit(this.limit * Math.min(1 / busy, 3));
    }
    this.roundSince = now;
    this.roundAnswers = this.roundLatencyMs = this.roundInFlight = 0;
  }

  /** After a lull, a burst must not be held to a limit that was lowered under load. */
  rest(): void {
    this.limit = Math.max(this.limit, FIRST_LIMIT);
    this.latencyBeforeRiseMs = undefined;
  }

  private meanLatencyMs(): number {
    return this.roundLatencyMs / this.roundAnswers;
  }

  private setLimit(streams: number): void {
    this.limit = Math.round(Math.min(Math.max(streams, MIN_LIMIT), MAX_STREAMS));
  }
}
