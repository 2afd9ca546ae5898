// From a table's rows to recipients. The first rows are a sample, which shows the header and the column of targets.

import { invalid } from '../../contract/errors.js';
import { type Batch, inBatches, maxBatchRows } from '../../message/batch.js';
import { structureOf } from '../../message/cells/cells.js';
import { detach } from '../../text/detach.js';
import { noSuchColumn } from '../columns/columns.js';
import { peek } from '../formats/bytes.js';
import { recordRecipients } from '../records/records.js';
import type { NamedTable, Numbered, ReadOptions, Rows, SourceFile } from '../types.js';
import { isNull, requiredColumns } from '../values/fields.js';
import { bodyOf, withoutBlanks } from './body.js';
import { cellReader, type Layout, layoutOf, locate, namedLayout } from './layout.js';
import { rowReader } from './row.js';

type Batches = AsyncIterable<Batch>;

const sampleRows = 1000;
/** Rows may be so long that a thousand of them would be too much to hold. */
const maxSampleChunks = 32;

/** Lends `use` the first rows, trimmed, and then all the rows. A table with none has no recipients. */
function withSample(rows: Rows, use: (sample: Numbered<string[]>, all: Rows) => Batches): Batches {
  let seenRows = 0;
  let seenChunks = 0;
  const isEnough = (chunk: Numbered<string[]>) => {
    seenRows += chunk.rows.length;
    seenChunks++;
    return seenRows >= sampleRows || seenChunks >= maxSampleChunks;
  };
  return peek(rows, isEnough, async function* (head, all) {
    if (head.length === 0) return;
    const sample = head.flatMap((chunk) => chunk.rows).slice(0, sampleRows);
    const numbers = head.flatMap((chunk) => chunk.numbers);
    yield* use({ rows: sample.map((cells) => cells.map((cell) => cell.trim())), numbers }, all);
  });
}

function refuseMessages({ name }: SourceFile, { messages }: ReadOptions): void {
  if (messages) throw invalid(`${name} is not JSON. Whole messages go one JSON object on a line.`);
}

/** The recipients in the rows of a list, a delimited file or a sheet. */
export function tableRecipients(rows: Rows, sourceFile: SourceFile, options: ReadOptions): Batches {
  refuseMessages(sourceFile, options);
  return withSample(withoutBlanks(rows, sourceFile), (sample, all) => {
    const layout = layoutOf(sample, sourceFile, options);
    return bodyRecipients(
      { names: layout.names, rows: bodyOf(all, layout, sample.rows, sourceFile) },
      layout,
      sourceFile,
      options,
    );
  });
}

/** The recipients in a table that has no title, header or blank line among its rows. */
export function namedTableRecipients(table: NamedTable, sourceFile: SourceFile, options: ReadOptions): Batches {
  refuseMessages(sourceFile, options);
  return withSample(table.rows, (sample, rows) => {
    const layout = namedLayout(table.names, sample.rows, sourceFile, options);
    return bodyRecipients({ ...table, rows }, layout, sourceFile, options);
  });
}

async function* bodyRecipients(
  body: NamedTable,
  layout: Layout,
  sourceFile: SourceFile,
  options: ReadOptions,
): Batches {
  const { names } = body;
  if (layout.targets.length === 0) {
    const column = options.column && (names[Number(options.column) - 1] ?? options.column);
    return yield* inBatches(recordRecipients(asRecords(body), sourceFile, { ...options, column }));
  }
  const { read, columnsRead } = rowReader(layout, sourceFile, options);
  body.keepOnly?.(columnsRead);
  // A path into a JSON cell is not in the header, so only the rows can show that it exists.
  let unseen = requiredColumns(options).filter((path) => locate(names, path)?.rest);
  let isEmpty = true;
  for await (const { rows, numbers } of body.rows) {
    isEmpty &&= rows.length === 0;
    unseen = unseen.filter((path) => rows.map(cellReader(names, [path])).every(isNull));
    for (let at = 0; at < rows.length; at += maxBatchRows)
      yield read({ rows: rows.slice(at, at + maxBatchRows), numbers: numbers.slice(at, at + maxBatchRows) });
  }
  if (unseen[0] && !isEmpty) throw noSuchColumn(sourceFile, unseen[0], names);
}

async function* asRecords({ names, rows: chunks }: NamedTable): AsyncIterable<Numbered<unknown>> {
  const toRecord = (cells: string[]) =>
    Object.fromEntries(names.map((name, at) => [name, structureOf(detach((cells[at] ?? '').trim()))]));
  for await (const { rows, numbers } of chunks) yield { rows: rows.map(toRecord), numbers };
}
