import { describe, expect, test } from 'vitest';
import { timeTicks } from '../../src/report/chart.js';
import {
  type Chart,
  formatClockTime,
  formatCount,
  formatDuration,
  formatPercent,
  formatRate,
  type Page,
  type Point,
  plain,
  renderHtml,
  renderMarkdown,
  svgChart,
  terminalChart,
  terminalTable,
} from '../../src/report/index.js';

const chartOf = (points: Point[], rest: Partial<Chart> = {}): Chart => ({
  title: 'Rate',
  series: [{ name: 'Sent', points }],
  ...rest,
});

describe('formatters', () => {
  test('durations round into the next unit', () => {
    const durations = [0, 2.54, 250, 999.7, 1500, 59_700, 125_000, 3_570_000, 3_599_700, 86_390_000, 601_200_000];
    expect(durations.map(formatDuration).join('|')).toBe('0s|2.5ms|250ms|1s|1.5s|1m|2m 5s|59m 30s|1h|1d|6d 23h');
  });

  test('a percentage never rounds to none or all', () => {
    const fractions = [0, 1e-7, 0.0123, 0.125, 0.99999, 1, Number.NaN];
    expect(fractions.map(formatPercent).join(' ')).toBe('0% <0.01% 1.23% 12.5% >99.9% 100% -');
  });

  test('counts, rates and clock times', () => {
    expect([formatCount(1_234_567.4), formatRate(9500.2), formatRate(0.25)]).toEqual([
      '1,234,567',
      '9,500/s',
      '0.25/s',
    ]);
    const at = Date.UTC(2030, 0, 1, 15, 5, 30);
    expect(formatClockTime(at, { timeZone: 'UTC', seconds: true })).toBe('15:05:30');
    expect(formatClockTime(at, { timeZone: 'Asia/Tokyo', nowMs: at - 3_600_000 })).toBe('Jan 2 00:05');
  });

  test('plain leaves words and removes control', () => {
    expect(plain('é日本🎉\r\n\u001b[2J\u009b\u202e')).toBe('é日本🎉 \ufffd[2J\ufffd\ufffd');
  });
});

describe('charts', () => {
  test.each([
    [10_000, '0 2s 4s 6s 8s 10s'],
    [3_600_000, '0 15m 30m 45m 1h'],
    [21 * 86_400_000, '0 1w 2w 3w'],
  ])('a span of %i ms has round ticks', (toMs, labels) => {
    expect(timeTicks(chartOf([]), 0, toMs, 5).map((tick) => tick.label)).toEqual(labels.split(' '));
  });

  test('thinning keeps a lone spike and a lone dip', () => {
    const chart = chartOf(Array.from({ length: 200_000 }, (_, ms) => [ms, { 70001: 100, 90001: 0 }[ms] ?? 40]));
    const svg = svgChart(chart, { plotHeight: 100 });
    const heights = [...svg.matchAll(/L[\d.]+ ([\d.]+)/g)].map((match) => Number(match[1]));
    expect(Math.max(...heights) - Math.min(...heights)).toBe(100);
    expect(svg.length).toBeLessThan(30_000);
    expect(terminalChart(chart).split('\n')[1]).toMatch(/^ +100 ┤ +█$/);
  });

  test('draws steps, a reference line and a band in a terminal', () => {
    const points: Point[] = [
      [0, 2],
      [10_000, 0],
      [15_000, 3.5],
      [20_000, 3.5],
    ];
    const chart = chartOf([], {
      series: [{ name: 'Sent', style: 'step', points }],
      lines: [{ label: 'Quota', value: 4 }],
      bands: [{ label: 'Quiet', fromMs: 10_000, toMs: 15_000 }],
    });
    expect(terminalChart(chart, { width: 28, height: 4 }).split('\n')).toEqual([
      'Rate',
      '     4 ┤╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌▄▄▄▄▄',
      '       │          ░░░░░█████',
      '     2 ┤███████████░░░░█████',
      '       │███████████░░░░█████',
      '     0 └┬─────────┬────────┬',
      '        0        10s     20s',
      '        █ Sent   ╌ Quota   ░ Quiet',
    ]);
  });

  test.each<[Point[]]>([[[]], [[[5, 0]]], [[[0, Number.NaN]]], [[[0, Number.POSITIVE_INFINITY]]]])(
    'draws axes for %j',
    (points) => {
      const drawn = svgChart(chartOf(points)) + terminalChart(chartOf(points));
      expect(drawn).toContain('└');
      expect(drawn).not.toMatch(/NaN|Infinity|undefined/);
    },
  );
});

test('a terminal table aligns figures and wide characters', () => {
  const rows = [
    ['日本', 1200],
    ['a\nb', 5],
  ];
  expect(terminalTable({ columns: ['Name', 'Sent'], rows })).toBe('Name   Sent\n────  ─────\n日本  1,200\na b       5');
});

describe("users' text stays text", () => {
  const text = '<script>"x" | [a](b) ``` \u001b[31m\n# h';
  const chart: Chart = {
    title: text,
    unit: text,
    series: [{ name: text, points: [[0, 1]] }],
    lines: [{ label: text, value: 1 }],
    bands: [{ label: text, fromMs: 0, toMs: 1 }],
  };
  const page: Page = {
    title: text,
    subtitle: text,
    blocks: [
      { kind: 'heading', text },
      { kind: 'paragraph', text },
      { kind: 'list', items: [text] },
      { kind: 'figures', items: [{ label: text, value: text }] },
      { kind: 'table', columns: [text], rows: [[text]] },
      { kind: 'code', text },
      { kind: 'chart', chart },
    ],
  };

  test('in HTML', () => {
    const html = renderHtml(page);
    expect(html).toContain('<h1>&#60;script&#62;&#34;x&#34;');
    for (const raw of ['<script', '"x"', '\u001b']) expect(html).not.toContain(raw);
  });

  test('in Markdown', () => {
    const [prose, ...fenced] = renderMarkdown(page).split('\n````');
    expect(prose).toContain('| \\<script\\>"x" \\| \\[a\\](b)');
    expect(prose).not.toMatch(/[^\\][<[`]|^# h/m);
    expect(fenced).toHaveLength(4);
    expect(fenced.join('')).not.toContain('\u001b');
  });
});
