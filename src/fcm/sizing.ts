/** The most requests in flight: 10,000 a second at 2 s each, with headroom. */
export const maxStreams = 30_000;
/** Enough for the default ceiling of 9,500 a second at 100 ms. */
const firstLimit = 1000;
/** With fewer, the sending threads run out of requests while the engine commits. */
const minLimit = 800;
/** Kept after an answer, so that a batch of the Admin SDK's largest size goes in one round trip. */
const warmStreams = 500;
/** Less than the three minutes after which Google, or sooner a NAT, drops an idle connection. */
const stayWarmMs = 120_000;
const peakMemoryMs = 10_000;
const headroom = 1.25;
const minRoundMs = 100;
const firstCooldownMs = 1000;
const maxCooldownMs = 8000;
/**
 * How busy the sending threads are, from 0 to 1. The limit rises below `spare` and falls above `saturated`, and the gap
 * keeps it from swinging. These and the factors below are tuning: test/fcm/sizing.test.ts states what they must achieve.
 */
const busyLevel = { light: 0.9, spare: 0.96, saturated: 0.99 };
const saturatedFactor = 0.93;
const queuedFactor = 0.9;
/** The feeding thread may be busy with other work, so it slows a rise to this and no further. */
const minFeederFactor = 1.2;
/** Latency that has grown by half since a rise began, and by more than timer noise, shows a queue at the server. */
const isQueueing = (latencyMs: number, beforeMs: number) => latencyMs > beforeMs * 1.5 + 5;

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
  #peakSinceMs = 0;
  #answeredAtMs = Number.NEGATIVE_INFINITY;
  #roundSinceMs = 0;
  #roundAnswers = 0;
  #roundLatencyMs = 0;
  #roundInFlight = 0;
  #roundDemand = 0;
  #beforeRise: { limit: number; latencyMs: number } | undefined;
  #cooldownMs = firstCooldownMs;
  #cooldownUntilMs = 0;

  noteDemand(inFlight: number, wanted: number): void {
    this.#peak = Math.max(this.#peak, Math.min(inFlight + wanted, this.limit));
    this.#roundInFlight = Math.max(this.#roundInFlight, inFlight);
    this.#roundDemand = Math.max(this.#roundDemand, inFlight + wanted);
  }

  noteAnswers(count: number, totalLatencyMs: number, nowMs: number): void {
    if (count === 0) return;
    this.#roundAnswers += count;
    this.#roundLatencyMs += totalLatencyMs;
    this.#answeredAtMs = nowMs;
  }

  /** The streams to keep open. */
  streams(nowMs: number): number {
    if (nowMs - this.#peakSinceMs >= peakMemoryMs) {
      this.#earlierPeak = this.#peak;
      this.#peak = 0;
      this.#peakSinceMs = nowMs;
    }
    const demand = Math.max(this.#peak, this.#earlierPeak);
    return Math.max(Math.ceil(demand * headroom), nowMs - this.#answeredAtMs < stayWarmMs ? warmStreams : 0);
  }

  /** A round is long enough for the last change of the limit to show. */
  isRoundOver(nowMs: number): boolean {
    return this.#roundAnswers > 0 && nowMs - this.#roundSinceMs >= Math.max(minRoundMs, this.#meanLatencyMs());
  }

  /**
   * @param busy The share of the round in which the sending threads had work, from 0 to 1.
   * @param feederBusy The same for the thread that gives them requests. Streams that it cannot fill only take memory.
   */
  endRound(busy: number, feederBusy: number, nowMs: number): void {
    const latencyMs = this.#meanLatencyMs();
    const before = this.#beforeRise;
    if (this.#roundDemand * headroom < this.limit) {
      this.#beforeRise = undefined;
      this.#cooldownMs = firstCooldownMs;
      if (busy < busyLevel.light) this.limit = Math.max(firstLimit, Math.min(this.limit, this.streams(nowMs) * 2));
    } else if (before && isQueueing(latencyMs, before.latencyMs)) {
      // The new streams only joined a queue. Go back to a little under what would carry this rate without it.
      const neededStreams = (this.#roundAnswers / (nowMs - this.#roundSinceMs)) * before.latencyMs;
      this.#setLimit(Math.max(neededStreams, before.limit) * queuedFactor);
      this.#beforeRise = undefined;
      this.#cooldownUntilMs = nowMs + this.#cooldownMs;
      this.#cooldownMs = Math.min(this.#cooldownMs * 2, maxCooldownMs);
    } else if (busy > busyLevel.saturated) {
      this.#setLimit(this.limit * saturatedFactor);
      if (before) before.limit = Math.min(before.limit, this.limit);
    } else if (
      busy < busyLevel.spare &&
      nowMs >= this.#cooldownUntilMs &&
      this.#roundInFlight * headroom >= this.limit
    ) {
      if (!before) this.#beforeRise = { limit: this.limit, latencyMs };
      this.#setLimit(this.limit * Math.min(1 / busy, Math.max(1 / feederBusy, minFeederFactor), 2));
    }
    this.#startRound(nowMs);
  }

  /** After a lull, a burst must not be held to a limit that was lowered under load. */
  noteIdle(nowMs: number): void {
    this.limit = Math.max(this.limit, firstLimit);
    this.#beforeRise = undefined;
    this.#cooldownUntilMs = 0;
    this.#startRound(nowMs);
  }

  #startRound(nowMs: number): void {
    this.#roundSinceMs = nowMs;
    this.#roundAnswers = 0;
    this.#roundLatencyMs = 0;
    this.#roundInFlight = 0;
    this.#roundDemand = 0;
  }

  #meanLatencyMs(): number {
    return this.#roundLatencyMs / this.#roundAnswers;
  }

  #setLimit(streams: number): void {
    this.limit = Math.round(Math.min(Math.max(streams, minLimit), maxStreams));
  }
}
