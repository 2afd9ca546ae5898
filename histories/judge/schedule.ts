// Local starts, nights and quiet windows, as docs/campaigns.md and docs/pacing.md give them. Zones here are offsets.
import type { Launch, Span } from './evidence.js';
import type { CampaignOrder } from './orders.js';

export const minuteMs = 60_000;
export const hourMs = 60 * minuteMs;
export const dayMs = 24 * hourMs;
/** How long a campaign's rows are kept, unless it asks for another time. */
export const defaultKeptMs = 30 * dayMs;
export const offsetsMinutes = [0, 330] as const;

/** The first time after `afterMs` when the zone's clocks show this minute of the day. */
function nextLocalMs(minute: number, offsetMinutes: number, afterMs: number): number {
  const sinceMidnightMs = (minute - offsetMinutes) * minuteMs;
  return (Math.floor((afterMs - sinceMidnightMs) / dayMs) + 1) * dayMs + sinceMidnightMs;
}

const graceMs = hourMs;
/** For a zone that an earlier run of the job reached the day before. */
const dailyGraceMs = 3 * hourMs;

function datedMs({ atLocalMinute = 0, atLocalDay }: CampaignOrder, offsetMinutes: number): number | undefined {
  return atLocalDay === undefined ? undefined : atLocalDay * dayMs + (atLocalMinute - offsetMinutes) * minuteMs;
}

/** Whether the zone had missed the campaign's date and time, had it been launched at `launchedMs`. */
export function hasMissed(order: CampaignOrder, offsetMinutes: number, launchedMs: number): boolean {
  return launchedMs - (datedMs(order, offsetMinutes) ?? launchedMs) >= graceMs;
}

/** When a zone starts, in a campaign that was launched at `launchedMs`. */
function startMs(order: CampaignOrder, offsetMinutes: number, launchedMs: number, lateMs = graceMs): number {
  const { atMs, atLocalMinute } = order;
  const fromMs = Math.max(launchedMs, atMs ?? launchedMs);
  if (atLocalMinute === undefined) return fromMs;
  return Math.max(fromMs, datedMs(order, offsetMinutes) ?? nextLocalMs(atLocalMinute, offsetMinutes, fromMs - lateMs));
}

/** The earlier runs whose dates an undated local time may have to skip. */
export function earlierLocalRuns(order: CampaignOrder, launches: Launch[], launchedMs: number): number {
  if (order.atLocalMinute === undefined || order.atLocalDay !== undefined || order.again) return 0;
  return launches.filter(
    (one) => one.order !== order && one.order.message === order.message && one.call.fromMs <= launchedMs,
  ).length;
}

/** The bounds of a zone's start. Each earlier run of a daily job may have taken one date. */
export function startSpan({ order, call }: Launch, offsetMinutes: number, earlierRuns: number): Span {
  const latestMs = startMs(order, offsetMinutes, call.toMs);
  return {
    fromMs: startMs(order, offsetMinutes, call.fromMs, earlierRuns > 0 ? dailyGraceMs : graceMs),
    toMs: latestMs + earlierRuns * dayMs,
  };
}

/** When the night that holds `nowMs` ends, or nothing by day. */
export function morningMs(night: CampaignOrder['night'], offsetMinutes: number, nowMs: number): number | undefined {
  if (!night) return undefined;
  const endMs = nextLocalMs(night.toMinute, offsetMinutes, nowMs);
  return endMs < nextLocalMs(night.fromMinute, offsetMinutes, nowMs) ? endMs : undefined;
}

/** The end of the quiet window that holds `nowMs`, or else of the next one. */
const quietEndMs = (nowMs: number) =>
  (Math.floor((nowMs - 2 * minuteMs) / (15 * minuteMs)) + 1) * 15 * minuteMs + 2 * minuteMs;

export const isQuiet = (nowMs: number): boolean => quietEndMs(nowMs) - nowMs <= 4 * minuteMs;

/** The next time at which a row of this campaign might stop being held. Infinity once no such time can be left. */
export function mayBecomeDueAt(order: CampaignOrder, launchedMs: number, nowMs: number, earlierRuns: number): number {
  const times = offsetsMinutes.flatMap((offset) => [
    startMs(order, offset, launchedMs),
    ...Array.from({ length: earlierRuns }, (_, run) => startMs(order, offset, launchedMs, 0) + run * dayMs),
    earlierRuns > 0 ? startMs(order, offset, launchedMs) + earlierRuns * dayMs : 0,
    // A second or two later, so that a night which is about to begin counts too.
    morningMs(order.night, offset, nowMs + 2000) ?? 0,
    morningMs(order.night, offset, nowMs) ?? 0,
  ]);
  const large = 'people' in order.to && order.to.people.length > 1000;
  if (large && isQuiet(nowMs + 2000)) times.push(quietEndMs(nowMs));
  return Math.min(...times.filter((atMs) => atMs > nowMs));
}

/** A campaign that nothing has sent for this long waits for a person. */
export const abandonedAfterMs = 12 * hourMs;
