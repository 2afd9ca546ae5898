import stringWidth from 'string-width';
import { type Chart, extentOf, linesOf, outlineOf, type Series, timeTicks, unitOf, valueTicks } from './chart.js';
import { plain } from './format.js';
import { cellsOf, type Table } from './page.js';

const eighthBlocks = ' ▁▂▃▄▅▆▇█';
const marks = '•×+o';
const gutter = 6;

/** Aligned columns under a ruled heading, with no final newline. */
export function terminalTable(table: Table): string {
  const { head, body, alignRight } = cellsOf(table, plain);
  const widths = head.map((title, column) =>
    body.reduce((widest, row) => Math.max(widest, stringWidth(row[column] ?? '')), stringWidth(title)),
  );
  const pad = (cell: string, column: number) => {
    const padding = ' '.repeat((widths[column] ?? 0) - stringWidth(cell));
    return alignRight[column] ? padding + cell : cell + padding;
  };
  const rule = widths.map((width) => '─'.repeat(width));
  return [head, rule, ...body].map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** The first series as bars and the others as marks, each column showing its peak. No colour, and no final newline. */
export function terminalChart(chart: Chart, { width = 80, height = 10 } = {}): string {
  const columns = Math.max(10, width - gutter - 2);
  const { fromMs, toMs, peak } = extentOf(chart);
  const values = valueTicks(peak, Math.max(1, Math.floor(height / 2))).slice(1);
  const rowsPerTick = Math.max(1, Math.floor(height / values.length));
  const rows = rowsPerTick * values.length;
  const heightOf = (value: number) => (rows * value) / (values.at(-1)?.at ?? peak);
  const rowOf = (value: number) => Math.ceil(heightOf(value) - 1e-9) - 1;
  const columnOf = (ms: number) => Math.min(columns - 1, Math.floor((columns * (ms - fromMs)) / (toMs - fromMs)));
  const [bars = [], ...others] = chart.series.map((series) => peaksOf(series, columns, columnOf));
  const lines = linesOf(chart);
  const bands = (chart.bands ?? []).filter((band) => band.toMs > fromMs && band.fromMs < toMs);
  const markOf = (index: number) => marks.charAt(index % marks.length);

  const cell = (row: number, column: number) => {
    const other = others.findIndex((peaks) => rowOf(peaks[column] ?? 0) === row);
    if (other >= 0) return markOf(other);
    const value = bars[column] ?? 0;
    const eighths = Math.max(Math.round((heightOf(value) - row) * 8), row === 0 && value > 0 ? 1 : 0);
    // A line cuts through a bar that passes it, and gives way to one that ends in its row.
    if ((eighths <= 0 || eighths > 8) && lines.some((line) => rowOf(line.value) === row)) return '╌';
    if (eighths > 0) return eighthBlocks.charAt(Math.min(8, eighths));
    return bands.some((band) => columnOf(band.fromMs) <= column && column <= columnOf(band.toMs - 1)) ? '░' : ' ';
  };
  const plot = Array.from({ length: rows }, (_, row) => {
    const label = values[(row + 1) / rowsPerTick - 1]?.label;
    const cells = Array.from({ length: columns }, (_, column) => cell(row, column)).join('');
    return `${(label ?? '').padStart(gutter)} ${label ? '┤' : '│'}${cells}`.trimEnd();
  }).reverse();

  const axis = new Array<string>(columns).fill('─');
  let labels = '';
  for (const { at, label } of timeTicks(chart, fromMs, toMs, Math.floor(columns / 9) || 1)) {
    axis[columnOf(at)] = '┬';
    const start = Math.min(
      gutter + 2 + columnOf(at) - Math.floor(label.length / 2),
      gutter + 2 + columns - label.length,
    );
    if (start > labels.length) labels = labels.padEnd(start) + label;
  }
  const legend = [
    ...chart.series.map((series, index) => `${index === 0 ? '█' : markOf(index - 1)} ${series.name}`),
    ...lines.map((line) => `╌ ${line.label}`),
    ...new Set(bands.map((band) => `░ ${band.label}`)),
  ];
  const unit = unitOf(chart);
  return [
    plain(unit ? `${chart.title} (${unit})` : chart.title),
    ...plot,
    `${'0'.padStart(gutter)} └${axis.join('')}`,
    labels,
    ' '.repeat(gutter + 2) + plain(legend.join('   ')),
  ].join('\n');
}

function peaksOf(series: Series, columns: number, columnOf: (ms: number) => number): number[] {
  const peaks = new Array<number>(columns).fill(0);
  let previous: { column: number; value: number } | undefined;
  for (const [ms, value] of outlineOf(series, columnOf)) {
    const column = columnOf(ms);
    peaks[column] = Math.max(peaks[column] ?? 0, value);
    for (let between = (previous?.column ?? column) + 1; previous && between < column; between++) {
      peaks[between] = value + ((previous.value - value) * (column - between)) / (column - previous.column);
    }
    previous = { column, value };
  }
  return peaks;
}
