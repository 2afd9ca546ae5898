import { dayMs, formatClockTime, formatDay, formatDuration, hourMs, minuteMs, secondMs, weekMs } from './format.js';

export type Point = readonly [ms: number, value: number];

export interface Series {
  name: string;
  /** In time order, with values of zero or more. */
  points: readonly Point[];
  /** A `step` keeps each value until the next point. The default is `line`. */
  style?: 'line' | 'area' | 'step';
  /** By default, the next in this order. */
  color?: (typeof palette)[number];
}

export interface ReferenceLine {
  label: string;
  value: number;
}

export interface Band {
  label: string;
  fromMs: number;
  toMs: number;
}

export interface Chart {
  title: string;
  /** What the values are, such as `requests a second`. */
  unit?: string;
  series: readonly Series[];
  lines?: readonly ReferenceLine[];
  bands?: readonly Band[];
  /** Times are elapsed milliseconds by default. `clock` reads them as epoch milliseconds, and shows them in UTC. */
  time?: 'elapsed' | 'clock';
  /** The value axis reaches at least this, so that charts can share a scale. */
  atLeast?: number;
}

export interface Tick {
  at: number;
  label: string;
}

export const palette = ['blue', 'orange', 'green', 'purple', 'red', 'grey'] as const;

const timeStepsMs = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[secondMs, minuteMs].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12, 24, 48].map((count) => count * hourMs),
  weekMs,
];
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

/** The extent of what a chart draws. Both ranges are always wider than zero. */
export function extentOf(chart: Chart): { fromMs: number; toMs: number; peak: number } {
  let fromMs = Number.POSITIVE_INFINITY;
  let toMs = Number.NEGATIVE_INFINITY;
  let peak = Math.max(chart.atLeast ?? 0, ...linesOf(chart).map((line) => line.value));
  for (const { points } of chart.series) {
    for (const point of points) {
      if (!isDrawable(point)) continue;
      fromMs = Math.min(fromMs, point[0]);
      toMs = Math.max(toMs, point[0]);
      peak = Math.max(peak, point[1]);
    }
  }
  if (fromMs > toMs) fromMs = 0;
  return { fromMs, toMs: toMs > fromMs ? toMs : fromMs + secondMs, peak: peak > 0 ? peak : 1 };
}

export function linesOf(chart: Chart): ReferenceLine[] {
  return (chart.lines ?? []).filter((line) => Number.isFinite(line.value));
}

export function unitOf(chart: Chart): string {
  return [chart.unit, chart.time === 'clock' && 'times in UTC'].filter(Boolean).join(', ');
}

function isDrawable(point: Point): boolean {
  return Number.isFinite(point[0]) && Number.isFinite(point[1]);
}

/** Round values from zero to the peak or just past it, in at most `intervals` steps. */
export function valueTicks(peak: number, intervals: number): Tick[] {
  const power = 10 ** Math.floor(Math.log10(peak / intervals));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power * intervals >= peak) ?? 10);
  return Array.from({ length: Math.ceil(peak / step - 1e-9) + 1 }, (_, index) => ({
    at: index * step,
    label: compact.format(index * step),
  }));
}

export function timeTicks(chart: Chart, fromMs: number, toMs: number, intervals: number): Tick[] {
  const roughMs = (toMs - fromMs) / intervals;
  const clock = chart.time === 'clock';
  const stepMs =
    timeStepsMs.find((ms) => ms >= Math.max(roughMs, clock ? secondMs : 0)) ?? Math.ceil(roughMs / weekMs) * weekMs;
  const labelOf = (ms: number) => {
    if (!clock) return ms === 0 ? '0' : stepMs >= weekMs ? `${ms / weekMs}w` : formatDuration(ms);
    if (stepMs >= hourMs && ms % dayMs === 0) return formatDay(ms, 'UTC');
    return formatClockTime(ms, { timeZone: 'UTC', seconds: stepMs < minuteMs });
  };
  const first = Math.ceil(fromMs / stepMs);
  return Array.from({ length: Math.floor(toMs / stepMs) - first + 1 }, (_, index) => {
    const at = (first + index) * stepMs;
    return { at, label: labelOf(at) };
  });
}

/** The corners of a series' line, at most four to a column: its first, lowest, highest and last, so no spike is lost. */
export function outlineOf(series: Series, columnOf: (ms: number) => number): Point[] {
  const outline: Point[] = [];
  let corners: [first: Point, low: Point, high: Point, last: Point] | undefined;
  const flush = () => outline.push(...[...new Set(corners)].sort((a, b) => a[0] - b[0]));
  const add = (point: Point) => {
    if (!corners || columnOf(point[0]) !== columnOf(corners[0][0])) {
      flush();
      corners = [point, point, point, point];
    }
    if (point[1] < corners[1][1]) corners[1] = point;
    if (point[1] > corners[2][1]) corners[2] = point;
    corners[3] = point;
  };
  for (const point of series.points) {
    if (!isDrawable(point)) continue;
    if (series.style === 'step' && corners) add([point[0], corners[3][1]]);
    add(point);
  }
  flush();
  return outline;
}
