import { setImmediate } from 'node:timers/promises';
import type { Kysely, RawBuilder, SelectQueryBuilder } from 'kysely';
import type { Clock } from '../clock.js';
import { messageOf, PushpaceError } from '../errors.js';
import { migrate } from './migrations.js';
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
  /** Run at the start of a migration, so that processes which start together take turns. */
  lockSchema(trx: Sql): Promise<void>;
  /** Run once the tables exist. */
  tuneTables(trx: Sql): Promise<void>;
  /** Locks the selected rows until the transaction ends. `skip` passes over rows that another has locked. */
  lock<Table extends keyof Schema, Row>(
    query: SelectQueryBuilder<Schema, Table, Row>,
    skip?: 'skip',
  ): SelectQueryBuilder<Schema, Table, Row>;
  readClock(sql: Sql): Promise<number>;
  sizeBytes(): Promise<number>;
  /** Whether the error may pass by itself, as a lost connection may and a full disk will not. */
  passing(error: unknown): boolean;
}

type IdQuery = SelectQueryBuilder<Schema, 'blocks' | 'results', { id: number }>;

/** SQLite answers without ever leaving the microtask queue, so a long loop over it must let timers run. */
export const breathe = (): Promise<void> => setImmediate();

export const memoryStore = ':memory:';

export class Database {
  readonly sql: Sql;
  #offsetMs = 0;

  private constructor(
    readonly dialect: Dialect,
    private readonly clock: Clock,
  ) {
    this.sql = dialect.sql;
  }

  static async open(location: string, clock: Clock): Promise<Database> {
    const dialect = /^postgres(ql)?:\/\//.test(location)
      ? (await import('./postgres.js')).postgres(location)
      : (await import('./sqlite.js')).sqlite(location, clock);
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
    return Math.floor(this.clock.monotonic() + this.#offsetMs);
  }

  async readClock(sql: Sql): Promise<number> {
    const nowMs = await this.dialect.readClock(sql);
    this.#offsetMs = nowMs - this.clock.monotonic();
    return nowMs;
  }

  /** Every write goes through here. */
  async write<T>(work: (trx: Sql) => Promise<T>): Promise<T> {
    try {
      return await this.sql.transaction().execute(work);
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** Deletes in short transactions, so that sending goes on between them. */
  async deleteInSteps(table: 'blocks' | 'results', which: (query: IdQuery) => IdQuery): Promise<void> {
    for (;;) {
      const rows = await which(this.sql.selectFrom(table).select('id')).limit(100).execute();
      if (rows.length === 0) return;
      await this.write((trx) =>
        trx
          .deleteFrom(table)
          .where(
            'id',
            'in',
            rows.map(({ id }) => id),
          )
          .execute(),
      );
      await breathe();
    }
  }

  failure(error: unknown): PushpaceError {
    if (error instanceof PushpaceError) return error;
    return new PushpaceError('store-failed', `The store ${this.dialect.label} failed: ${messageOf(error)}`, {
      cause: error,
    });
  }

  close(): Promise<void> {
    return this.sql.destroy();
  }
}

/** Slices of a list short enough for one statement's parameters. */
export function* slices<T>(items: readonly T[], size = 500): Generator<T[]> {
  for (let from = 0; from < items.length; from += size) yield items.slice(from, from + size);
}
