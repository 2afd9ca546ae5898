/** The bounds of the sending rate, in requests a second. */
export interface Envelope {
  ceiling: number;
  floor: number;
  /** The steepest rise, in requests a second each second. */
  slope: number;
}

/** The rest covers saved credit, and the gap between our minute and FCM's. */
export const ceilingShare = 0.95;

export function envelopeOf(quotaPerMinute: number, rampMs: number): Envelope {
  const ceiling = (quotaPerMinute / 60) * ceilingShare;
  const floor = ceiling / 100;
  // The guide asks for at least a minute, and longer for higher rates.
  const rampSeconds = (rampMs / 1000) * Math.max(1, Math.sqrt(ceiling / 10_000));
  return rampMs === 0
    ? { ceiling, floor: ceiling, slope: ceiling }
    : { ceiling, floor, slope: (ceiling - floor) / rampSeconds };
}

/**
 * The most credit that a gate may save: 50 ms of the ceiling, so that a small send goes at once and no burst follows
 * a stall. At low rates it is one request and 20 ms, or a late timer would lose credit.
 */
export function maxCredit(ceiling: number, ratePerSecond: number): number {
  return Math.max(ceiling * 0.05, 1 + ratePerSecond * 0.02);
}
