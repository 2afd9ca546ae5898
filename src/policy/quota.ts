// What project-quota 429s teach: how long to hold, the real quota, and how much of it other senders leave us.

export interface QuotaRefusal {
  waitMs: number;
  /** The limit that FCM's answer states. */
  quotaPerMinute?: number;
}

export interface QuotaMemory {
  holdUntilMs: number;
  refusedAtMs: number;
  /** FCM's own figure, kept while the setting that it corrects stays the same. */
  real?: { perMinute: number; setting: number };
  /** A lower ceiling, as a part of the full one. */
  contended?: { share: number; repeats: number };
}

/** A quota can be raised, so FCM's figure is not trusted for ever. */
const realQuotaLifeMs = 6 * 60 * 60_000;
/** The refusals of requests that were already on their way teach nothing new. */
const sameEpisodeMs = 5000;
/** FCM does not say how much others use. A refusal costs a minute and a ramp, so the first guess is cautious. */
const firstCut = 0.55;
const laterCut = 0.85;
const leastShare = 0.02;

export const noQuotaMemory = (): QuotaMemory => ({ holdUntilMs: 0, refusedAtMs: 0 });

export function quotaInForce(memory: QuotaMemory, setting: number, nowMs: number): number {
  const trusted = memory.real?.setting === setting && nowMs - memory.refusedAtMs < realQuotaLifeMs;
  return trusted && memory.real ? memory.real.perMinute : setting;
}

/**
 * The part of the ceiling that is thought to be ours. It creeps up slowly and then faster, so that a passing spike is
 * soon forgotten, and more slowly each time that the other sender proves to be still there.
 */
export function uncontendedShare({ contended, holdUntilMs }: QuotaMemory, nowMs: number): number {
  if (!contended) return 1;
  const minutes = Math.max(0, nowMs - holdUntilMs) / 60_000;
  return Math.min(1, contended.share + (minutes / (25 * Math.min(3, 1 + contended.repeats))) ** 3);
}

/** Changes `memory` in place. */
export function learnFromRefusal(memory: QuotaMemory, refusal: QuotaRefusal, setting: number, nowMs: number): void {
  const known = nowMs < Math.max(memory.holdUntilMs, memory.refusedAtMs + sameEpisodeMs);
  if (!known) {
    const share = uncontendedShare(memory, nowMs);
    const { quotaPerMinute = setting } = refusal;
    if (quotaPerMinute < quotaInForce(memory, setting, nowMs)) {
      memory.real = { perMinute: quotaPerMinute, setting };
      memory.contended = undefined;
    } else {
      const creptPastIt = memory.contended !== undefined && share < 1 && share > memory.contended.share * 1.05;
      const repeats = creptPastIt ? (memory.contended?.repeats ?? 0) + 1 : 0;
      memory.contended = { share: Math.max(leastShare, share * (creptPastIt ? laterCut : firstCut)), repeats };
    }
    memory.refusedAtMs = nowMs;
  }
  memory.holdUntilMs = Math.max(memory.holdUntilMs, nowMs + refusal.waitMs);
}
