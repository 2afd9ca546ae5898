/*
 * How much of the project's quota other senders leave us. Every share here is a part of one minute's quota.
 *
 * FCM refills the quota once a minute, at a moment that it does not publish but that stays the same. Suppose that we
 * knew that phase. A 429 would then say that the quota ran out so long after the refill, we know what we sent in that
 * time, and the others took the rest. So each possible phase gives one estimate of what they leave. Most can
 * be ruled out: by Retry-After, by our having sent more than that in the minute before with no 429, or by disagreeing
 * with the estimate that the same phase gave at the previous 429.
 *
 * After a first 429 many estimates remain. We take the middle one and raise the share steadily, which either shows that
 * the others have gone or brings a second 429. That one leaves few estimates, and we settle near the lowest of them.
 *
 * A 429 costs about a minute and a half: a minute's hold, and a ramp. The constants trade that against quota left unused.
 * They were chosen with bench/checks/shared-quota.js, which states what they must achieve.
 */
import { type SendHistory, sentBetween } from './send-history.js';

export interface SharedQuota {
  /** The share that we may use, until it starts to rise. */
  share: number;
  riseFromMs: number;
  /** Whether the estimate has been confirmed, so that the share stays as it is for a long time. */
  settled: boolean;
  /** There was no sign of another sender before the latest 429. */
  first: boolean;
  /** What was known at that 429. */
  evidence: Evidence;
}

export interface Evidence {
  /** When the 429 came, and how long it asks us to wait. */
  atMs: number;
  waitMs: number;
  quotaPerMinute: number;
  sent: SendHistory;
}

const minuteMs = 60_000;
const phaseStepMs = 100;
/** Workers report their counts up to half a second late, which is this much of a minute. */
const tolerance = 0.008;
/** How far under the estimate we stay. */
const margin = 0.015;
/** Where in the range of the estimates we go, from the lowest: its middle to search, and a safer place to settle. */
const searchPoint = 0.5;
const settlePoint = 0.25;
/** Estimates that are further apart than this are too vague to settle on, and the search goes on. */
const maxSettledSpread = 1.25;
/** A share is tried for this long before it rises. */
const trialMs = minuteMs;
/** A settled share is kept for this long, so that trying for more costs about 5% of the time. */
const settledMs = 30 * minuteMs;
/** What the share gains each minute, as a part of itself, while it rises. */
const risePerMinute = 0.07;
/** One burst by another sender looks like a sender that leaves nothing, so one 429 never cuts the share by more. */
const deepestCut = 0.3;
/** A 429 under a settled share shows that the others vary, so it cuts by at least this much. */
const unsteadyCut = 0.9;
/** Enough to go on learning with. */
const minShare = 0.02;
/** The rise goes on past the whole quota, and other senders are forgotten when it gets here, some minutes later. */
const forgottenShare = 1.5;

/** The share that we may use now, which may be more than 1. */
export function shareAt({ share, riseFromMs }: SharedQuota, nowMs: number): number {
  const minutes = Math.max(0, nowMs - riseFromMs) / minuteMs;
  return share * (1 + risePerMinute) ** minutes;
}

export const isOutdated = (shared: SharedQuota, nowMs: number): boolean => shareAt(shared, nowMs) >= forgottenShare;

/** What to believe after a 429 for the quota. `before` is what was believed until then. */
export function learnShare(before: SharedQuota | undefined, evidence: Evidence): SharedQuota {
  const { atMs, waitMs } = evidence;
  const estimates = plausibleEstimates(evidence, before?.evidence);
  const lowest = Math.min(...estimates);
  const highest = Math.max(...estimates);
  const estimate = lowest + (highest - lowest) * (before ? settlePoint : searchPoint);

  const shareBefore = before ? Math.min(1, shareAt(before, atMs)) : 1;
  const wasSettled = before?.settled && atMs < before.riseFromMs;
  const wanted = Math.min(estimate * (1 - margin), shareBefore * (wasSettled ? unsteadyCut : 1 - margin));
  const share = Math.max(wanted, shareBefore * deepestCut, minShare);
  const settled = before !== undefined && share === wanted && highest <= lowest * maxSettledSpread;
  return { share, riseFromMs: atMs + waitMs + (settled ? settledMs : trialMs), settled, first: !before, evidence };
}

/** FCM went on accepting right behind a 429, so the quota had hardly run out. That is believed only of a first one. */
export function withStrayForgiven(shared: SharedQuota): SharedQuota {
  return shared.first ? { ...shared, share: Math.max(shared.share, unsteadyCut) } : shared;
}

/** What the evidence says if FCM refills at `phaseMs` past each minute of the clock. */
function estimateFor({ atMs, waitMs, quotaPerMinute, sent }: Evidence, phaseMs: number) {
  const used = (fromMs: number, toMs: number) => sentBetween(sent, fromMs, toMs) / quotaPerMinute;
  const lastedMs = (atMs - phaseMs) % minuteMs;
  const refillMs = atMs - lastedMs;
  const left = 1 - (1 - used(refillMs, atMs)) * (minuteMs / lastedMs);
  return {
    left,
    fitsMinuteBefore: left >= used(refillMs - minuteMs, refillMs) - tolerance,
    // A Retry-After under a minute is the time to the next refill, rounded up to a second.
    fitsWait: waitMs < minuteMs && Math.abs(minuteMs - lastedMs - (waitMs - 500)) <= 750,
  };
}

function plausibleEstimates(evidence: Evidence, earlier: Evidence | undefined): number[] {
  let estimates = Array.from({ length: minuteMs / phaseStepMs }, (_, step) => {
    const estimate = estimateFor(evidence, step * phaseStepMs);
    const then = earlier && estimateFor(earlier, step * phaseStepMs);
    return { ...estimate, fitsEarlier: then?.fitsMinuteBefore && Math.abs(estimate.left - then.left) <= tolerance };
  });
  // Other senders change, and FCM does not promise what Retry-After means. So a test that nothing passes is left out.
  for (const test of ['fitsWait', 'fitsMinuteBefore', 'fitsEarlier'] as const) {
    const passed = estimates.filter((estimate) => estimate[test]);
    if (passed.length > 0) estimates = passed;
  }
  // A phase that leaves no time before the refusal gives no number, and is taken to leave nothing.
  return estimates.map(({ left }) => (Number.isNaN(left) ? 0 : Math.max(0, left)));
}
