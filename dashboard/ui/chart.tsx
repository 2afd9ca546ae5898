import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Band } from '../../src/report/chart.js';
import {
  dayMs,
  formatClockTime,
  formatDay,
  formatDuration,
  hourMs,
  minuteMs,
  plain,
  secondMs,
} from '../../src/report/format.js';
import type { Tone } from './parts.js';

interface Line {
  name: string;
  /** One for each time. Null leaves a gap. */
  values: (number | null)[];
  tone: Tone | 'violet';
  style?: 'area' | 'dashed';
  /** A limit. It is left off the top of the chart when it would flatten the other lines. */
  isLimit?: boolean;
}

interface ChartProps {
  title: string;
  timesMs: number[];
  lines: Line[];
  format(value: number): string;
  rangeMs?: [number, number];
  bands?: (Band & { tone: Tone })[];
  /** Times are since a start, and not on the clock. */
  elapsed?: boolean;
  /** Times are in UTC, and not in the browser's zone. */
  utc?: boolean;
  /** Values hold until the next time. */
  stepped?: boolean;
  /** The legend shows the last values while nothing is pointed at. */
  live?: boolean;
  height?: number;
}

const font = '11px system-ui, sans-serif';
const tickSteps = [
  ...[1, 2, 5, 15, 30].flatMap((count) => [count * secondMs, count * minuteMs]),
  ...[1, 3, 6, 12].map((count) => count * hourMs),
  ...[1, 2, 7, 14, 28, 91, 364].map((count) => count * dayMs),
].sort((a, b) => a - b);
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const zoneOf = (utc: boolean | undefined) => (utc ? 'UTC' : undefined);
const color = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const maxLimitRatio = 10;

function topOf(lines: Line[]): number {
  const peakOf = ({ values }: Line) => values.reduce<number>((peak, value) => Math.max(peak, value ?? 0), 0);
  const peak = Math.max(0, ...lines.filter(({ isLimit }) => !isLimit).map(peakOf));
  return Math.max(1, ...lines.map(peakOf).filter((top) => peak === 0 || top <= peak * maxLimitRatio));
}

function drawBands(plot: uPlot, bands: ChartProps['bands'] = []): void {
  const { ctx, bbox } = plot;
  const ratio = uPlot.pxRatio;
  ctx.save();
  for (const { label, fromMs, toMs, tone } of bands) {
    const left = Math.max(bbox.left, plot.valToPos(fromMs, 'x', true));
    const width = Math.min(bbox.left + bbox.width, plot.valToPos(toMs, 'x', true)) - left;
    if (!(width > 0)) continue;
    ctx.fillStyle = `${color(tone)}22`;
    ctx.fillRect(left, bbox.top, width, bbox.height);
    Object.assign(ctx, { font: `${11 * ratio}px system-ui, sans-serif`, textAlign: 'left', textBaseline: 'top' });
    ctx.fillStyle = color(tone);
    const text = plain(label);
    if (ctx.measureText(text).width + 12 * ratio < width) ctx.fillText(text, left + 6 * ratio, bbox.top + 4 * ratio);
  }
  ctx.restore();
}

function optionsOf(
  latest: () => ChartProps,
  point: (index: number | undefined) => void,
): Omit<uPlot.Options, 'width' | 'height'> {
  const { lines, elapsed, stepped, utc } = latest();
  const axis = { font, stroke: () => color('muted'), ticks: { show: false } };
  return {
    ms: 1,
    ...(utc && { tzDate: (ms) => uPlot.tzDate(new Date(ms), 'Etc/UTC') }),
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: {
      x: { time: !elapsed, range: (_, min, max) => latest().rangeMs ?? [min, max] },
      y: { range: () => [0, topOf(latest().lines) * 1.18] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 84,
        incrs: tickSteps,
        grid: { show: false },
        values: (_, ticks, __, ___, stepMs) =>
          ticks.map((ms) => {
            if (elapsed) return formatDuration(ms);
            if (stepMs >= dayMs) return formatDay(ms, zoneOf(utc));
            return formatClockTime(ms, {
              timeZone: zoneOf(utc),
              seconds: stepMs < minuteMs,
              nowMs: utc ? ms : ticks[0],
            });
          }),
      },
      {
        ...axis,
        size: 44,
        grid: { stroke: () => color('line'), width: 1 },
        values: (_, ticks) => ticks.map((value) => compact.format(value)),
      },
    ],
    series: [
      {},
      ...lines.map(
        ({ tone, style }): uPlot.Series => ({
          stroke: () => color(tone),
          width: style === 'dashed' ? 1.25 : 1.75,
          points: { show: false },
          ...(style === 'area' && { fill: () => `${color(tone)}24` }),
          ...(style === 'dashed' && { dash: [5 * uPlot.pxRatio, 4 * uPlot.pxRatio] }),
          ...(stepped && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
        }),
      ),
    ],
    hooks: {
      drawClear: [(plot) => drawBands(plot, latest().bands)],
      setCursor: [(plot) => point(plot.cursor.idx ?? undefined)],
    },
  };
}

export function Chart(props: ChartProps) {
  const { title, timesMs, lines, format, elapsed, utc, live, height = 170 } = props;
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  const [pointed, point] = useState<number>();
  const data: uPlot.AlignedData = [timesMs, ...lines.map(({ values }) => values)];

  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const size = () => ({ width: element.clientWidth, height });
    const made = new uPlot({ ...optionsOf(() => latest.current, point), ...size() }, data, element);
    plot.current = made;
    const resizing = new ResizeObserver(() => made.setSize(size()));
    resizing.observe(element);
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    scheme.onchange = () => made.redraw();
    return () => {
      scheme.onchange = null;
      resizing.disconnect();
      made.destroy();
    };
  }, [lines.map(({ name }) => name).join('\n')]);
  useLayoutEffect(() => plot.current?.setData(data));

  const index = pointed ?? (live ? timesMs.length - 1 : -1);
  const pointedMs = timesMs[pointed ?? -1];
  return (
    <figure class="chart">
      <div ref={holder} role="img" aria-label={`Chart: ${title}`} style={{ height: `${height}px` }} />
      <figcaption>
        {lines.map(({ name, tone, style, values }) => {
          const value = values[index];
          return (
            <span key={name} class={`key ${tone} ${style ?? ''}`}>
              {plain(name)} {typeof value === 'number' && <b>{format(value)}</b>}
            </span>
          );
        })}
        {pointedMs !== undefined && (
          <span>
            at{' '}
            {elapsed
              ? formatDuration(pointedMs)
              : formatClockTime(pointedMs, { timeZone: zoneOf(utc), seconds: !utc, nowMs: Date.now() })}
          </span>
        )}
      </figcaption>
    </figure>
  );
}
