// Results and dead tokens as files, the same from the CLI and the server.
import type { DeadToken, RecipientResult } from '../service/index.js';

export const exportFormats = ['ndjson', 'csv'] as const;
export type ExportFormat = (typeof exportFormats)[number];

/** In CSV, a cell that a spreadsheet would run as a formula gets a `'` before it, which reading an audience undoes. */
async function* exportPages<T>(
  pages: AsyncIterable<T[]>,
  format: ExportFormat,
  columns: (keyof T & string)[],
): AsyncGenerator<string> {
  const csv = format === 'csv' ? (await import('papaparse')).default : undefined;
  if (csv) yield `${columns.join(',')}\n`;
  // Every record has every field, so that a warehouse can load the file as it is.
  const complete = (record: T) => {
    const all: Record<string, unknown> = {};
    for (const column of columns) all[column] = record[column] ?? null;
    return JSON.stringify(all);
  };
  for await (const page of pages) {
    yield `${csv ? csv.unparse(page, { columns, header: false, newline: '\n', escapeFormulae: /^[=+\-@\t\r]/ }) : page.map(complete).join('\n')}\n`;
  }
}

export function exportResults(pages: AsyncIterable<RecipientResult[]>, format: ExportFormat): AsyncGenerator<string> {
  return exportPages(pages, format, [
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
  ]);
}

export function exportDeadTokens(pages: AsyncIterable<DeadToken[]>, format: ExportFormat): AsyncGenerator<string> {
  async function* dated() {
    for await (const page of pages)
      yield page.map(({ target, id, reason, atMs }) => ({ target, id, reason, time: new Date(atMs).toISOString() }));
  }
  return exportPages(dated(), format, ['target', 'id', 'reason', 'time']);
}
