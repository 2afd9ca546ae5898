// A caller's audience, made fit for the service, which may be in another thread.
import { Readable } from 'node:stream';
import { Batched } from '../client/thread/batched.js';
import type { AudienceInput, QuerySource } from '../contract/audiences.js';
import { invalid } from '../contract/errors.js';
import { untilAborted } from '../runtime/waiting.js';

/** Tokens or objects in a list, a cursor or a stream; files; a file's bytes; or a PostgreSQL query. */
export type AudienceSource =
  | (object & (Iterable<unknown> | AsyncIterable<unknown>))
  | { files: string | string[] }
  | { name?: string; bytes: AsyncIterable<Uint8Array> }
  | QuerySource;

export type Audience = AudienceInput<AudienceSource>;

type Source = Iterable<unknown> | AsyncIterable<unknown>;

const rowsPerBatch = 500;
const maxDepth = 16;
const maxValuesPerRow = 1_000_000;

/**
 * Hands the audience to `use`. However that ends, a cursor or stream that was not read to its end is closed, and an
 * error of its own is thrown as it was.
 */
export async function withAudience<T>(
  to: Audience | undefined,
  signal: AbortSignal,
  use: (input: AudienceInput | undefined) => Promise<T>,
): Promise<T> {
  if (to === undefined) return use(undefined);
  if (typeof to !== 'object' || to === null) throw wrongAudience();
  if (to instanceof Readable && !to.readableObjectMode) return withAudience({ bytes: to }, signal, use);
  const isRows = Symbol.iterator in to || Symbol.asyncIterator in to;
  if (!isRows && !('bytes' in to)) return untilAborted(use(namedAudience(to)), signal);

  const reader = new Reader(isRows ? (to as Source) : to.bytes, signal);
  try {
    const input = isRows
      ? { rows: new Batched(reader.batches(rowsPerBatch, plainRow)) }
      : { name: to.name ?? 'stream', bytes: new Batched(reader.batches(1, bytesOf)) };
    return await untilAborted(use(input), signal);
  } catch (error) {
    throw reader.failure ? reader.failure.error : error;
  } finally {
    await reader.close();
  }
}

const wrongAudience = () =>
  invalid(
    'The audience must be a list, a cursor, a stream, { files }, { database, query }, { saved } or { campaign, outcomes }',
  );

function namedAudience(to: object): AudienceInput {
  if ('saved' in to && typeof to.saved === 'string') return { saved: to.saved };
  if ('campaign' in to && 'outcomes' in to && Array.isArray(to.outcomes)) return to as AudienceInput;
  if ('database' in to && 'query' in to && typeof to.database === 'string' && typeof to.query === 'string')
    return { database: to.database, query: to.query };
  if (!('files' in to)) throw wrongAudience();
  const files = [to.files].flat();
  if (files.length === 0 || !files.every((file) => typeof file === 'string'))
    throw invalid('files must be a path or a list of paths');
  if (files.includes('-')) throw invalid('To read standard input, give process.stdin as the audience');
  return { files };
}

const bytesOf = (chunk: unknown) => (typeof chunk === 'string' ? Buffer.from(chunk) : (chunk as Uint8Array));

/** Pulls a caller's cursor or stream in batches, and keeps its error, which would lose its class across a thread. */
class Reader {
  failure: { error: unknown } | undefined;
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  #state: 'open' | 'pulling' | 'over' = 'open';
  readonly #source: Source;
  readonly #signal: AbortSignal;

  constructor(source: Source, signal: AbortSignal) {
    this.#source = source;
    this.#signal = signal;
    this.#iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
    // A stream may fail before it is first pulled, as when its file is missing. The first pull then throws that.
    if (source instanceof Readable) source.on('error', () => {});
  }

  async *batches<T>(size: number, convert: (item: unknown) => T): AsyncGenerator<T[]> {
    try {
      while (this.#state !== 'over') yield await untilAborted(this.#take(size, convert), this.#signal);
      this.#signal.throwIfAborted();
    } catch (error) {
      this.failure = { error };
      throw error;
    }
  }

  async #take<T>(size: number, convert: (item: unknown) => T): Promise<T[]> {
    const batch: T[] = [];
    const waits = Symbol.asyncIterator in this.#source;
    this.#state = 'pulling';
    try {
      while (batch.length < size && this.#state === 'pulling' && !this.#signal.aborted) {
        const step = waits ? await this.#iterator.next() : (this.#iterator.next() as IteratorResult<unknown>);
        if (step.done) this.#state = 'over';
        else batch.push(convert(step.value));
      }
      return batch;
    } finally {
      if (this.#state === 'pulling') this.#state = 'open';
    }
  }

  async close(): Promise<void> {
    const state = this.#state;
    if (state === 'over') return;
    this.#state = 'over';
    if (this.#source instanceof Readable) this.#source.destroy();
    // The error that ended the reading matters more than one in closing.
    const closed = (async () => this.#iterator.return?.())().catch(() => {});
    // A generator closes only after its pending row, which may never come.
    if (state !== 'pulling') await closed;
  }
}

/** A row's data alone: an ORM's model gives its `toJSON()`, and any other instance its fields and getters. */
function plainRow(row: unknown): unknown {
  if (typeof row === 'string') return row;
  const ancestors: object[] = [];
  let values = 0;
  const visit = (given: unknown): unknown => {
    if (++values > maxValuesPerRow) throw invalid('A row holds too much. Give only the columns that are needed');
    if (typeof given === 'function' || typeof given === 'symbol') return undefined;
    if (typeof given !== 'object' || given === null || given instanceof Date) return given;
    if (ancestors.length >= maxDepth || ancestors.includes(given)) return undefined;
    const value: unknown = 'toJSON' in given && typeof given.toJSON === 'function' ? given.toJSON() : given;
    if (typeof value !== 'object' || value === null) return value;
    ancestors.push(given);
    const copy = Array.isArray(value) ? value.map(visit) : copyFields(value as Record<string, unknown>, visit);
    ancestors.pop();
    return copy;
  };
  if (row instanceof Promise) throw invalid('A row is a promise. Await the rows, or give an async iterable');
  return visit(row);
}

function copyFields(value: Record<string, unknown>, visit: (item: unknown) => unknown): object {
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value).concat(gettersOf(Object.getPrototypeOf(value)))) {
    const item = visit(value[key]);
    if (item !== undefined && key !== '__proto__') copy[key] = item;
  }
  return copy;
}

const knownGetters = new WeakMap<object, string[]>();

function gettersOf(prototype: object | null): string[] {
  if (prototype === null) return [];
  const names = knownGetters.get(prototype) ?? [
    ...Object.entries(Object.getOwnPropertyDescriptors(prototype)).flatMap(([key, { get }]) =>
      get && key !== '__proto__' ? key : [],
    ),
    ...gettersOf(Object.getPrototypeOf(prototype)),
  ];
  knownGetters.set(prototype, names);
  return names;
}
