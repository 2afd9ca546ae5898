// What a campaign would do, and the guide's advice on it.

import { listNames } from '../../audience/columns/names.js';
import type { CampaignPlan } from '../../contract/drafts.js';
import { defaultQuotaPerMinute } from '../../contract/settings.js';
import { skipReasonWords } from '../../contract/skip-reasons.js';
import { type ForecastInput, forecast, leastEnough } from '../../policy/forecast.js';
import { bulkLane } from '../../policy/lanes.js';
import { quietUntilMs, smallCampaignSize } from '../../policy/quiet.js';
import { envelopeOf } from '../../policy/ramp.js';
import { formatCount } from '../../text/numbers.js';
import type { ReadResult } from '../audiences/reader/reader.js';
import { missedZoneWarnings, readingOf } from './plan-reading.js';
import type { CheckedRequest } from './request.js';
import { type Conditions, type Schedule, totalOf } from './schedule.js';

const payloadLimitBytes = 4096;

export function makePlan(
  request: CheckedRequest,
  { summary, preview, warnings, skippedLater }: ReadResult,
  schedule: Schedule,
  conditions: Conditions,
): Omit<CampaignPlan, 'project' | 'destination'> {
  const { input, forecast: expected } = schedule;
  const quietWindows = input.quietWindows && input.cohorts.some(({ lane }) => lane === bulkLane);
  const plan = {
    ...preview,
    ...expected,
    dryRun: request.dryRun,
    total: summary.total,
    sendable: totalOf(summary.cohorts),
    toSend: totalOf(input.cohorts),
    ...readingOf(request, summary, schedule),
    quotaPerMinute: conditions.quotaPerMinute,
    ceiling: input.rolloutCeiling ?? input.envelope.ceiling,
    rate: input.rate,
    quietWindows,
    quietCostMs: quietWindows ? Math.max(0, expected.endMs - forecast({ ...input, quietWindows: false }).endMs) : 0,
    quotaNeeded: quotaNeeded(request, schedule, conditions),
  };
  for (const [reason, rows] of Object.entries(skippedLater)) {
    if (rows.count === 0) continue;
    plan.skipped[reason] = { ...rows, words: skipReasonWords(reason) };
    plan.sendable -= rows.count;
    // A zone may have missed its time while the audience was being read.
    plan.toSend = Math.max(0, plan.toSend - rows.count);
  }
  return {
    ...plan,
    warnings: [...warnings, ...missedZoneWarnings(plan), ...warningsOn(plan, request, schedule)],
    advice: adviceOn(plan, request, conditions),
  };
}

type Figures = Omit<CampaignPlan, 'project' | 'destination' | 'warnings' | 'advice'>;

function quotaNeeded(
  { spread }: CheckedRequest,
  { input, forecast: expected, heldByRollout }: Schedule,
  { quotaPerMinute, settings }: Conditions,
): number | undefined {
  const spreadTooShort = spread !== undefined && input.rate === undefined;
  if (heldByRollout || (expected.expiring === 0 && !spreadTooShort)) return undefined;
  const cohorts = spreadTooShort
    ? input.cohorts.map((cohort) => ({ ...cohort, deadlineMs: cohort.startMs + spread }))
    : input.cohorts;
  const needed = leastEnough(
    quotaPerMinute,
    1e9,
    (quota) => forecast({ ...input, cohorts, envelope: envelopeOf(quota, settings.ramp) }).expiring === 0,
  );
  return needed && Math.ceil(needed / 1000) * 1000;
}

function remedyFor(plan: Figures, input: ForecastInput): string {
  if (plan.quotaNeeded) return `It would take a quota of ${formatCount(plan.quotaNeeded)} a minute.`;
  if (plan.expiring > 0 && plan.quietWindows && forecast({ ...input, quietWindows: false }).expiring === 0)
    return 'A quiet window is the cause: start at another time, or set `quietWindows: false`.';
  return 'No quota would change that.';
}

function warningsOn(plan: Figures, request: CheckedRequest, { heldByRollout, input }: Schedule): string[] {
  const warnings = Object.entries(plan.missing).map(
    ([name, { count: rows, at, columns }]) =>
      `${formatCount(rows)} rows lack "${name}", which the message needs (first at ${at}).${columns ? ` The columns are ${listNames(columns)}.` : ''}`,
  );
  if (plan.sample && Object.keys(plan.sample).length === 0)
    warnings.push('The message is empty: it has no notification and no data.');
  if (heldByRollout)
    warnings.push(
      `A rollout holds all but urgent sends to ${formatCount(plan.ceiling)} a second, and this forecast assumes that it stays there.`,
    );
  const remedy = remedyFor(plan, input);
  if (plan.expiring > 0) warnings.push(`About ${formatCount(plan.expiring)} recipients would expire unsent. ${remedy}`);
  else if (request.spread !== undefined && plan.rate === undefined && plan.sendable > 0)
    warnings.push(`It cannot finish within its spread. ${remedy}`);
  if (plan.largest && plan.largest.bytes > payloadLimitBytes) {
    warnings.push(
      `The largest payload is about ${formatCount(plan.largest.bytes)} bytes (${plan.largest.at}). FCM's stated limit is 4,096, and each row that it refuses ends as failed.`,
    );
  }
  return warnings;
}

function adviceOn(plan: Figures, request: CheckedRequest, { blackouts }: Conditions): string[] {
  const advice: string[] = [];
  const large = plan.sendable > smallCampaignSize;
  if (large && (request.atLocal !== undefined || request.at !== undefined))
    advice.push(
      'If the app could know this message in advance, as with a reminder, let it schedule the notification on the device and send nothing.',
    );
  if (
    plan.peakRate > plan.ceiling / 2 &&
    request.spread === undefined &&
    plan.endMs - plan.startMs < 5 * 60_000 &&
    large
  )
    advice.push(
      'If it can arrive over five minutes or more, `spread: 5m` lowers the peak and leaves room for other traffic.',
    );
  if (large && !plan.quietWindows && quietUntilMs(plan.startMs) !== undefined)
    advice.push('It starts within two minutes of a quarter hour, when FCM is busiest.');
  const event = blackouts.find(({ fromMs, toMs }) => fromMs <= plan.endMs && toMs > plan.startMs);
  const newYear = [plan.startMs, plan.endMs].some((ms) =>
    /-(12-31T(1\d|2\d)|01-01T(0\d|10)):/.test(new Date(ms).toISOString()),
  );
  if (event) advice.push(`It meets the blackout "${event.name}", which ${event.share > 0 ? 'slows' : 'holds'} bulk.`);
  else if (large && newYear)
    advice.push(
      "It falls on New Year's Eve somewhere in the world, one of FCM's busiest times. Move it if it can wait.",
    );
  if ((plan.quotaNeeded ?? 0) > defaultQuotaPerMinute || plan.peakRate >= 30_000)
    advice.push(
      'Contact Firebase Support first: they ask to hear when the default quota no longer fits, or traffic rises by 30,000 requests a second on one continent. A temporary increase takes 15 days of notice.',
    );
  const deadShare = (plan.skipped['known-dead']?.count ?? 0) / Math.max(1, plan.total);
  if (deadShare > 0.05)
    advice.push(
      `${(deadShare * 100).toFixed(1)}% of this list is known to be dead. Firebase grants no quota increase while over 5% of requests are client errors, so delete these tokens at their source.`,
    );
  return advice;
}
