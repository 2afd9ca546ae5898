export type { Band, Chart, Point, Series } from './chart.js';
export { formatClockTime, formatCount, formatDuration, formatPercent, formatRate, plain } from './format.js';
export { renderHtml } from './html.js';
export { renderMarkdown } from './markdown.js';
export type { Block, Page, Table } from './page.js';
export { rolloutChart, rolloutPage, rolloutTable } from './rollout.js';
export { svgChart } from './svg.js';
export { terminalChart, terminalTable } from './terminal.js';
