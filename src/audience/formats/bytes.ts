import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pipeline } from 'node:stream';
import { isNativeError } from 'node:util/types';
import { createGunzip } from 'node:zlib';
import { invalid, messageOf } from '../../contract/errors.js';
import { formatCount } from '../../text/numbers.js';
import { maxGzipRatio } from '../limits.js';

const chunkBytes = 96 * 1024;

export interface ByteSource {
  name: string;
  bytes: AsyncIterable<Uint8Array>;
  /** Set for a regular file, which can also be read out of order. */
  path?: string;
}

/** Every pattern is resolved before the first file is read, so that a mistyped one fails at once. */
export async function openFiles(patterns: string[], names: string[] = []): Promise<ByteSource[]> {
  if (patterns.length === 0) throw invalid('No audience file was given.');
  const paths = new Map<string, ByteSource>();
  for (const [index, pattern] of patterns.entries()) {
    for (const path of await expand(pattern)) {
      const isRegular = path !== '-' && (await stat(path)).isFile();
      paths.set(resolve(path), { ...openFile(path, names[index]), path: isRegular ? path : undefined });
    }
  }
  return [...paths.values()];
}

/** An error about a file shows its name, and a URL or a connection string may hold a password. */
function refuseUrl(path: string): void {
  if (!/^[a-z][\w+:-]+:\/\/|\bpassword=/i.test(path)) return;
  throw invalid('A URL cannot stand for a file. Download it first, or give a postgres:// URL with a `query`.');
}

async function expand(pattern: string): Promise<string[]> {
  if (pattern === '-') return [pattern];
  refuseUrl(pattern);
  const found = await stat(pattern).catch((error: NodeJS.ErrnoException) => error);
  // In Jest, an error from Node itself is no instance of the test's `Error`.
  if (!isNativeError(found)) {
    if (found.isDirectory()) {
      throw invalid(`${pattern} is a directory. Name the files in it, as in "${pattern}/*.csv".`);
    }
    return [pattern];
  }
  const { glob, isDynamicPattern } = (await import('./glob.cjs')).default;
  if (!pattern || !isDynamicPattern(pattern)) throw unreadable(pattern, found);
  const paths = await glob(pattern, { expandDirectories: false, absolute: resolve(pattern) === pattern });
  if (paths.length === 0) throw invalid(`No file matches ${pattern}.`);
  return paths.sort();
}

export function openFile(path: string, name = path === '-' ? 'stdin' : path): ByteSource {
  refuseUrl(path);
  async function* read(): AsyncGenerator<Uint8Array> {
    try {
      yield* path === '-' ? process.stdin : createReadStream(path, { highWaterMark: chunkBytes });
    } catch (error) {
      throw unreadable(name, error);
    }
  }
  return { name, bytes: read() };
}

function unreadable(name: string, cause: unknown): Error {
  const missing = (cause as NodeJS.ErrnoException).code === 'ENOENT';
  return invalid(missing ? `${name}: no such file.` : `${name} cannot be read: ${messageOf(cause)}`, { cause });
}

/** Lends `use` the first items of a stream and then the whole stream, and closes the stream however `use` ends. */
export async function* peek<Item, Result>(
  source: AsyncIterable<Item>,
  isEnough: (item: Item) => boolean,
  use: (head: Item[], all: AsyncIterable<Item>) => AsyncIterable<Result>,
): AsyncGenerator<Result> {
  const iterator = source[Symbol.asyncIterator]();
  const head: Item[] = [];
  async function* all(): AsyncGenerator<Item> {
    yield* head.splice(0);
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  try {
    for (let next = await iterator.next(); !next.done; next = await iterator.next()) {
      head.push(next.value);
      if (isEnough(next.value)) break;
    }
    yield* use([...head], all());
  } finally {
    // Not awaited: behind a read that is waiting on an idle pipe, closing would hold back the error.
    Promise.resolve(iterator.return?.()).catch(() => {});
  }
}

/** Lends `use` the first eight bytes, which tell a format, and then all of them. */
export function peekBytes<Result>(
  bytes: AsyncIterable<Buffer>,
  use: (head: Buffer, all: AsyncIterable<Buffer>) => AsyncIterable<Result>,
): AsyncIterable<Result> {
  let size = 0;
  const isEnough = (chunk: Buffer) => {
    size += chunk.length;
    return size >= 8;
  };
  return peek(bytes, isEnough, (head, all) => use(Buffer.concat(head, Math.min(size, 8)), all));
}

/** The content of a source in chunks of bounded size, decompressed if it is gzip. */
export function contentOf({ name, bytes }: ByteSource): AsyncIterable<Buffer> {
  return peekBytes(bounded(bytes), (head, all) => (head[0] === 0x1f && head[1] === 0x8b ? gunzip(all, name) : all));
}

async function* bounded(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  for await (const chunk of bytes) {
    const buffer = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    for (let at = 0; at < buffer.length; at += chunkBytes) yield buffer.subarray(at, at + chunkBytes);
  }
}

/** A small file may be repetitive and harmless, so it takes more to condemn it early. */
function isBomb(inflatedBytes: number, packedBytes: number): boolean {
  const ratio = inflatedBytes / packedBytes;
  return (inflatedBytes > 8_000_000 && ratio > maxGzipRatio) || (inflatedBytes > 1_000_000 && ratio > 3 * maxGzipRatio);
}

async function* gunzip(bytes: AsyncIterable<Buffer>, name: string): AsyncGenerator<Buffer> {
  const inflater = createGunzip({ chunkSize: chunkBytes });
  // A failure at either end destroys the inflater, and so is thrown by the loop below.
  pipeline(bytes, inflater, () => {});
  let inflatedBytes = 0;
  try {
    for await (const chunk of bounded(inflater)) {
      inflatedBytes += chunk.length;
      if (isBomb(inflatedBytes, inflater.bytesWritten)) {
        throw invalid(
          `${name} expands to over ${maxGzipRatio} times its size, as a gzip bomb does. If it is real, decompress it first.`,
        );
      }
      yield chunk;
    }
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw cause;
    const fault = code === 'Z_BUF_ERROR' ? 'is cut short' : `is damaged (${messageOf(cause)})`;
    throw invalid(
      `${name}: the gzip data ${fault} at byte ${formatCount(inflater.bytesWritten)}. Export or copy it again.`,
      {
        cause,
      },
    );
  }
}
