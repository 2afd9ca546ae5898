// What project-quota 429s teach: how long to hold, the real quota, and how much of it other senders leave us.

export interface QuotaRefusal {
  waitMs: number;
  /** The limit that FCM's answer states. */
  quotaPerMinute?: number;
}

export interface QuotaMemory {
  holdUntilMs: number;
  /** When the latest run of refusals began. */
  refusedAtMs: number;
  /** FCM's own figure, kept while the setting that it corrects stays the same. */
  real?: { perMinute: number; setting: number };
  /** A lower ceiling, as a part of the full one. `first` means that it was whole before. */
  contended?: { share: number; repeats: number; first: boolean };
  sent?: [sliceFromMs: number, requests: number][];
}

const minuteMs = 60_000;
/** A quota can be raised, so FCM's figure is not trusted for ever. */
const realQuotaLifeMs = 6 * 60 * minuteMs;
const sliceMs = 5000;
const minHoldMs = 1000;
/** A refusal costs a minute and a ramp, so a guess made with no hint is cautious. */
const blindCut = 0.56;
/** A ceiling that has gone unrefused for this long was only just too high. */
const provenMs = 4 * minuteMs;
const provenCut = 0.87;
const minCut = 0.92;
const minShare = 0.02;
const creepMinutes = 26;

export const noQuotaMemory = (): QuotaMemory => ({ holdUntilMs: 0, refusedAtMs: 0 });

export function quotaInForce(memory: QuotaMemory, setting: number, nowMs: number): number {
  const trusted = memory.real?.setting === setting && nowMs - memory.refusedAtMs < realQuotaLifeMs;
  return trusted && memory.real ? memory.real.perMinute : setting;
}

/**
 * The part of the ceiling that is thought to be ours. It creeps up slowly and then faster, so that a passing spike is
 * forgotten, and more slowly each time that the other sender proves to be still there.
 */
export function uncontendedShare({ contended, holdUntilMs }: QuotaMemory, nowMs: number): number {
  if (!contended) return 1;
  const minutes = Math.max(0, nowMs - holdUntilMs) / minuteMs;
  return Math.min(1, contended.share + (minutes / (creepMinutes * Math.min(3, 1 + contended.repeats))) ** 4);
}

/** Changes `memory` in place. */
export function learnFromRefusal(memory: QuotaMemory, refusal: QuotaRefusal, setting: number, nowMs: number): void {
  // More refusals from the same empty bucket teach nothing new.
  if (nowMs >= Math.max(memory.holdUntilMs, memory.refusedAtMs + minuteMs)) {
    const inForce = quotaInForce(memory, setting, nowMs);
    const stated = Math.min(setting, refusal.quotaPerMinute ?? inForce);
    memory.contended = stated < inForce ? undefined : lowered(memory, refusal.waitMs, stated, nowMs);
    memory.real = stated < setting ? { perMinute: stated, setting } : undefined;
    memory.refusedAtMs = nowMs;
  }
  memory.holdUntilMs = Math.max(memory.holdUntilMs, nowMs + Math.max(minHoldMs, refusal.waitMs));
}

/**
 * FCM went on accepting right behind a refusal, so the bucket was hardly empty. That is believed once: refusals that
 * come back are not strays.
 */
export function learnRefusalWasStray({ contended }: QuotaMemory): void {
  if (contended?.first) contended.share = minCut;
}

/** Keeps a minute's record of what the fleet has sent. */
export function noteSent(memory: QuotaMemory, requests: number, nowMs: number): void {
  const sliceFromMs = nowMs - (nowMs % sliceMs);
  memory.sent = (memory.sent ?? []).filter(([fromMs]) => fromMs > nowMs - minuteMs - sliceMs);
  const last = memory.sent.at(-1);
  if (last?.[0] === sliceFromMs) last[1] += Math.round(requests);
  else memory.sent.push([sliceFromMs, Math.round(requests)]);
}

/** A wait under a minute is the time to the refill. Others took whatever we did not of the bucket, since the last one. */
function shareLeftByOthers({ sent = [] }: QuotaMemory, waitMs: number, quota: number, nowMs: number): number {
  const lastedMs = minuteMs - waitMs;
  const within = (fromMs: number) => Math.min(1, Math.max(0, (fromMs + sliceMs - (nowMs - lastedMs)) / sliceMs));
  const ours = sent.reduce((sum, [fromMs, requests]) => sum + requests * within(fromMs), 0);
  return 1 - ((quota - ours) / quota) * (minuteMs / lastedMs);
}

function lowered(memory: QuotaMemory, waitMs: number, quota: number, nowMs: number): QuotaMemory['contended'] {
  const share = uncontendedShare(memory, nowMs);
  const proven = share < 1 && nowMs - memory.holdUntilMs > provenMs;
  const guess = proven ? provenCut : blindCut;
  // Bounded both ways, since FCM does not promise what its Retry-After means.
  const cut = waitMs < minuteMs ? shareLeftByOthers(memory, waitMs, quota, nowMs) / share : guess;
  return {
    share: Math.max(minShare, share * Math.min(minCut, Math.max(blindCut, cut))),
    repeats: proven ? (memory.contended?.repeats ?? 0) + 1 : 0,
    first: share === 1,
  };
}
