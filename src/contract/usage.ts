// The history of the project's use of its quota.
import { type OptionsOf, operation, option } from './declare.js';
import { invalid } from './errors.js';
import * as kinds from './kinds.js';
import { instantMs } from './values.js';

export const usageKeptDays = 90;

/** Requests to FCM from every process on the store, retries and dry runs included. */
export interface RequestCounts {
  requests: number;
  /** Those answered 400 to 499, other than 429. */
  clientErrors: number;
  /** Those answered 429, which use no quota. */
  throttled: number;
}

export interface UsageMinute extends RequestCounts {
  /** Its start. */
  atMs: number;
  /** FCM's quota at the time. */
  quotaPerMinute: number;
}

/** What a run of minutes adds up to. */
export interface UsageTotals extends RequestCounts {
  /** The most requests that used quota in one minute of the clock. */
  peakPerMinute: number;
  peakAtMs: number | null;
  /** The quota in the minute of the peak. */
  quotaAtPeak: number | null;
  /** The minutes that used 80% of the quota or more, and the most of them in a row. */
  minutesAbove80: number;
  longestRunAbove80: number;
  /** The requests in the two minutes either side of :00, :15, :30 and :45. */
  inQuietWindows: number;
}

export interface UsageDay extends UsageTotals {
  /** In UTC, such as `2027-03-01`. */
  day: string;
}

/** One of Google's conditions for more quota. */
export interface QuotaCondition {
  name: 'high-use' | 'client-errors';
  met: boolean;
  /** What Google asks for, and what the history shows, each as a sentence. */
  asked: string;
  found: string;
}

export interface Usage extends UsageTotals {
  project: string;
  destination: string;
  fromMs: number;
  toMs: number;
  /** FCM's quota now, against which use is judged. */
  quotaPerMinute: number;
  /** How that is known: FCM stated it in a 429, a setting is above FCM's default, or neither. */
  quotaSource: 'fcm' | 'setting' | 'default';
  /** The quota that pushpace paces itself by, which may have been set lower. */
  pacedToPerMinute: number;
  /** Parts of `requests`, from 0 to 1. */
  clientErrorShare: number;
  quietWindowShare: number;
  /** Whether every condition that can be measured is met. */
  conditionsMet: boolean;
  conditions: QuotaCondition[];
  /** Every day of the period, the oldest first. */
  days: UsageDay[];
  /** The day that `minutes` is of: the one asked for, or else the one with the peak. */
  day: string;
  /** That day's minutes that had a request, the oldest first. */
  minutes: UsageMinute[];
}

/** Checked, it is the day's first millisecond in UTC. */
const utcDay = kinds.textOf((value) => {
  if (!/^\d{4}-\d\d-\d\d$/.test(String(value))) throw invalid('write it like 2027-03-01');
  return instantMs(`${value}T00:00Z`);
});

// biome-ignore format: one option a line
export const usageOptions = {
  /** Today, in UTC, is the last of them. 30, unless given. */
  days: option('--days <n>', kinds.wholeNumber(1, usageKeptDays), `how many days, today included, up to ${usageKeptDays} (default: 30)`),
  /** In UTC, such as `2027-03-01`. */
  day: option('--day <date>', utcDay, 'the day to give by the minute, such as 2027-03-01 (default: that of the peak)'),
};

export interface UsageOptions extends OptionsOf<typeof usageOptions> {}

export const usageOperations = {
  /** Peaks, errors and 429s across the fleet, and whether Google's conditions for more quota are met. */
  usage: operation<(options?: UsageOptions) => Promise<Usage>>({
    route: 'GET /api/usage',
    summary: "The quota's history, and whether more can be asked for",
    scope: 'read',
    changes: false,
    options: usageOptions,
  }),
};
