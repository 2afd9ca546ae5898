const minFailures = 50;
const minAcceptedElsewhere = 20;
/** Other workers' counts arrive this late, and must not pass for signs of life at the start of an outage. */
const hearsayMs = 1500;
export const isolatedPerSecond = 2;

/**
 * Finds a campaign whose every request fails while others are accepted. Slowing the fleet would not cure it, so it
 * is held to a few probes by itself, until one is answered.
 */
export class Isolation {
  isolated = false;
  #streak: { failures: number; sinceMs: number; accepted: number } | undefined;

  /** `accepted` is the whole fleet's count so far. */
  failed(accepted: number, nowMs: number): void {
    this.#streak ??= { failures: 0, sinceMs: nowMs, accepted };
    const streak = this.#streak;
    if (nowMs - streak.sinceMs < hearsayMs || accepted < streak.accepted) streak.accepted = accepted;
    this.isolated ||= ++streak.failures >= minFailures && accepted - streak.accepted >= minAcceptedElsewhere;
  }

  answered(): void {
    this.isolated = false;
    this.#streak = undefined;
  }
}
