// The one rate that every process on a store shares. Whichever of them holds the store's lock moves it on.
import { afterQuotaExceeded, noQuotaMemory, type QuotaExceeded, type QuotaMemory, quotaInForce } from './quota.js';
import { envelopeOf } from './ramp.js';
import { moveRate, newRouteRate, type RateStep, type RouteRate } from './route-rate.js';
import { noteSent } from './send-history.js';
import { isOutdated, shareAt, withStrayForgiven } from './shared-quota.js';
import type { Sample } from './throttle.js';

/** Traffic takes the old route, unless a rollout moves it to a new one. */
export const routeNames = ['old', 'new'] as const;
export type RouteName = (typeof routeNames)[number];

/** Plain JSON, since it is kept in the store. */
export interface Pace {
  /** Requests a second that may pass the gate now, which is the rate of the fastest route. */
  rate: number;
  /** Where the ramp ends. */
  ceiling: number;
  /** The ceiling is lowered because other senders use part of the quota. */
  contended: boolean;
  quotaPerMinute: number;
  atMs: number;
  /** Each route that carries traffic is judged by its own answers alone. After a renewal there is at least one. */
  routes: Partial<Record<RouteName, RouteRate>>;
  quota: QuotaMemory;
  /** How many times a worker has joined, which shows even one that came and went between two renewals. */
  joins: number;
}

export interface Use {
  /** The part of the rate that the fleet is using. */
  usedShare: number;
  /** Some worker has used the whole of its own share. */
  someoneWaits?: boolean;
}

export interface PaceInput extends Use {
  nowMs: number;
  quotaPerMinute: number;
  rampMs: number;
  /** The requests that the caller has sent since it last reported. */
  sent: number;
  /** The answers that it has had, for each route that carries traffic. */
  samples: Partial<Record<RouteName, Sample>>;
  quotaExceeded?: QuotaExceeded;
  /** Requests sent after the last 429 for the quota were accepted. */
  wasStray?: boolean;
  /** After a longer silence than this, nothing was running and the ramp starts again. */
  leaseMs: number;
  /** The caller has just started. */
  joining: boolean;
  /** No other process is there. */
  alone: boolean;
}

/** Workers that send all they have keep a quarter more than they use, which must not stall one that is waiting. */
export const isFullUse = ({ usedShare, someoneWaits }: Use): boolean => usedShare >= (someoneWaits ? 0.75 : 0.97);

/** The route that sets the rate of the gate. */
export function fastestRoute({ routes }: Pick<Pace, 'routes'>): RouteRate {
  return Object.values(routes).reduce((fastest, route) => (route.rate > fastest.rate ? route : fastest));
}

/** Returns the next pace. It takes over parts of `previous`, which must not be used again. */
export function govern(previous: Pace | undefined, input: PaceInput): Pace {
  const { nowMs } = input;
  const isRunning =
    previous !== undefined && !(input.joining && input.alone) && Math.abs(nowMs - previous.atMs) <= input.leaseMs;
  const running = isRunning ? previous : undefined;
  const quota = learnQuota(previous?.quota ?? noQuotaMemory(), input);
  const quotaPerMinute = quotaInForce(quota, input.quotaPerMinute, nowMs);
  const envelope = envelopeOf(quotaPerMinute, input.rampMs);
  const leftByOthers = (quotaPerMinute / 60) * (quota.shared ? shareAt(quota.shared, nowMs) : 1);
  const step: RateStep = {
    nowMs,
    elapsedMs: running ? Math.max(0, nowMs - running.atMs) : 0,
    envelope,
    ceiling: Math.min(envelope.ceiling, leftByOthers),
    hasRamp: input.rampMs > 0,
    usedShare: input.usedShare,
    isFullUse: isFullUse(input),
    onHold: nowMs < quota.holdUntilMs,
  };

  const routes: Pace['routes'] = {};
  for (const name of routeNames) {
    const sample = input.samples[name];
    if (!sample) continue;
    const route = running?.routes[name] ?? newRouteRate(running?.rate ?? 0, nowMs);
    moveRate(route, sample, step);
    routes[name] = route;
  }
  const { rate } = fastestRoute({ routes });
  const { ceiling } = step;
  const joins = (previous?.joins ?? 0) + (input.joining ? 1 : 0);
  return { rate, ceiling, contended: ceiling < envelope.ceiling, quotaPerMinute, atMs: nowMs, routes, quota, joins };
}

function learnQuota(
  before: QuotaMemory,
  { sent, quotaExceeded, wasStray, quotaPerMinute, nowMs }: PaceInput,
): QuotaMemory {
  const history = before.history ?? [];
  // Requests that are reported during a hold were sent before it, and the history begins after it.
  if (nowMs >= before.holdUntilMs) noteSent(history, sent, nowMs);
  let memory: QuotaMemory = { ...before, history };
  if (quotaExceeded) memory = afterQuotaExceeded(memory, quotaExceeded, quotaPerMinute, nowMs);
  if (memory.shared && wasStray) memory.shared = withStrayForgiven(memory.shared);
  if (memory.shared && isOutdated(memory.shared, nowMs)) memory.shared = undefined;
  return memory;
}
