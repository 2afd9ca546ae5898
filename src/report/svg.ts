import { type Chart, extentOf, linesOf, outlineOf, palette, timeTicks, unitOf, valueTicks } from './chart.js';
import { escapeMarkup } from './format.js';

// Mid tones on no background: an image in a README cannot know whether the page behind it is light or dark.
const inks = {
  blue: '#3b82f6',
  orange: '#dd7a0b',
  green: '#16a06a',
  purple: '#a263f0',
  red: '#e5484d',
  grey: '#8b929c',
};
const ink = '#737c88';
const font = 'system-ui,-apple-system,Segoe UI,Roboto,Helvetica,Arial,sans-serif';
const bandFill = `fill="${ink}" fill-opacity=".17"`;
const dashed = `stroke="${inks.red}" stroke-width="1.3" stroke-dasharray="6 4"`;
const characterWidth = 6.8;
const rowHeight = 20;

/** A chart as one `<svg>` element, which is also a complete .svg file. */
export function svgChart(chart: Chart, { width = 800, plotHeight = 230 } = {}): string {
  const { fromMs, toMs, peak } = extentOf(chart);
  const values = valueTicks(peak, 6);
  const highest = values.at(-1)?.at ?? peak;
  const colors = chart.series.map((series, index) => inks[series.color ?? palette[index % palette.length] ?? 'blue']);
  const header = headerOf(chart, colors, width);
  const left = 44;
  const right = width - 24;
  const top = header.height;
  const bottom = top + plotHeight;
  const x = (ms: number) => round(left + (right - left) * clamp((ms - fromMs) / (toMs - fromMs)));
  const y = (value: number) => round(bottom - plotHeight * clamp(value / highest));
  const across = (value: number, style: string) => `<path d="M${left} ${y(value)}H${right}" ${style}/>`;

  const bands = (chart.bands ?? [])
    .filter((band) => band.toMs > fromMs && band.fromMs < toMs)
    .map(
      (band) => `M${x(band.fromMs)} ${top}H${Math.max(x(band.toMs), x(band.fromMs) + 1)}V${bottom}H${x(band.fromMs)}Z`,
    );
  const grid = values.map(
    ({ at, label }) =>
      across(at, `stroke="${ink}" stroke-opacity="${at === 0 ? 0.8 : 0.2}"`) +
      text(left - 8, y(at) + 4, label, 'text-anchor="end"'),
  );
  const times = timeTicks(chart, fromMs, toMs, Math.floor((right - left) / 64)).map(
    ({ at, label }) =>
      `<path d="M${x(at)} ${bottom}v5" stroke="${ink}"/>${text(x(at), bottom + 19, label, 'text-anchor="middle"')}`,
  );
  const curves = chart.series.map((series, index) => {
    const corners = outlineOf(series, (ms) => Math.floor(x(ms))).map(([ms, value]) => [x(ms), y(value)]);
    if (corners.length === 0) return '';
    const path = `M${corners.map((corner) => corner.join(' ')).join('L')}h0`;
    const line = `<path d="${path}" fill="none" stroke="${colors[index]}" stroke-width="1.8" stroke-linejoin="round" stroke-linecap="round"/>`;
    if (series.style !== 'area') return line;
    return `<path d="${path}V${bottom}H${corners[0]?.[0]}Z" fill="${colors[index]}" fill-opacity=".18"/>${line}`;
  });
  const references = linesOf(chart).map(
    ({ value, label }) =>
      across(value, dashed) + text(right, y(value) - 5, label, `text-anchor="end" fill="${inks.red}"`),
  );

  const height = bottom + 26;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" role="img" font-family="${font}" font-size="12" fill="${ink}">`,
    `<title>${escapeMarkup(chart.title)}</title>`,
    ...header.parts,
    ...(bands.length > 0 ? [`<path d="${bands.join('')}" ${bandFill}/>`] : []),
    ...grid,
    ...times,
    // The first series is the subject, so it is drawn on top.
    ...curves.toReversed(),
    ...references,
    '</svg>\n',
  ].join('\n');
}

/** The title, the unit and the legend, wrapped to the width. */
function headerOf(chart: Chart, colors: string[], width: number): { parts: string[]; height: number } {
  const titleRows = chart.title.match(new RegExp(`\\S.{0,${Math.floor(width / 8.6)}}(?=\\s|$)|\\S+`, 'g')) ?? [];
  const parts = titleRows.map((row, index) =>
    text(0, 16 + index * rowHeight, row, 'class="title" font-size="15" font-weight="600"'),
  );
  const entries = [
    { label: unitOf(chart), swatch: '' },
    ...chart.series.map((series, index) => ({ label: series.name, swatch: `fill="${colors[index]}"` })),
    ...[...new Set(chart.bands?.map((band) => band.label))].map((label) => ({ label, swatch: bandFill })),
  ];
  let x = 0;
  let y = 17 + titleRows.length * rowHeight;
  for (const { label, swatch } of entries.filter((entry) => entry.label !== '')) {
    const indent = swatch ? 16 : 0;
    const entryWidth = Math.ceil(indent + label.length * characterWidth);
    if (x > 0 && x + entryWidth > width) {
      x = 0;
      y += rowHeight;
    }
    if (swatch) parts.push(`<rect x="${x}" y="${y - 10}" width="11" height="11" rx="2" ${swatch}/>`);
    parts.push(text(x + indent, y, label, ''));
    x += entryWidth + 14;
  }
  return { parts, height: y + 24 };
}

function text(x: number, y: number, content: string, attributes: string): string {
  return `<text x="${x}" y="${round(y)}" ${attributes}>${escapeMarkup(content)}</text>`;
}

function round(value: number): number {
  return Math.round(value * 10) / 10;
}

function clamp(fraction: number): number {
  return Math.min(1, Math.max(0, fraction));
}
