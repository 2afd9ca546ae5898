// Results, dead tokens and suppressions as files, the same from the CLI and the server.

import type { RecipientResult } from '../contract/campaigns.js';
import type { DeadToken } from '../contract/dead-tokens.js';
import type { SingleRecord } from '../contract/singles.js';
import type { Suppression } from '../contract/suppressions.js';
import { escapeControls, guardFormulas } from '../text/safe-text.js';

export const exportFormats = ['ndjson', 'csv'] as const;
export type ExportFormat = (typeof exportFormats)[number];

/** Every record has every field, so that a warehouse can load the file as it is. */
function ndjsonLines<T>(page: T[], columns: (keyof T & string)[]): string {
  const lines = page.map((record) => {
    const complete: Record<string, unknown> = {};
    for (const column of columns) complete[column] = record[column] ?? null;
    return JSON.stringify(complete);
  });
  return escapeControls(lines.join('\n'));
}

/** A cell that neither a terminal nor a spreadsheet will act on. Reading an audience takes the apostrophes off again. */
function csvCell(value: unknown): unknown {
  return typeof value === 'string' ? guardFormulas(escapeControls(value)) : value;
}

async function* exportPages<T>(
  pages: AsyncIterable<T[]>,
  format: ExportFormat,
  columns: (keyof T & string)[],
): AsyncGenerator<string> {
  if (format === 'ndjson') {
    for await (const page of pages) if (page.length > 0) yield `${ndjsonLines(page, columns)}\n`;
    return;
  }
  const { default: papa } = await import('papaparse');
  const quotes = (cell: unknown) => typeof cell === 'string' && cell.startsWith("'");
  yield `${columns.join(',')}\n`;
  for await (const page of pages) {
    const rows = page.map((record) => columns.map((column) => csvCell(record[column])));
    if (rows.length > 0) yield `${papa.unparse(rows, { newline: '\n', quotes })}\n`;
  }
}

const resultColumns = [
  'target',
  'outcome',
  'reason',
  'messageId',
  'attempts',
  'maybeSent',
  'file',
  'row',
  'kind',
  'id',
  'detail',
  'sentAt',
  'userId',
  'campaign',
  'version',
] as const;

export function exportResults(pages: AsyncIterable<RecipientResult[]>, format: ExportFormat): AsyncGenerator<string> {
  return exportPages(pages, format, [...resultColumns]);
}

/** They begin with a campaign's columns, so that one table can take both. */
export function exportSingleResults(
  pages: AsyncIterable<SingleRecord[]>,
  format: ExportFormat,
): AsyncGenerator<string> {
  return exportPages<Partial<RecipientResult> & SingleRecord>(pages, format, [
    ...resultColumns,
    'category',
    'dryRun',
    'endedAt',
  ]);
}

export function exportDeadTokens(pages: AsyncIterable<DeadToken[]>, format: ExportFormat): AsyncGenerator<string> {
  async function* dated() {
    for await (const page of pages)
      yield page.map(({ target, id, reason, atMs }) => ({ target, id, reason, time: new Date(atMs).toISOString() }));
  }
  return exportPages(dated(), format, ['target', 'id', 'reason', 'time']);
}

export function exportSuppressions(pages: AsyncIterable<Suppression[]>, format: ExportFormat): AsyncGenerator<string> {
  return exportPages(pages, format, ['who', 'category', 'at', 'id']);
}
