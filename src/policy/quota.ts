// What 429s for the project's quota teach: how long to hold, the real quota, and how much of it other senders leave us.
import { defaultQuotaPerMinute } from '../contract/settings.js';
import type { Usage } from '../contract/usage.js';
import type { SendHistory } from './send-history.js';
import { learnShare, type SharedQuota } from './shared-quota.js';

/** FCM has said that the project's quota is used up. */
export interface QuotaExceeded {
  waitMs: number;
  /** The limit that FCM's answer states. */
  quotaPerMinute?: number;
}

export interface QuotaMemory {
  /** Nothing is sent before this time. */
  holdUntilMs: number;
  /** When the latest run of 429s began. */
  refusedAtMs: number;
  /** FCM's own figure, kept while the setting that it corrects stays the same. */
  real?: { perMinute: number; setting: number };
  /** The limit that FCM last stated, whatever the setting was. */
  stated?: number;
  shared?: SharedQuota;
  /** What the fleet has sent since the last 429. */
  history?: SendHistory;
}

export interface FcmQuota {
  perMinute: number;
  source: Usage['quotaSource'];
}

const minuteMs = 60_000;
/** A quota can be raised, so FCM's figure is not trusted for ever. */
const realQuotaLifeMs = 6 * 60 * minuteMs;
const minHoldMs = 1000;

export const noQuotaMemory = (): QuotaMemory => ({ holdUntilMs: 0, refusedAtMs: 0 });

export function quotaInForce({ real, refusedAtMs }: QuotaMemory, setting: number, nowMs: number): number {
  return real?.setting === setting && nowMs - refusedAtMs < realQuotaLifeMs ? real.perMinute : setting;
}

/**
 * The quota that Google has given the project, as far as it can be known. A setting can show that it was raised, but not
 * that it is lower: people lower the setting to send gently, or to leave room for another sender.
 */
export function fcmQuota({ stated, refusedAtMs }: QuotaMemory, settings: readonly number[], nowMs: number): FcmQuota {
  const perMinute = Math.max(defaultQuotaPerMinute, ...settings);
  if (stated !== undefined && (stated >= perMinute || nowMs - refusedAtMs < realQuotaLifeMs))
    return { perMinute: stated, source: 'fcm' };
  return { perMinute, source: perMinute > defaultQuotaPerMinute ? 'setting' : 'default' };
}

export function afterQuotaExceeded(
  memory: QuotaMemory,
  { waitMs, quotaPerMinute: statedByFcm }: QuotaExceeded,
  setting: number,
  nowMs: number,
): QuotaMemory {
  const holdUntilMs = Math.max(memory.holdUntilMs, nowMs + Math.max(minHoldMs, waitMs));
  // More 429s from the same empty bucket teach nothing new.
  if (nowMs < Math.max(memory.holdUntilMs, memory.refusedAtMs + minuteMs / 2)) return { ...memory, holdUntilMs };

  const believed = quotaInForce(memory, setting, nowMs);
  const quotaPerMinute = Math.min(setting, statedByFcm ?? believed);
  // A quota that is lower than we believed explains the 429 with no other sender.
  const evidence = { atMs: nowMs, waitMs, quotaPerMinute, sent: memory.history ?? [] };
  return {
    holdUntilMs,
    refusedAtMs: nowMs,
    stated: statedByFcm ?? memory.stated,
    real: quotaPerMinute < setting ? { perMinute: quotaPerMinute, setting } : undefined,
    shared: quotaPerMinute < believed ? undefined : learnShare(memory.shared, evidence),
  };
}
