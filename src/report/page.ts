import type { Chart } from './chart.js';

export interface Table {
  columns: readonly string[];
  /** Numbers are shown with separators. A column of figures is aligned to the right. */
  rows: readonly (readonly (string | number)[])[];
}

/** All text is shown as written: none of it is markup. */
export type Block =
  | { kind: 'heading'; text: string }
  | { kind: 'paragraph'; text: string }
  | { kind: 'code'; text: string }
  | { kind: 'list'; items: readonly string[]; ordered?: boolean }
  | { kind: 'figures'; items: readonly { label: string; value: string }[] }
  | ({ kind: 'table' } & Table)
  | { kind: 'chart'; chart: Chart };

export interface Page {
  title: string;
  subtitle?: string;
  blocks: readonly Block[];
}

/** A table's cells as text made safe by `escaped`, and which of its columns hold figures. */
export function cellsOf({ columns, rows }: Table, escaped: (text: string) => string) {
  const texts = rows.map((row) => columns.map((_, column) => (row[column] ?? '').toLocaleString('en-US')));
  const isFigure = (text = '') => /^(-?|[-+<>~]?\d[\d,.]*(%|\/s| ?[a-z]{1,3}( \d+[a-z])?)?)$/.test(text);
  return {
    head: columns.map((text) => escaped(text)),
    body: texts.map((row) => row.map((text) => escaped(text))),
    alignRight: columns.map((_, column) => texts.length > 0 && texts.every((row) => isFigure(row[column]))),
  };
}
