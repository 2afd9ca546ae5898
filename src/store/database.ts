import { setImmediate } from 'node:timers/promises';
import type { Kysely, RawBuilder, SelectQueryBuilder } from 'kysely';
import type { Clock } from '../clock.js';
import { invalid, type PushpaceError } from '../contract/errors.js';
import { storeFailure } from './failure.js';
import { migrate } from './migrations/migrate.js';
import type { Schema } from './schema.js';

export type Sql = Kysely<Schema>;

/** All that differs between SQLite and PostgreSQL. */
export interface Dialect {
  sql: Sql;
  kind: 'memory' | 'sqlite' | 'postgres';
  /** Where it is, with no password. */
  label: string;
  /** The type of a primary key that counts up and never reuses a value. */
  serialKey: RawBuilder<unknown>;
  /** The type of text that is compared byte by byte. */
  bytewiseText: RawBuilder<unknown>;
  /** Makes processes that start together take turns. Returns whether there is a store already. */
  beginMigration(trx: Sql): Promise<boolean>;
  /** Run once the tables exist. */
  tuneTables(trx: Sql): Promise<void>;
  /** Locks the selected rows until the transaction ends. `skip` passes over rows that another has locked. */
  lock<Table extends keyof Schema, Row>(
    query: SelectQueryBuilder<Schema, Table, Row>,
    skip?: 'skip',
  ): SelectQueryBuilder<Schema, Table, Row>;
  /** Makes this transaction wait for any other that deletes old rows. */
  lockRetention(trx: Sql): Promise<void>;
  /** Ends the transaction that has this worker's row locked. */
  evict(trx: Sql, worker: string): Promise<void>;
  /** The database's time, in Unix milliseconds. */
  clock(): RawBuilder<number>;
  /** What the store's own rows take. */
  sizeBytes(): Promise<number>;
  /** Whether the error may pass by itself, as a lost connection may and a full disk will not. */
  passing(error: unknown): boolean;
}

type LongTable = 'blocks' | 'results' | 'notices';
type IdQuery = SelectQueryBuilder<Schema, LongTable, { id: number }>;

/** SQLite answers without ever leaving the microtask queue, so a long loop over it must let timers run. */
export const breathe = (): Promise<void> => setImmediate();

export const memoryStore = ':memory:';

export async function dialectAt(location: string, clock: Clock): Promise<Dialect> {
  const scheme = /^([a-z][a-z\d+]+):\/\//i.exec(location)?.[1]?.toLowerCase();
  if (!scheme) return (await import('./sqlite.js')).sqlite(location, clock);
  if (scheme !== 'postgres' && scheme !== 'postgresql')
    throw invalid(`The store must be a file's path or a postgres:// URL, not a ${scheme}:// URL`);
  return (await import('./postgres.js')).postgres(location);
}

export class Database {
  readonly sql: Sql;
  #offsetMs = Number.NEGATIVE_INFINITY;
  readonly #clock: Clock;

  private constructor(
    readonly dialect: Dialect,
    clock: Clock,
  ) {
    this.#clock = clock;
    this.sql = dialect.sql;
  }

  /** `store` is a path or URL, or a dialect that stands in for one. */
  static async open(store: string | Dialect, clock: Clock): Promise<Database> {
    const dialect = typeof store === 'string' ? await dialectAt(store, clock) : store;
    const database = new Database(dialect, clock);
    try {
      await migrate(dialect);
      await database.readClock(dialect.sql);
      return database;
    } catch (error) {
      await dialect.sql.destroy();
      throw database.failure(error);
    }
  }

  /** The database's time, as last read and carried forward, so that machines with wrong clocks still agree. */
  now(): number {
    return Math.floor(this.#clock.monotonic() + this.#offsetMs);
  }

  async readClock(sql: Sql): Promise<number> {
    const { nowMs } = await this.withClock((clock) => sql.selectNoFrom(clock.as('nowMs')).executeTakeFirstOrThrow());
    return nowMs;
  }

  /**
   * Runs a query that also reads the clock. A reading only shows that the time lay between asking and hearing, so
   * `now` is moved only if it disagrees with that. A slow answer would otherwise set it back, and retries would go early.
   */
  async withClock<T extends { nowMs: number }>(read: (clock: RawBuilder<number>) => Promise<T>): Promise<T> {
    const askedAtMs = this.#clock.monotonic();
    const row = await read(this.dialect.clock());
    const [least, most] = [row.nowMs - this.#clock.monotonic(), row.nowMs + 0.999 - askedAtMs];
    this.#offsetMs = Math.min(Math.max(this.#offsetMs, least), most);
    return row;
  }

  /**
   * Every write goes through here. Locks are taken in one order, so that no two transactions can deadlock: scope,
   * workers, chunks, dead tokens, progress (by campaign), keys, withdrawals. In PostgreSQL a write that returns no rows
   * is not waited for, and its error is thrown by a later statement or by the commit.
   */
  async write<T>(work: (trx: Sql) => Promise<T>): Promise<T> {
    try {
      return await this.sql.transaction().execute(work);
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** One short step of deleting. Every worker applies retention, and they take turns. */
  async tidy<T>(work: (trx: Sql) => Promise<T>): Promise<T> {
    const result = await this.write(async (trx) => {
      await this.dialect.lockRetention(trx);
      return work(trx);
    });
    await breathe();
    return result;
  }

  /** Deletes in short transactions, so that sending goes on between them. */
  async deleteInSteps(table: LongTable, which: (query: IdQuery) => IdQuery, stopped = () => false): Promise<void> {
    for (let more = true; more && !stopped(); ) {
      more = await this.tidy(async (trx) => {
        const ids = (await which(trx.selectFrom(table).select('id')).limit(200).execute()).map(({ id }) => id);
        if (ids.length > 0) await trx.deleteFrom(table).where('id', 'in', ids).execute();
        return ids.length > 0;
      });
    }
  }

  failure(error: unknown): PushpaceError {
    return storeFailure(this.dialect.label, error);
  }

  close(): Promise<void> {
    return this.sql.destroy();
  }
}

/** Slices of a list short enough for one statement's parameters. */
export function* slices<T>(items: readonly T[], size = 500): Generator<T[]> {
  for (let from = 0; from < items.length; from += size) yield items.slice(from, from + size);
}
