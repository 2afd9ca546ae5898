/** As many as a campaign's first, trial rows. */
const minFailures = 50;
const minAcceptedElsewhere = 20;
/** Other workers' counts arrive this late, and must not pass for signs of life at the start of an outage. */
const reportDelayMs = 1500;
export const isolatedPerSecond = 2;

/**
 * Finds a campaign whose every request fails while others are accepted. Slowing the fleet would not cure it, so it
 * is limited to a few probes by itself, until one is answered.
 */
export class Isolation {
  #isolated = false;
  #streak: { failures: number; sinceMs: number; accepted: number } | undefined;

  get isolated(): boolean {
    return this.#isolated;
  }

  /** `accepted` is the whole fleet's count so far. */
  failed(accepted: number, nowMs: number): void {
    const streak = this.#streak ?? { failures: 0, sinceMs: nowMs, accepted };
    this.#streak = streak;
    streak.failures++;
    // The fleet's count falls when a worker leaves.
    if (nowMs - streak.sinceMs < reportDelayMs || accepted < streak.accepted) streak.accepted = accepted;
    if (streak.failures >= minFailures && accepted - streak.accepted >= minAcceptedElsewhere) this.#isolated = true;
  }

  answered(): void {
    this.#isolated = false;
    this.#streak = undefined;
  }
}
