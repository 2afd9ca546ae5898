import { invalid } from '../contract/errors.js';
import type { Recipient } from '../message/recipient.js';
import { contentOf, openFiles, peek, peekBytes } from './bytes.js';
import { delimitedRows } from './delimited.js';
import { jsonRecords } from './json.js';
import { maxBatchRows } from './limits.js';
import { recordRecipients } from './records.js';
import { tableRecipients } from './table.js';
import { textOf } from './text.js';
import type { Audience, AudienceSource, Numbered, Origin, ReadOptions } from './types.js';

const headChars = 65_536;
const rowsPerPull = 1000;
/** Also true of a blank file, which then has no records. */
const startsAsJson = /^\s*(?:$|(?:(?:#|\/\/|```)[^\n]*\n\s*){0,50}[[{])/;

/** Nothing is opened or read until the batches are pulled, and they can be pulled once. */
export function readAudience(source: AudienceSource, options: ReadOptions = {}): Audience {
  const files: string[] = [];
  const begin = (name: string): Origin => ({ name, index: files.push(name) - 1 });

  async function* read(): AsyncGenerator<Recipient[]> {
    if ('rows' in source) return yield* recordRecipients(numbered(source.rows), begin('rows'), options);
    for (const file of 'files' in source ? await openFiles(source.files, source.names) : [source]) {
      yield* fileRecipients(contentOf(file), begin(file.name), options);
    }
  }

  async function* batches(): AsyncGenerator<Recipient[]> {
    for await (const batch of read()) {
      for (let at = 0; at < batch.length; at += maxBatchRows) yield batch.slice(at, at + maxBatchRows);
    }
  }

  return { files, batches: batches() };
}

/** Formats are told apart by content, because pipes and uploads have no extension to trust. */
function fileRecipients(content: AsyncIterable<Buffer>, origin: Origin, options: ReadOptions) {
  const fromTable = (rows: AsyncIterable<Numbered<string[]>>) => {
    if (options.messages) throw invalid(`${origin.name} is not JSON. Whole messages go one JSON object on a line.`);
    return tableRecipients(rows, origin, options);
  };
  return peekBytes(content, async function* (magic, bytes) {
    if (magic.toString('latin1').startsWith('PK\x03\x04')) {
      const { sheetRows } = await import('./xlsx.js');
      return yield* fromTable(sheetRows(bytes, origin.name));
    }
    let chars = 0;
    const isEnough = (chunk: string) => {
      chars += chars === 0 ? chunk.trimStart().length : chunk.length;
      return chars >= headChars;
    };
    yield* peek(textOf(bytes, origin.name), isEnough, (chunks, text) => {
      const head = chunks.join('');
      if (startsAsJson.test(head)) return recordRecipients(jsonRecords(text, origin.name), origin, options);
      return fromTable(delimitedRows(head, text, origin.name));
    });
  });
}

async function* numbered(source: Iterable<unknown> | AsyncIterable<unknown>): AsyncGenerator<Numbered<unknown>> {
  if (typeof source === 'string') throw invalid('The rows must be a list of tokens or objects, not one string.');
  let chunk: Numbered<unknown> = { rows: [], numbers: [] };
  let number = 0;
  const add = (row: unknown) => {
    chunk.numbers.push(++number);
    return chunk.rows.push(row) >= rowsPerPull;
  };
  const take = () => {
    const full = chunk;
    chunk = { rows: [], numbers: [] };
    return full;
  };
  // `for await` over a plain iterable would cost a promise for each row.
  if (Symbol.asyncIterator in source) {
    for await (const row of source) if (add(row)) yield take();
  } else {
    for (const row of source) if (add(row)) yield take();
  }
  yield take();
}
