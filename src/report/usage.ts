import type { Usage, UsageMinute } from '../contract/usage.js';
import { quietWindowFrom } from '../policy/quiet.js';
import { highUseShare, quotaUsedIn, shareOf } from '../policy/usage.js';
import type { Band, Chart, Point, ReferenceLine } from './chart.js';
import { dayMs, formatCount, formatDate, formatDateTime, formatDay, formatPercent, minuteMs } from './format.js';
import type { Page, Table } from './page.js';

/** Over a longer span the quiet windows would be too narrow to see. */
const maxBandedMs = 6 * 60 * minuteMs;
const marginMs = 5 * minuteMs;

const utcDate = (ms: number) => formatDate(ms, 'UTC');
export const periodWords = ({ fromMs, toMs }: Usage) => `${utcDate(fromMs)} to ${utcDate(toMs)}, in UTC`;

export function peakWords({ peakPerMinute, peakAtMs, quotaAtPeak }: Usage): string {
  if (peakAtMs === null || quotaAtPeak === null) return 'none';
  const when = formatDateTime(peakAtMs, { timeZone: 'UTC' });
  return `${formatCount(peakPerMinute)} a minute on ${when} UTC, ${formatPercent(peakPerMinute / quotaAtPeak)} of the quota`;
}

const quotaSources: Record<Usage['quotaSource'], string> = {
  fcm: 'as FCM stated it',
  setting: 'as set in pushpace',
  default: "FCM's default",
};

export function quotaWords({ quotaPerMinute, quotaSource, pacedToPerMinute }: Usage): string {
  const lowered =
    pacedToPerMinute < quotaPerMinute ? `, of which pushpace is set to use ${formatCount(pacedToPerMinute)}` : '';
  return `${formatCount(quotaPerMinute)} a minute (${quotaSources[quotaSource]})${lowered}`;
}

export const verdictWords = ({ conditionsMet }: Usage) =>
  `Google's conditions for more quota are ${conditionsMet ? 'met' : 'not met'}.`;

/** The history as a document for Firebase Support. It names no campaign, message or recipient. */
export function usagePage(usage: Usage): Page {
  return {
    title: `FCM usage of ${usage.project}`,
    subtitle: `Requests to ${usage.destination} from ${periodWords(usage)}.`,
    blocks: [
      {
        kind: 'figures',
        items: [
          { label: 'Quota a minute', value: formatCount(usage.quotaPerMinute) },
          { label: 'Peak a minute', value: formatCount(usage.peakPerMinute) },
          { label: 'Minutes at 80%', value: formatCount(usage.minutesAbove80) },
          { label: 'Client errors', value: formatPercent(usage.clientErrorShare) },
          { label: 'Answered 429', value: formatCount(usage.throttled) },
        ],
      },
      { kind: 'heading', text: 'Conditions for more quota' },
      { kind: 'paragraph', text: `${verdictWords(usage)} The quota is ${quotaWords(usage)}.` },
      {
        kind: 'table',
        columns: ['Condition', 'In this period', 'Met'],
        rows: usage.conditions.map(({ asked, found, met }) => [asked, found, met ? 'Yes' : 'No']),
      },
      {
        kind: 'paragraph',
        text: `Google also asks senders to follow its guide to sending at scale. Of ${formatCount(usage.requests)} requests, ${formatPercent(usage.quietWindowShare)} went within two minutes of :00, :15, :30 or :45. Traffic that is spread evenly would put ${formatPercent(4 / 15)} there.`,
      },
      { kind: 'heading', text: 'Peaks' },
      { kind: 'chart', chart: peaksChart(usage) },
      { kind: 'chart', chart: minutesChart(usage) },
      { kind: 'heading', text: 'Each day' },
      { kind: 'table', ...usageTable(usage) },
      {
        kind: 'paragraph',
        text: "The sender counted these figures, by the minutes of the clock. FCM's own minute starts at another moment, and the project's other senders are not counted. Client errors are answers from 400 to 499 other than 429. Peaks leave out 429s, which use no quota. Days with no request are not listed.",
      },
    ],
  };
}

export function usageTable({ days }: Usage): Table {
  return {
    columns: [
      'Day',
      'Requests',
      'Peak a minute',
      'Minutes at 80%',
      'In a row',
      'Client errors',
      '429s',
      'In quiet windows',
    ],
    rows: days
      .filter(({ requests }) => requests > 0)
      .map((day) => [
        // The space must not break, or a page wraps every row.
        formatDay(Date.parse(day.day), 'UTC').replace(' ', '\u00a0'),
        day.requests,
        day.peakPerMinute,
        day.minutesAbove80,
        day.longestRunAbove80,
        formatPercent(shareOf(day.clientErrors, day)),
        day.throttled,
        formatPercent(shareOf(day.inQuietWindows, day)),
      ]),
  };
}

/** A quota far above the traffic would flatten it. */
function quotaLines(quota: number, peak: number): ReferenceLine[] {
  if (quota > 4 * peak) return [];
  return [
    { label: `Quota, ${formatCount(quota)}`, value: quota },
    { label: formatPercent(highUseShare), value: quota * highUseShare },
  ];
}

function peaksChart({ days, quotaPerMinute, peakPerMinute }: Usage): Chart {
  const points = days.flatMap(({ day, peakPerMinute }): Point[] => [
    [Date.parse(day), peakPerMinute],
    [Date.parse(day) + dayMs, peakPerMinute],
  ]);
  return {
    title: "Each day's busiest minute",
    unit: 'requests a minute',
    time: 'clock',
    series: [{ name: 'Peak', style: 'area', points }],
    lines: quotaLines(quotaPerMinute, peakPerMinute),
  };
}

function minutesChart({ day, minutes, quotaPerMinute }: Usage): Chart {
  const fromMs = (minutes[0]?.atMs ?? Date.parse(day)) - marginMs;
  const toMs = (minutes.at(-1)?.atMs ?? Date.parse(day) + dayMs) + minuteMs + marginMs;
  const byTime = new Map(minutes.map((minute) => [minute.atMs, minute]));
  function pointsOf(count: (minute: UsageMinute) => number): Point[] {
    const points: Point[] = [];
    for (let atMs = fromMs; atMs < toMs; atMs += minuteMs) {
      const minute = byTime.get(atMs);
      const value = minute ? count(minute) : 0;
      points.push([atMs, value], [atMs + minuteMs, value]);
    }
    return points;
  }
  const bands: Band[] = [];
  if (toMs - fromMs <= maxBandedMs)
    for (let window = quietWindowFrom(fromMs); window.fromMs < toMs; window = quietWindowFrom(window.toMs))
      bands.push({ label: 'Quiet window', ...window });
  const quota = minutes.at(-1)?.quotaPerMinute ?? quotaPerMinute;
  return {
    title: `${utcDate(Date.parse(day))}, by the minute`,
    unit: 'requests a minute',
    time: 'clock',
    series: [
      { name: 'Quota used', style: 'area', points: pointsOf(quotaUsedIn) },
      { name: 'Client errors', points: pointsOf(({ clientErrors }) => clientErrors) },
      { name: '429s', color: 'red', points: pointsOf(({ throttled }) => throttled) },
    ],
    lines: quotaLines(quota, Math.max(0, ...minutes.map(quotaUsedIn))),
    bands,
  };
}
