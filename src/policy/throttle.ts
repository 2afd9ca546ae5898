// Decides, from what FCM answers, whether to slow down. One state serves the whole fleet.

/** Answers since the last report. Dead targets count as answered, and one device's 429 is left out. */
export interface Sample {
  answered: number;
  /** 5xx, timeouts, cut connections, and 429s for distinct targets. */
  failed: number;
  /** Summed over `answered`. */
  latencyMs: number;
}

interface Reading {
  failedShare: number;
  latencyMs: number;
}

export interface Throttle {
  window: Sample;
  /** Answers before this time belong to a rate that has since been cut. */
  windowFromMs: number;
  /** The breaker is open: only probes go. */
  outage: boolean;
  /** What FCM does whatever the load, which slowing down would not cure. */
  usual?: Reading;
  /** The reading that caused the last cut, until the next reading shows whether the cut helped. */
  beforeCut?: Reading;
}

export type ThrottleAction =
  { kind: 'cut'; cause: 'errors' | 'latency'; answersPerSecond: number } | { kind: 'outage' } | { kind: 'recovered' };

export const cutFactor = 0.7;
const leastSample = 20;
const leastWindowMs = 1000;
const mostWindowMs = 30_000;
/** With the window that follows it, this puts at least 2 s between cuts. */
const settleMs = 1000;
const outageShare = 0.9;
const mostUsualFailedShare = 0.25;
/** The guide's own sample threshold. Below it, latency is never a reason to slow down. */
const slowMs = 500;

export const emptySample = (): Sample => ({ answered: 0, failed: 0, latencyMs: 0 });

export function newThrottle(nowMs: number): Throttle {
  return { window: emptySample(), windowFromMs: nowMs, outage: false };
}

/** Adds a sample, and judges the window once it is long and large enough. Changes `throttle` in place. */
export function observe(throttle: Throttle, sample: Sample, nowMs: number): ThrottleAction | undefined {
  if (nowMs <= throttle.windowFromMs) return undefined;
  const { window } = throttle;
  window.answered += sample.answered;
  window.failed += sample.failed;
  window.latencyMs += sample.latencyMs;

  const total = window.answered + window.failed;
  const elapsedMs = nowMs - throttle.windowFromMs;
  const enough = elapsedMs >= leastWindowMs && total >= (throttle.outage ? 1 : leastSample);
  if (!enough && elapsedMs < mostWindowMs && total > 0) return undefined;
  if (total === 0 && elapsedMs < leastWindowMs) return undefined;
  throttle.window = emptySample();
  throttle.windowFromMs = nowMs;
  if (!enough) return undefined;

  const reading = { failedShare: window.failed / total, latencyMs: window.latencyMs / Math.max(1, window.answered) };
  if (throttle.outage) {
    throttle.outage = reading.failedShare > 2 / 3;
    return throttle.outage ? undefined : { kind: 'recovered' };
  }
  if (reading.failedShare >= outageShare) {
    throttle.outage = true;
    throttle.beforeCut = undefined;
    return { kind: 'outage' };
  }
  const cause = judge(throttle, reading, total);
  if (!cause) return undefined;
  throttle.beforeCut = reading;
  throttle.windowFromMs = nowMs + settleMs;
  return { kind: 'cut', cause, answersPerSecond: (total / elapsedMs) * 1000 };
}

function judge(throttle: Throttle, reading: Reading, total: number): 'errors' | 'latency' | undefined {
  throttle.usual ??= { failedShare: 0, latencyMs: reading.latencyMs };
  const { usual, beforeCut } = throttle;
  throttle.beforeCut = undefined;
  if (beforeCut) {
    // Under overload a cut brings relief at once. A reading that it left much the same is not about load.
    const failing = Math.min(reading.failedShare, beforeCut.failedShare);
    if (reading.failedShare > beforeCut.failedShare / 2 && failing <= mostUsualFailedShare) {
      usual.failedShare = Math.max(usual.failedShare, failing);
    }
    if (Math.abs(reading.latencyMs / beforeCut.latencyMs - 1) < 0.1) usual.latencyMs = reading.latencyMs;
  }

  // Three standard errors, so that chance in a small sample cuts nothing.
  const noise = 3 * Math.sqrt(Math.max(usual.failedShare, 0.02) / total);
  if (reading.failedShare > usual.failedShare + 0.02 + noise) return 'errors';
  if (reading.latencyMs > Math.max(slowMs, 2 * usual.latencyMs)) return 'latency';

  // What is usual follows good news quickly and bad news slowly, or a creeping overload would pass for normal.
  usual.failedShare += (reading.failedShare - usual.failedShare) * 0.05;
  usual.latencyMs += (reading.latencyMs - usual.latencyMs) * (reading.latencyMs < usual.latencyMs ? 0.2 : 0.002);
  return undefined;
}
