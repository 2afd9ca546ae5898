// What the minutes of the usage history add up to, and whether they meet Google's conditions for more quota. The three
// limits are from "Message throttling and quotas" in FCM's documentation.
import type { QuotaCondition, UsageDay, UsageMinute, UsageTotals } from '../contract/usage.js';
import { quietWindowFrom } from './quiet.js';

export const highUseShare = 0.8;
const minHighMinutesInARow = 5;
const maxClientErrorShare = 0.05;

const minuteMs = 60_000;

export const quotaUsedIn = ({ requests, throttled }: UsageMinute): number => requests - throttled;

/** `minutes` are the oldest first. */
export function totalsOf(minutes: readonly UsageMinute[]): UsageTotals {
  const totals: UsageTotals = {
    requests: 0,
    clientErrors: 0,
    throttled: 0,
    peakPerMinute: 0,
    peakAtMs: null,
    quotaAtPeak: null,
    minutesAbove80: 0,
    longestRunAbove80: 0,
    inQuietWindows: 0,
  };
  let run = { fromMs: 0, toMs: 0 };
  for (const minute of minutes) {
    const { atMs, requests, quotaPerMinute } = minute;
    const used = quotaUsedIn(minute);
    totals.requests += requests;
    totals.clientErrors += minute.clientErrors;
    totals.throttled += minute.throttled;
    if (quietWindowFrom(atMs).fromMs <= atMs) totals.inQuietWindows += requests;
    if (used > totals.peakPerMinute) {
      totals.peakPerMinute = used;
      totals.peakAtMs = atMs;
      totals.quotaAtPeak = quotaPerMinute;
    }
    if (used < highUseShare * quotaPerMinute) continue;
    run = { fromMs: run.toMs === atMs ? run.fromMs : atMs, toMs: atMs + minuteMs };
    totals.minutesAbove80++;
    totals.longestRunAbove80 = Math.max(totals.longestRunAbove80, (run.toMs - run.fromMs) / minuteMs);
  }
  return totals;
}

/** The totals of all the days. A run of minutes counts only as far as its day's end. */
export function sumOfDays(days: readonly UsageDay[]): UsageTotals {
  const totals = totalsOf([]);
  for (const day of days) {
    for (const count of ['requests', 'clientErrors', 'throttled', 'minutesAbove80', 'inQuietWindows'] as const)
      totals[count] += day[count];
    totals.longestRunAbove80 = Math.max(totals.longestRunAbove80, day.longestRunAbove80);
    if (day.peakPerMinute <= totals.peakPerMinute) continue;
    totals.peakPerMinute = day.peakPerMinute;
    totals.peakAtMs = day.peakAtMs;
    totals.quotaAtPeak = day.quotaAtPeak;
  }
  return totals;
}

export const shareOf = (part: number, { requests }: UsageTotals): number => (requests > 0 ? part / requests : 0);

const hadHighUse = (day: UsageDay): boolean => day.longestRunAbove80 >= minHighMinutesInARow;

/** The days that count begin with the first request. Today is not over, so it counts only once it has had its minutes. */
function highUse(days: readonly UsageDay[]): QuotaCondition {
  const first = days.findIndex(({ requests }) => requests > 0);
  const begun = first < 0 ? [] : days.slice(first);
  const counted = begun.filter((day) => day !== days.at(-1) || hadHighUse(day) || begun.length === 1);
  const high = counted.filter(hadHighUse).length;
  return {
    name: 'high-use',
    met: high > 0 && high === counted.length,
    asked: `At least ${highUseShare * 100}% of the quota is used for ${minHighMinutesInARow} minutes in a row each day.`,
    found:
      counted.length === 0
        ? 'Nothing was sent.'
        : `It was on ${high} of ${counted.length} ${counted.length === 1 ? 'day' : 'days'}.`,
  };
}

function fewClientErrors(totals: UsageTotals): QuotaCondition {
  const share = shareOf(totals.clientErrors, totals);
  // Rounded down, so that a share just under the limit is not shown as the limit.
  const percent = Math.floor(share * 10_000) / 100;
  return {
    name: 'client-errors',
    met: totals.requests > 0 && share < maxClientErrorShare,
    asked: `Client errors are under ${maxClientErrorShare * 100}% of requests.`,
    found: totals.requests > 0 ? `They were ${percent}%.` : 'Nothing was sent.',
  };
}

/** `days` end with today. */
export const quotaConditions = (days: readonly UsageDay[]): QuotaCondition[] => [
  highUse(days),
  fewClientErrors(sumOfDays(days)),
];
