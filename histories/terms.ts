// The manual's figures as a history's setup scales them, and a world that runs by them.
import { defaultTiming, type Timing } from '../src/engine/options.js';
import { World } from '../src/simulator/world.js';
import type { Setup } from './history.js';
import type { Terms } from './judge/evidence.js';

export const timeoutMs = 10_000;

export function termsOf({ quotaPerMinute, rampMs, slowdown, maxStoreLatencyMs, approveAbove }: Setup): Terms {
  return {
    approveAbove,
    quotaPerMinute,
    rampMs,
    timeoutMs,
    renewMs: 500 * slowdown,
    leaseMs: 5000 * slowdown,
    maxUnrecordedMs: 250 * slowdown,
    usageWriteMs: 5000 * slowdown,
    storeTripMs: 2 * maxStoreLatencyMs,
  };
}

export function newWorld({ seed, start, slowdown, maxFcmLatencyMs }: Setup): World {
  const timing: Partial<Timing> = Object.fromEntries(
    Object.entries(defaultTiming).map(([name, ms]) => [name, ms * slowdown]),
  );
  const fcm = { ledger: 'counts' as const, latencyMs: [1, maxFcmLatencyMs] as [number, number] };
  return new World({ seed, start, timing, fcm, newRoute: fcm });
}
