// A Parquet file as a table of text, in which a list or struct is a cell of JSON.
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type FileMetaData, parquetMetadataAsync, parquetSchema } from 'hyparquet';
import { invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import { formatCount } from '../../text/numbers.js';
import { plain } from '../columns/names.js';
import { maxColumns, maxParquetCopyBytes, maxParquetPageBytes } from '../limits.js';
import type { NamedTable, Rows } from '../types.js';
import type { ByteSource } from './bytes.js';
import { ColumnReader, type ReadRange } from './parquet-column.js';
import { partitionsOf } from './partitions.js';

const rowsPerBatch = 1000;

/** The file itself, if it is a regular file that is not gzipped. */
async function openInPlace(path: string): Promise<FileHandle | undefined> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(4), 0, 4, 0);
  if (buffer.toString('latin1') === 'PAR1') return file;
  await file.close();
  return undefined;
}

/** Parquet keeps its index at its end, so a stream is copied to disk first. The copy has no name, and cannot be left behind. */
async function openCopy({ name, bytes }: ByteSource): Promise<FileHandle> {
  const path = join(tmpdir(), `pushpace-${randomUUID()}.parquet`);
  const file = await open(path, 'wx+', 0o600);
  try {
    await unlink(path);
    let copiedBytes = 0;
    for await (const chunk of bytes) {
      copiedBytes += chunk.length;
      if (copiedBytes > maxParquetCopyBytes) {
        throw invalid(`${name} is over ${maxParquetCopyBytes / 1e9} GB of Parquet. Give it as a file, not a stream.`);
      }
      await file.appendFile(chunk);
    }
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

function rangeReader(file: FileHandle, fileBytes: number): ReadRange {
  return async (start, end) => {
    const length = Math.min(end, fileBytes) - start;
    if (length > maxParquetPageBytes) throw new Error(`it has a part of over ${maxParquetPageBytes / 1e6} MB`);
    const buffer = new ArrayBuffer(length);
    const { bytesRead } = await file.read(new Uint8Array(buffer), 0, length, start);
    if (bytesRead < length) throw new Error('it has shrunk since it was opened');
    return buffer;
  };
}

function unreadable(name: string, cause: unknown): Error {
  if (cause instanceof PushpaceError) return cause;
  return invalid(`${name} is not a readable Parquet file (${messageOf(cause)}). Export or copy it again.`, { cause });
}

function tableOf(metadata: FileMetaData, read: ReadRange, name: string): NamedTable {
  const schema = parquetSchema(metadata);
  if (schema.children.length > maxColumns) throw invalid(`${name} has over ${formatCount(maxColumns)} columns.`);
  const ownNames = schema.children.map(({ element }) => element.name);
  const partitions = [...partitionsOf(name)].filter(([column]) => !ownNames.map(plain).includes(plain(column)));
  let needed: Set<number> | undefined;

  async function* rows(): Rows {
    let taken = 0;
    try {
      for (const group of metadata.row_groups) {
        const readers = schema.children.map((column) => new ColumnReader(schema, column, group, read));
        for (let left = Number(group.num_rows); left > 0; left -= rowsPerBatch) {
          const size = Math.min(left, rowsPerBatch);
          const columns: string[][] = [];
          for (const [index, reader] of readers.entries()) {
            columns.push(!needed || needed.has(index) ? await reader.take(size) : []);
          }
          for (const [, value] of partitions) columns.push(new Array(size).fill(value));
          const numbers = Array.from({ length: size }, (_, at) => taken + at + 1);
          taken += size;
          yield { rows: numbers.map((_, at) => columns.map((cells) => cells[at] ?? '')), numbers };
        }
      }
    } catch (cause) {
      throw unreadable(name, cause);
    }
  }

  return {
    names: [...ownNames, ...partitions.map(([column]) => column)],
    rows: rows(),
    keepOnly(indexes) {
      needed = indexes;
    },
  };
}

/** Yields the one table, and closes the file when the caller goes on or leaves. */
export async function* parquetTable(source: ByteSource): AsyncGenerator<NamedTable> {
  const inPlace = source.path === undefined ? undefined : await openInPlace(source.path);
  const file = inPlace ?? (await openCopy(source));
  try {
    const { size } = await file.stat();
    const read = rangeReader(file, size);
    const metadata = await parquetMetadataAsync({
      byteLength: size,
      slice: (start, end = size) => read(start, end),
    }).catch((cause: unknown) => {
      throw unreadable(source.name, cause);
    });
    yield tableOf(metadata, read, source.name);
  } finally {
    await file.close();
  }
}
