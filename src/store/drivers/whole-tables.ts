import type { Kysely, RawBuilder } from 'kysely';
import type { Schema } from '../schema.js';

type Sql = Kysely<Schema>;
export type TableName = keyof Schema;
export type TableRow = Record<string, unknown>;

/** What copying and restoring a store need of its database. */
export interface WholeTables {
  /** Every row of a table that nothing is writing to, in pages of at most this many. */
  read(from: Sql, table: TableName, rowsPerPage: number): AsyncGenerator<TableRow[]>;
  /** Goes before `values`, in an insert that gives the rows' ids itself. */
  withGivenIds: RawBuilder<unknown>;
  /** The last id given out in each table that has given any. Its row may have been deleted since. */
  lastIds(from: Sql): Promise<Map<string, number>>;
  setLastId(trx: Sql, table: string, id: number): Promise<void>;
  /** Waits for the writes that are under way. Any later one to these tables, by any process, fails with `reason`. */
  refuseWrites(trx: Sql, tables: readonly TableName[], reason: string): Promise<void>;
  /** Undoes that, given the same tables. */
  allowWrites(trx: Sql, tables: readonly TableName[]): Promise<void>;
}
