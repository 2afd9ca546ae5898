// When each part of a campaign starts, how fast it may go, and when it ends.

import type { Forecast } from '../../contract/drafts.js';
import { invalid } from '../../contract/errors.js';
import type { Settings } from '../../contract/settings.js';
import type { Blackout } from '../../contract/values.js';
import { type Cohort, type ForecastInput, forecast, leastEnough } from '../../policy/forecast.js';
import { urgentLane } from '../../policy/lanes.js';
import type { LocalStart } from '../../policy/local-time.js';
import { smallCampaignSize } from '../../policy/quiet.js';
import { envelopeOf } from '../../policy/ramp.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import type { CheckedRequest } from './request.js';

/** The dates, such as `2027-03-01`, on which earlier runs of a daily job reach each zone. */
export type TakenDates = Record<string, string[]>;

export interface Conditions {
  nowMs: number;
  quotaPerMinute: number;
  blackouts: Blackout[];
  /** The most a second that a growing rollout allows for now. */
  rolloutCeiling?: number;
  /** This process's, but with the ramp that the fleet would use. */
  settings: Settings & { ramp: number };
}

interface ScheduledCohort extends Cohort {
  zone: string | undefined;
  /** Present with `atLocal`. A cohort that has missed its time is past its deadline from the start. */
  local: LocalStart | undefined;
}

export interface Schedule {
  /** By the audience's cohort numbers. */
  cohorts: ScheduledCohort[];
  /** Stands in for rows with no known zone. */
  defaultZone: string | undefined;
  /** What the forecast was made from, for asking what else would have happened. */
  input: ForecastInput;
  forecast: Forecast;
  heldByRollout: boolean;
}

export const totalOf = (cohorts: readonly { count: number }[]): number =>
  cohorts.reduce((sum, { count }) => sum + count, 0);

/** A start further back than this is more likely a wrong date than a late command. */
const maxLateMs = 15 * 60_000;

/** For a new campaign. A job that is run again may well name a time that is long past. */
export function checkNotPast({ at }: CheckedRequest, { nowMs }: Conditions): void {
  if (at !== undefined && at < nowMs - maxLateMs)
    throw invalid(`at: ${new Date(at).toISOString()} is in the past`, { option: 'at' });
}

export function makeSchedule(
  request: CheckedRequest,
  summary: AudienceSummary,
  { nowMs, quotaPerMinute, blackouts, settings, rolloutCeiling = Number.POSITIVE_INFINITY }: Conditions,
  takenDates: TakenDates = {},
): Schedule {
  const { zones, atLocal, nightHours, expires, defaultZone } = request;
  const fromMs = Math.max(nowMs, request.at ?? nowMs);
  const cohorts = summary.cohorts.map(({ count, lane = request.priority, fanout, zone = defaultZone }) => {
    const local = zones && zone && atLocal ? zones.localStart(zone, atLocal, fromMs, takenDates[zone]) : undefined;
    const cohort = { count, lane, fanout, zone, local };
    if (local?.missed) return { ...cohort, startMs: fromMs, deadlineMs: local.startMs };
    const nightUntilMs =
      zones && zone && nightHours ? (atMs: number) => zones.nightEndsAtMs(zone, nightHours, atMs) : undefined;
    const askedMs = local?.startMs ?? fromMs;
    const deadlineMs = expires === undefined ? undefined : askedMs + expires;
    return { ...cohort, startMs: nightUntilMs?.(askedMs) ?? askedMs, deadlineMs, nightUntilMs };
  });
  const inTime = cohorts.filter(({ local }) => !local?.missed);
  const sendable = totalOf(inTime);
  const input: ForecastInput = {
    cohorts: sendable > 0 ? inTime : [{ count: 0, lane: request.priority, fanout: false, startMs: fromMs }],
    envelope: envelopeOf(quotaPerMinute, settings.ramp),
    rate: request.rate,
    fanoutsPerSecond: settings.fanoutsPerSecond,
    quietWindows: settings.quietWindows && sendable > smallCampaignSize,
    blackouts,
  };
  if (request.spread !== undefined && sendable > 0) input.rate = rateForSpread(input, request.spread);
  const heldByRollout =
    rolloutCeiling < input.envelope.ceiling && input.cohorts.some(({ lane }) => lane !== urgentLane);
  if (heldByRollout) input.rolloutCeiling = rolloutCeiling;
  return { cohorts, defaultZone, input, forecast: forecast(input), heldByRollout };
}

/** The lowest rate at which all rows go within the spread of their own start, ramp included. */
function rateForSpread(input: ForecastInput, spreadMs: number): number | undefined {
  const together = new Map<string, Cohort>();
  for (const { startMs, fanout, count } of input.cohorts) {
    const key = `${startMs} ${fanout}`;
    const all = count + (together.get(key)?.count ?? 0);
    together.set(key, { count: all, lane: 0, fanout, startMs, deadlineMs: startMs + spreadMs });
  }
  const cohorts = [...together.values()];
  const lastMs = Math.max(...cohorts.map(({ startMs }) => startMs)) + spreadMs;
  const even = (Math.max(...cohorts.map(({ count }) => count)) / spreadMs) * 1000;
  if (even >= input.envelope.ceiling) return undefined;
  return leastEnough(even, input.envelope.ceiling, (rate) => {
    const { expiring, endMs } = forecast({ ...input, cohorts, rate, quietWindows: false, blackouts: [] });
    return expiring === 0 && endMs <= lastMs;
  });
}
