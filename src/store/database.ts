import { setImmediate } from 'node:timers/promises';
import type { RawBuilder, SelectQueryBuilder } from 'kysely';
import { closedError, type PushpaceError } from '../contract/errors.js';
import { storeKind } from '../contract/store-location.js';
import type { Clock } from '../runtime/clock.js';
import type { Dialect, Sql, StallListener } from './drivers/dialect.js';
import { storeFailure } from './drivers/failure.js';
import { migrate } from './migrations/migrate.js';
import { closedByMove } from './moving/closed.js';
import type { Schema } from './schema.js';

export { memoryStore } from '../contract/store-location.js';
export type { Dialect, Sql } from './drivers/dialect.js';
export { slices } from './slices.js';

type LongTable = 'audit' | 'results' | 'webhook_outbox';
type IdQuery = SelectQueryBuilder<Schema, LongTable, { id: number }>;

/** SQLite answers without ever leaving the microtask queue, so a long loop over it must let timers run. */
export const breathe = (): Promise<void> => setImmediate();

const rowsPerDelete = 200;
const slowReadingMs = 250;

/** Loads only the driver that the location needs. */
export async function dialectAt(location: string, clock: Clock, onStall: StallListener = () => {}): Promise<Dialect> {
  if (storeKind(location) === 'postgres') return (await import('./drivers/postgres.js')).postgres(location);
  return (await import('./drivers/sqlite.js')).sqlite(location, clock, onStall);
}

/**
 * One process's connection to a store, on either database. It opens and migrates the store, runs transactions, turns
 * the drivers' errors into ours, and keeps the database's time. The queries are in the folders beside this file, as
 * functions of a `Scope`. Reads go straight to `sql`, and never wait for a writer.
 */
export class Database {
  readonly sql: Sql;
  readonly dialect: Dialect;
  onStall: StallListener | undefined;
  /** The dialect's `failover.server` when this process last stored single sends. */
  singlesServer: number | undefined;
  /** The database's time less this machine's monotonic time. */
  #offsetMs = Number.NEGATIVE_INFINITY;
  #isClosed = false;
  readonly #clock: Clock;

  private constructor(dialect: Dialect, clock: Clock) {
    this.dialect = dialect;
    this.sql = dialect.sql.withPlugin({
      transformQuery: ({ node }) => {
        this.#checkOpen();
        return node;
      },
      transformResult: async ({ result }) => result,
    });
    this.#clock = clock;
  }

  /** A call may outlast the store, and Kysely's own error for that has no code. */
  #checkOpen(): void {
    if (this.#isClosed) throw closedError();
  }

  /** `store` is a path or URL, or a dialect that stands in for one. */
  static async open(store: string | Dialect, clock: Clock, { evenIfMoving = false } = {}): Promise<Database> {
    const onStall: StallListener = (error) => database.onStall?.(error);
    const dialect = typeof store === 'string' ? await dialectAt(store, clock, onStall) : store;
    const database: Database = new Database(dialect, clock);
    try {
      await migrate(dialect);
      const askedAtMs = clock.monotonic();
      const { stage, other } = await database.#readClockAndMove();
      if (stage && other && !evenIfMoving) throw closedByMove(dialect.label, { stage, other });
      // The first reading leaves `now` behind by as long as it took, which is long if the process was frozen meanwhile.
      if (clock.monotonic() - askedAtMs > slowReadingMs) await database.readClock(dialect.sql);
      return database;
    } catch (error) {
      await dialect.sql.destroy();
      throw database.failure(error);
    }
  }

  /** One round trip, since every command pays for it. */
  #readClockAndMove() {
    const move = this.sql.selectFrom('moves');
    const columns = [move.select('stage').as('stage'), move.select('other').as('other')] as const;
    return this.withClock((clock) => this.sql.selectNoFrom([clock.as('nowMs'), ...columns]).executeTakeFirstOrThrow());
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
    const minOffsetMs = row.nowMs - this.#clock.monotonic();
    // The reading was rounded down to a whole millisecond.
    const maxOffsetMs = row.nowMs + 0.999 - askedAtMs;
    this.#offsetMs = Math.min(Math.max(this.#offsetMs, minOffsetMs), maxOffsetMs);
    return row;
  }

  /**
   * Every write goes through here. Locks are taken in one order, so that no two transactions can deadlock: scope,
   * workers, caps' counters, chunks, dead tokens, progress (by campaign), keys, withdrawals. In PostgreSQL a write that returns no rows
   * is not waited for, and its error is thrown by a later statement or by the commit.
   */
  async write<T>(work: (trx: Sql) => Promise<T>): Promise<T> {
    this.#checkOpen();
    try {
      // Not through `sql`, so that a transaction which has begun may finish while the store closes.
      return await this.dialect.sql.transaction().execute(work);
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** Marks a failed read as the store's failure, which a write does by itself. */
  read<T>(reading: Promise<T>): Promise<T> {
    return reading.catch((error: unknown) => Promise.reject(this.failure(error)));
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
    while (!stopped()) {
      const deleted = await this.tidy(async (trx) => {
        const rows = await which(trx.selectFrom(table).select('id')).limit(rowsPerDelete).execute();
        const ids = rows.map(({ id }) => id);
        if (ids.length > 0) await trx.deleteFrom(table).where('id', 'in', ids).execute();
        return ids.length;
      });
      if (deleted === 0) return;
    }
  }

  /** Makes what has been deleted unreadable in the store's files, as far as the database allows. */
  async purge(): Promise<void> {
    const purging = this.dialect.purge?.();
    if (purging) this.#clock.standStill?.(purging.catch(() => {}));
    await purging?.catch((error: unknown) => Promise.reject(this.failure(error)));
  }

  failure(error: unknown): PushpaceError {
    return storeFailure(this.dialect.label, error);
  }

  /** Whether what a query or a transaction threw may clear by itself, as a lost connection may and a full disk will not. */
  isTransient(error: unknown): boolean {
    const { code, cause } = this.failure(error);
    return code === 'store-failed' && this.dialect.isTransient(cause);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.sql.destroy();
  }
}
