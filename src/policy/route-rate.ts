// The rate that one route to FCM can take: it ramps while it is used, falls back when it is not, and is cut on trouble.
import type { Envelope } from './ramp.js';
import { cutFactor, newThrottle, observe, type Sample, type Throttle } from './throttle.js';

/** Plain JSON, since it is kept in the store. */
export interface RouteRate {
  /** Requests a second. While two routes share the traffic, it is what the fleet could send if both were like this one. */
  rate: number;
  /** Since when the rate has not been used in full, and the most that was sent meanwhile. */
  slack?: { sinceMs: number; peak: number };
  /** When the rate was last lowered to what was being sent. */
  slackAtMs?: number;
  /** The rate that FCM could serve at the last cut, until that is passed or stale. */
  knee?: number;
  lastCut?: { atMs: number; cause: 'errors' | 'latency' };
  throttle: Throttle;
}

/** What has happened since the rate was last moved, and its bounds now. */
export interface RateStep {
  nowMs: number;
  elapsedMs: number;
  envelope: Envelope;
  /** The envelope's ceiling, or less when other senders use part of the quota. */
  ceiling: number;
  hasRamp: boolean;
  /** The part of the rate that the fleet is using, and whether that counts as all of it. */
  usedShare: number;
  isFullUse: boolean;
  /** Sending is on hold for the quota. */
  onHold: boolean;
}

/** A dip shorter than this, such as a reconnect or a worker leaving, does not restart the ramp. */
const slackMs = 2000;
/** In an outage only probes go: 0.5% of the ceiling, within these bounds. */
const probeShare = 0.005;
const maxProbesPerSecond = 2;
const minProbesPerSecond = 1 / 20;
/** The knee is forgotten after this long, or once the rate is half as high again. */
const kneeLifeMs = 60_000;
const kneePassedFactor = 1.5;

export const newRouteRate = (rate: number, nowMs: number): RouteRate => ({ rate, throttle: newThrottle(nowMs) });

/** Changes `route` in place. */
export function moveRate(route: RouteRate, sample: Sample, step: RateStep): void {
  const sending = route.rate * step.usedShare;
  if (step.isFullUse) rise(route, step);
  else followUse(route, sending, step.nowMs);
  applyThrottle(route, sample, sending, step.nowMs);
  route.rate = step.onHold ? 0 : Math.min(step.ceiling, boundedRate(route, step));
}

function rise(route: RouteRate, { envelope, hasRamp, elapsedMs }: RateStep): void {
  const steepest = hasRamp ? envelope.slope : Number.POSITIVE_INFINITY;
  const slope = route.knee === undefined ? envelope.slope : Math.min(steepest, slopeNear(route.knee, route.rate));
  route.rate += (slope * elapsedMs) / 1000;
  route.slack = undefined;
}

/** Quick far from the knee and slow across it, so that most time is spent just under what FCM can serve. */
function slopeNear(knee: number, rate: number): number {
  return Math.max(knee / 100, Math.abs(rate - knee) / 4);
}

/** A rate that goes unused falls to what is being sent, so that new work ramps up from there. */
function followUse(route: RouteRate, sending: number, nowMs: number): void {
  const { sinceMs, peak } = route.slack ?? { sinceMs: nowMs, peak: 0 };
  route.slack = { sinceMs, peak: Math.max(peak, sending) };
  if (nowMs - sinceMs < slackMs) return;
  route.rate = Math.min(route.rate, route.slack.peak);
  route.slackAtMs = nowMs;
  route.slack = undefined;
}

function applyThrottle(route: RouteRate, sample: Sample, sending: number, nowMs: number): void {
  const action = observe(route.throttle, sample, nowMs);
  if (action?.kind === 'cut') {
    const load = Math.min(route.rate, Math.max(sending, action.answersPerSecond));
    route.rate = load * cutFactor;
    route.knee = load * Math.max(cutFactor, action.servedShare);
    route.lastCut = { atMs: nowMs, cause: action.cause };
  } else if (route.knee !== undefined && route.lastCut) {
    const isOutdated = route.rate > route.knee * kneePassedFactor || nowMs - route.lastCut.atMs > kneeLifeMs;
    if (action || isOutdated) route.knee = undefined;
  }
}

function boundedRate({ rate, knee, throttle }: RouteRate, { envelope, hasRamp }: RateStep): number {
  if (throttle.outage) return Math.max(minProbesPerSecond, Math.min(maxProbesPerSecond, envelope.ceiling * probeShare));
  // With no ramp the floor is the ceiling, and a cut would be undone before it was felt.
  const floor = !hasRamp && knee !== undefined ? maxProbesPerSecond : envelope.floor;
  return Math.max(rate, floor);
}
