/*
 * Decides, from what FCM answers on one route, whether to slow down. One state serves the whole fleet.
 *
 * Answers are gathered in a window. Once that is long and large enough it becomes a reading, of the share that failed and
 * the mean latency. A reading that is clearly worse than usual brings a cut. The next reading then shows whether the cut
 * helped: if it did not, the fault is not about load, and becomes the usual. When nearly everything fails, a circuit
 * breaker opens, and the first answer closes it again.
 *
 * Constants with no other source were tuned with bench/checks/simulations.js, which states what they must achieve.
 */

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

/** As in TCP CUBIC (RFC 9438). */
export const cutFactor = 0.7;
/** Answers that make a reading, and that make a reliable one. */
const minSample = 20;
const soundSample = 100;
/** Fewer failures than this in a small sample may be chance. */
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
/** How far each reading moves the usual figures towards itself. */
const usualWeights = { failedShare: 0.05, fasterLatency: 0.2, slowerLatency: 0.002 };

const emptyWindow = () => ({ answered: 0, failed: 0, latencyMs: 0 });
export const emptySample = (): Sample => ({ ...emptyWindow(), aside: { answered: 0, failed: 0 } });

export const mergeSamples = (a: Sample, b: Sample): Sample => ({
  answered: a.answered + b.answered,
  failed: a.failed + b.failed,
  latencyMs: a.latencyMs + b.latencyMs,
  aside: { answered: a.aside.answered + b.aside.answered, failed: a.aside.failed + b.aside.failed },
});

export function newThrottle(nowMs: number): Throttle {
  return { window: emptyWindow(), windowFromMs: nowMs, actions: 0, outage: false };
}

/** Adds a sample, and judges the window once it is long and large enough. Changes `throttle` in place. */
export function observe(throttle: Throttle, sample: Sample, nowMs: number): ThrottleAction | undefined {
  const action = throttle.outage
    ? checkRecovery(throttle, sample, nowMs)
    : (checkStreak(throttle, sample, nowMs) ?? judgeWindow(throttle, sample, nowMs));
  if (!action || action.kind === 'cut-in-vain') return action;
  throttle.actions++;
  throttle.outage = action.kind === 'outage';
  throttle.window = emptyWindow();
  throttle.windowFromMs = nowMs + (action.kind === 'recovered' ? 0 : settleMs);
  if (action.kind !== 'cut') {
    throttle.streak = undefined;
    throttle.beforeCut = undefined;
  }
  return action;
}

/** One answer is enough, since what follows it is only the foot of the ramp. */
function checkRecovery(throttle: Throttle, { answered }: Sample, nowMs: number): ThrottleAction | undefined {
  return answered > 0 && nowMs > throttle.windowFromMs ? { kind: 'recovered' } : undefined;
}

function checkStreak(
  throttle: Throttle,
  { answered, failed, aside }: Sample,
  nowMs: number,
): ThrottleAction | undefined {
  if (answered + aside.answered > 0) throttle.streak = undefined;
  if (answered + aside.answered > 0 || failed + aside.failed === 0) return undefined;
  const before = throttle.streak ?? { failed: 0, sinceMs: nowMs };
  throttle.streak = { failed: before.failed + failed + aside.failed, sinceMs: before.sinceMs };
  return throttle.streak.failed >= minSample && nowMs - before.sinceMs >= minWindowMs ? { kind: 'outage' } : undefined;
}

function judgeWindow(throttle: Throttle, sample: Sample, nowMs: number): ThrottleAction | undefined {
  if (nowMs <= throttle.windowFromMs) return undefined;
  const { window } = throttle;
  window.answered += sample.answered;
  window.failed += sample.failed;
  window.latencyMs += sample.latencyMs;
  const elapsedMs = nowMs - throttle.windowFromMs;
  if (elapsedMs < windowLengthMs(throttle)) return undefined;
  throttle.window = emptyWindow();
  throttle.windowFromMs = nowMs;
  if (!isLargeEnough(window)) return undefined;

  const total = window.answered + window.failed;
  const reading = { failedShare: window.failed / total, latencyMs: window.latencyMs / Math.max(1, window.answered) };
  if (reading.failedShare >= outageShare) return { kind: 'outage' };
  const usual = throttle.usual ?? { failedShare: 0, provenShare: 0, latencyMs: reading.latencyMs };
  throttle.usual = usual;
  const inVain = throttle.beforeCut !== undefined && learnUsual(usual, throttle.beforeCut, reading);
  const cause = faultIn(reading, usual, total);
  throttle.beforeCut = cause ? reading : undefined;
  if (cause) {
    const servedShare = Math.min(1, (1 - reading.failedShare) / (1 - usual.failedShare));
    return { kind: 'cut', cause, answersPerSecond: (total / elapsedMs) * 1000, servedShare };
  }
  driftUsual(usual, reading);
  return inVain ? { kind: 'cut-in-vain' } : undefined;
}

/** Chance alone puts two or three failures in a small sample, so one that has any waits for more of either kind. */
function isLargeEnough({ answered, failed }: Throttle['window']): boolean {
  return answered + failed >= (failed > 0 && failed < minFailures ? soundSample : minSample);
}

function windowLengthMs({ window, beforeCut }: Throttle): number {
  const total = window.answered + window.failed;
  if (total === 0) return minWindowMs;
  if (!isLargeEnough(window)) return maxWindowMs;
  // What is usual is learned from the reading after a cut, so that one waits for more answers, unless most are failing.
  const isThin = beforeCut !== undefined && total < soundSample && window.failed < total / 2;
  return isThin ? maxWindowMs / 3 : minWindowMs;
}

/** Bad news becomes usual slowly, or only as far as a cut has proven, or a creeping overload would pass for normal. */
function driftUsual(usual: Usual, { failedShare, latencyMs }: Reading): void {
  usual.failedShare += (failedShare - usual.failedShare) * usualWeights.failedShare;
  usual.failedShare = Math.min(usual.failedShare, Math.max(usual.provenShare, harmlessShare / 2));
  usual.provenShare = Math.min(usual.provenShare, 2 * usual.failedShare);
  const weight = latencyMs < usual.latencyMs ? usualWeights.fasterLatency : usualWeights.slowerLatency;
  usual.latencyMs += (latencyMs - usual.latencyMs) * weight;
}

/** Under overload a cut brings relief at once. A fault that it left much the same is not about load, and is now usual. */
function learnUsual(usual: Usual, before: Reading, after: Reading): boolean {
  const ifOverloaded = Math.max(usual.failedShare, 1 - (1 - before.failedShare) / cutFactor);
  const stillFailing =
    after.failedShare > Math.max(harmlessShare / 2, (before.failedShare + ifOverloaded) / 2) &&
    after.failedShare <= maxUsualFailedShare;
  const stillSlow = after.latencyMs > slowMs && Math.abs(after.latencyMs / before.latencyMs - 1) < 0.1;
  if (stillFailing) {
    usual.failedShare = after.failedShare;
    usual.provenShare = after.failedShare;
  }
  if (stillSlow) usual.latencyMs = after.latencyMs;
  return stillFailing || stillSlow;
}

function faultIn(reading: Reading, usual: Reading, total: number): 'errors' | 'latency' | undefined {
  // Three standard errors, so that chance in a small sample cuts nothing.
  const noise = 3 * Math.sqrt(Math.max(usual.failedShare, 0.01) / total);
  if (reading.failedShare > usual.failedShare + harmlessShare + noise) return 'errors';
  return reading.latencyMs > Math.max(slowMs, 2 * usual.latencyMs) ? 'latency' : undefined;
}
