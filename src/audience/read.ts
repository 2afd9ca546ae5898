// From a source to batches of recipients. Each format is brought to one of two shapes: a table's rows of text, which
// table.ts reads, or JSON records, which records.ts reads.
import { invalid } from '../contract/errors.js';
import { type Batch, inBatches, recipientsOf } from '../message/batch.js';
import { formatCount } from '../text/numbers.js';
import { mergeUserIds } from './columns/user-ids.js';
import { type ByteSource, contentOf, openFiles, peek, peekBytes } from './formats/bytes.js';
import { delimitedRows } from './formats/delimited.js';
import { jsonRecords } from './formats/json.js';
import { findKeyedRecords, keyedRecords, userKeyOf } from './formats/json-keyed.js';
import { replacementCharacter, textOf } from './formats/text.js';
import { refuseUndecodable } from './formats/undecodable.js';
import { recordRecipients } from './records/records.js';
import { namedTableRecipients, tableRecipients } from './tables/table.js';
import type { Audience, AudienceSource, FileColumns, Numbered, ReadOptions, SourceFile } from './types.js';

type Batches = AsyncIterable<Batch>;

const headChars = 65_536;
const rowsPerPull = 1000;
/** Also true of a blank file, which then has no records. */
const startsAsJson = /^\s*(?:$|(?:(?:#|\/\/|```)[^\n]*\n\s*){0,50}[[{])/;

/** Nothing is opened or read until the batches are pulled, and they can be pulled once. */
export function readAudience(source: AudienceSource, options: ReadOptions = {}): Required<Audience> {
  const files: string[] = [];
  const columns: FileColumns[] = [];

  function begin(name: string): SourceFile {
    const found = { all: [], target: [], id: [], locale: [], zone: [], priority: [], absent: [] };
    files.push(name);
    columns.push(found);
    return { name, index: files.length - 1, columns: found };
  }

  async function* read(): Batches {
    if ('rows' in source) {
      yield* inBatches(recordRecipients(numbered(source.rows), begin('rows'), options));
    } else if ('query' in source) {
      const { queryTable } = await import('./formats/query.js');
      const sourceFile = begin('query');
      for await (const table of queryTable(source)) yield* namedTableRecipients(table, sourceFile, options);
    } else {
      const sources = 'files' in source ? await openFiles(source.files, source.names) : [source];
      for (const file of sources) yield* fileRecipients(file, begin(file.name), options);
    }
  }

  async function* batches(): Batches {
    const { min = 0, max = Number.POSITIVE_INFINITY } = options.expectRows ?? {};
    let rows = 0;
    for await (const batch of read()) {
      rows += batch.size;
      if (rows > max) throw unexpectedRows(`more than the ${formatCount(max)} rows that \`expectRows\` allows`);
      yield batch;
    }
    if (rows < min)
      throw unexpectedRows(`${formatCount(rows)} rows, and \`expectRows\` asks for at least ${formatCount(min)}`);
  }

  return { files, columns, userIds: () => mergeUserIds(columns), batches: batches() };
}

function unexpectedRows(problem: string): Error {
  return invalid(`The audience has ${problem}. Check that its export is right and complete.`, { option: 'expectRows' });
}

/** Formats are told apart by content, because pipes and uploads have no extension to trust. */
function fileRecipients(file: ByteSource, sourceFile: SourceFile, options: ReadOptions): Batches {
  return peekBytes(contentOf(file), async function* (head, bytes) {
    const magic = head.toString('latin1');
    if (magic.startsWith('PK\x03\x04')) {
      const { sheetRows } = await import('./formats/xlsx.js');
      yield* tableRecipients(sheetRows(bytes, sourceFile.name), sourceFile, options);
    } else if (magic.startsWith('PAR1') && /[^\t-~]/.test(magic)) {
      const { parquetTable } = await import('./formats/parquet.js');
      for await (const table of parquetTable({ ...file, bytes }))
        yield* namedTableRecipients(table, sourceFile, options);
    } else {
      yield* textRecipients(bytes, sourceFile, options);
    }
  });
}

async function* textRecipients(bytes: AsyncIterable<Buffer>, sourceFile: SourceFile, options: ReadOptions): Batches {
  let isDamaged = false;
  async function* watchedText(): AsyncGenerator<string> {
    for await (const chunk of textOf(bytes, sourceFile.name, options.encoding)) {
      isDamaged ||= chunk.includes(replacementCharacter);
      yield chunk;
    }
  }
  let chars = 0;
  const isEnough = (chunk: string) => {
    chars += chars === 0 ? chunk.trimStart().length : chunk.length;
    return chars >= headChars;
  };
  const batches = peek(watchedText(), isEnough, async function* (chunks, text) {
    const head = chunks.join('');
    if (!startsAsJson.test(head))
      return yield* tableRecipients(delimitedRows(head, text, sourceFile), sourceFile, options);
    const keyed = options.messages ? undefined : await findKeyedRecords(head);
    if (keyed) sourceFile.userKey = userKeyOf(keyed);
    const records = keyed ? keyedRecords(text, keyed, sourceFile.name) : jsonRecords(text, sourceFile.name, options);
    yield* inBatches(recordRecipients(records, sourceFile, options));
  });
  for await (const batch of batches) {
    if (isDamaged) refuseUndecodable(recipientsOf(batch), sourceFile, options);
    yield batch;
  }
}

async function* numbered(source: Iterable<unknown> | AsyncIterable<unknown>): AsyncGenerator<Numbered<unknown>> {
  if (typeof source === 'string') throw invalid('The rows must be a list of tokens or objects, not one string.');
  let rows: unknown[] = [];
  let taken = 0;
  const take = (): Numbered<unknown> => {
    const chunk = { rows, numbers: rows.map((_, at) => taken + at + 1) };
    taken += rows.length;
    rows = [];
    return chunk;
  };
  // `for await` over a plain iterable would cost a promise for each row.
  if (Symbol.asyncIterator in source) {
    for await (const row of source) {
      rows.push(row);
      if (rows.length >= rowsPerPull) yield take();
    }
  } else {
    for (const row of source) {
      rows.push(row);
      if (rows.length >= rowsPerPull) yield take();
    }
  }
  yield take();
}
