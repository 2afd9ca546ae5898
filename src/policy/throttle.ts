// Decides, from what FCM answers, whether to slow down. One state serves the whole fleet.

/** Answers since the last report. Dead targets count as answered, and one device's 429 is left out. */
export interface Sample {
  answered: number;
  /** 5xx, timeouts, cut connections, and 429s for distinct targets. */
  failed: number;
  /** Summed over `answered`. */
  latencyMs: number;
  /**
   * Those that show whether FCM is up, and nothing about the rate: requests sent before the throttle last acted, and
   * failures of rows or campaigns that keep failing.
   */
  aside: { answered: number; failed: number };
}

interface Reading {
  failedShare: number;
  latencyMs: number;
}

interface Usual extends Reading {
  /** The most errors that a cut has shown not to be about load. */
  provenShare: number;
}

export interface Throttle {
  window: Omit<Sample, 'aside'>;
  windowFromMs: number;
  /** How many times it has acted. */
  actions: number;
  /** The breaker is open: only probes go. */
  outage: boolean;
  /** Failures with no answer between them. */
  streak?: { failed: number; sinceMs: number };
  /** What FCM does whatever the load, which slowing down would not cure. */
  usual?: Usual;
  /** The reading that caused the last cut, until the next reading shows whether the cut helped. */
  beforeCut?: Reading;
}

export type ThrottleAction =
  /** `servedShare` is the part of the load that FCM could take. */
  | { kind: 'cut'; cause: 'errors' | 'latency'; answersPerSecond: number; servedShare: number }
  | { kind: 'cut-in-vain' | 'outage' | 'recovered' };

export const cutFactor = 0.7;
const minSample = 20;
const soundSample = 100;
const minFailures = 6;
const minWindowMs = 1000;
const maxWindowMs = 30_000;
/** Time for every worker to hear of a cut. With the window that follows it, this puts at least 2 s between cuts. */
const settleMs = 1000;
const outageShare = 0.9;
/** Errors this far above the usual are no reason to slow down. */
const harmlessShare = 0.02;
const maxUsualFailedShare = 0.25;
/** The guide's own sample threshold. Below it, latency is never a reason to slow down. */
const slowMs = 500;

const emptyWindow = () => ({ answered: 0, failed: 0, latencyMs: 0 });
export const emptySample = (): Sample => ({ ...emptyWindow(), aside: { answered: 0, failed: 0 } });

export function newThrottle(nowMs: number): Throttle {
  return { window: emptyWindow(), windowFromMs: nowMs, actions: 0, outage: false };
}

/** Adds a sample, and judges the window once it is long and large enough. Changes `throttle` in place. */
export function observe(throttle: Throttle, sample: Sample, nowMs: number): ThrottleAction | undefined {
  const action = breaker(throttle, sample, nowMs) ?? (throttle.outage ? undefined : weigh(throttle, sample, nowMs));
  if (!action || action.kind === 'cut-in-vain') return action;
  throttle.actions++;
  throttle.outage = action.kind === 'outage';
  throttle.window = emptyWindow();
  throttle.windowFromMs = nowMs + (action.kind === 'recovered' ? 0 : settleMs);
  if (action.kind !== 'cut') throttle.streak = throttle.beforeCut = undefined;
  return action;
}

function breaker(throttle: Throttle, { answered, failed, aside }: Sample, nowMs: number): ThrottleAction | undefined {
  // One answer is enough, since what follows it is only the foot of the ramp.
  if (throttle.outage) return answered > 0 && nowMs > throttle.windowFromMs ? { kind: 'recovered' } : undefined;
  if (answered + aside.answered > 0) throttle.streak = undefined;
  else if (failed + aside.failed > 0) {
    throttle.streak ??= { failed: 0, sinceMs: nowMs };
    throttle.streak.failed += failed + aside.failed;
    if (throttle.streak.failed >= minSample && nowMs - throttle.streak.sinceMs >= minWindowMs)
      return { kind: 'outage' };
  }
  return undefined;
}

function weigh(throttle: Throttle, sample: Sample, nowMs: number): ThrottleAction | undefined {
  if (nowMs <= throttle.windowFromMs) return undefined;
  const { window } = throttle;
  window.answered += sample.answered;
  window.failed += sample.failed;
  window.latencyMs += sample.latencyMs;

  const total = window.answered + window.failed;
  const elapsedMs = nowMs - throttle.windowFromMs;
  // Chance alone puts two or three failures in a small sample, so one that has any waits for more of either kind.
  const enough = total >= (window.failed > 0 && window.failed < minFailures ? soundSample : minSample);
  // What is usual is learned from the reading after a cut, so that one waits for more answers.
  const thin = throttle.beforeCut !== undefined && total < soundSample && window.failed < total / 2;
  if (elapsedMs < (total === 0 ? minWindowMs : !enough ? maxWindowMs : thin ? maxWindowMs / 3 : minWindowMs))
    return undefined;
  throttle.window = emptyWindow();
  throttle.windowFromMs = nowMs;
  if (!enough) return undefined;

  const reading = { failedShare: window.failed / total, latencyMs: window.latencyMs / Math.max(1, window.answered) };
  if (reading.failedShare >= outageShare) return { kind: 'outage' };
  throttle.usual ??= { failedShare: 0, provenShare: 0, latencyMs: reading.latencyMs };
  const { usual, beforeCut } = throttle;
  const inVain = beforeCut !== undefined && learnUsual(usual, beforeCut, reading);
  const cause = faultIn(reading, usual, total);
  throttle.beforeCut = cause && reading;
  if (cause) {
    const servedShare = Math.min(1, (1 - reading.failedShare) / (1 - usual.failedShare));
    return { kind: 'cut', cause, answersPerSecond: (total / elapsedMs) * 1000, servedShare };
  }
  // Bad news becomes usual slowly, or only as far as a cut has proven, or a creeping overload would pass for normal.
  usual.failedShare += (reading.failedShare - usual.failedShare) * 0.05;
  usual.failedShare = Math.min(usual.failedShare, Math.max(usual.provenShare, harmlessShare / 2));
  usual.provenShare = Math.min(usual.provenShare, 2 * usual.failedShare);
  usual.latencyMs += (reading.latencyMs - usual.latencyMs) * (reading.latencyMs < usual.latencyMs ? 0.2 : 0.002);
  return inVain ? { kind: 'cut-in-vain' } : undefined;
}

/** Under overload a cut brings relief at once. A fault that it left much the same is not about load, and is now usual. */
function learnUsual(usual: Usual, before: Reading, after: Reading): boolean {
  const ifOverloaded = Math.max(usual.failedShare, 1 - (1 - before.failedShare) / cutFactor);
  const stillFailing =
    after.failedShare > Math.max(harmlessShare / 2, (before.failedShare + ifOverloaded) / 2) &&
    after.failedShare <= maxUsualFailedShare;
  const stillSlow = after.latencyMs > slowMs && Math.abs(after.latencyMs / before.latencyMs - 1) < 0.1;
  if (stillFailing) usual.failedShare = usual.provenShare = after.failedShare;
  if (stillSlow) usual.latencyMs = after.latencyMs;
  return stillFailing || stillSlow;
}

function faultIn(reading: Reading, usual: Reading, total: number): 'errors' | 'latency' | undefined {
  // Three standard errors, so that chance in a small sample cuts nothing.
  const noise = 3 * Math.sqrt(Math.max(usual.failedShare, 0.01) / total);
  if (reading.failedShare > usual.failedShare + harmlessShare + noise) return 'errors';
  return reading.latencyMs > Math.max(slowMs, 2 * usual.latencyMs) ? 'latency' : undefined;
}
