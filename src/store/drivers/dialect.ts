import type { Kysely, RawBuilder, SelectQueryBuilder } from 'kysely';
import type { PushpaceError } from '../../contract/errors.js';
import type { StoreKind } from '../../contract/store-location.js';
import type { Schema } from '../schema.js';
import type { WholeTables } from './whole-tables.js';

/** A connection or a transaction, on which to build and run queries. */
export type Sql = Kysely<Schema>;

/** Told, about once a second, that a write is still waiting for a lock that should long have been free. */
export type StallListener = (error: PushpaceError) => void;

/** All that differs between SQLite and PostgreSQL. */
export interface Dialect {
  sql: Sql;
  kind: StoreKind;
  /** Where the store is, with no password. */
  label: string;
  /** The type of a primary key that counts up and never reuses a value. */
  serialKey: RawBuilder<unknown>;
  /** The type of text that is compared byte by byte. */
  bytewiseText: RawBuilder<unknown>;
  /**
   * Whether the column has one of these whole numbers. Like `numberRows`, it is one short statement however many there
   * are. With a parameter for each, every length is built, planned and kept by itself, at up to a megabyte.
   */
  isAmong(column: string, numbers: readonly number[]): RawBuilder<boolean>;
  /** A table of these rows of whole numbers, which are in step with `columns`. */
  numberRows(columns: readonly string[], rows: readonly number[][]): RawBuilder<unknown>;
  /**
   * Present if a long text is slow to fetch. Gives some of its lines, which `places` has as a JSON list, counted from 0.
   */
  pickLines?(text: RawBuilder<unknown>, places: RawBuilder<unknown>): RawBuilder<string>;
  /** Whether the store's tables exist. It takes no lock. */
  hasStore(from: Sql): Promise<boolean>;
  /** Makes processes that start together take turns, and lets the transaction name tables without their schema. */
  beginMigration(trx: Sql): Promise<void>;
  /** Locks the selected rows until the transaction ends. `skip` passes over rows that another has locked. */
  lock<Table extends keyof Schema, Row>(
    query: SelectQueryBuilder<Schema, Table, Row>,
    skip?: 'skip',
  ): SelectQueryBuilder<Schema, Table, Row>;
  /** Makes this transaction wait for any other that deletes old rows. */
  lockRetention(trx: Sql): Promise<void>;
  /** Ends the transaction that has this worker's row locked. */
  evict(trx: Sql, worker: string): Promise<void>;
  /** Present if a replica can take over from the database, and so lose commits that were confirmed. */
  failover?: {
    /** Has another value once a replica has taken over. It may also change at other times, as at a restart. */
    server(): RawBuilder<number>;
    /**
     * Moves a table's next id past any that were given out in lost commits, so that a process which still holds one finds
     * nothing under it. Where ids must count up, callers take turns.
     */
    skipIds(trx: Sql, table: 'audiences' | 'blocks' | 'campaigns' | 'scopes'): Promise<void>;
  };
  tables: WholeTables;
  /** The database's time, in Unix milliseconds. */
  clock(): RawBuilder<number>;
  /** The space that the store's own rows take. */
  sizeBytes(): Promise<number>;
  /** Present if deleted rows can linger in files that are ours to clean. */
  purge?(): Promise<void>;
  /** Whether the driver's error is one that is known to clear by itself. */
  isTransient(error: unknown): boolean;
}
