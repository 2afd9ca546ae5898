// The one real database behind all of a history's processes. It runs one transaction at a time.
import { CompiledQuery, type DatabaseConnection, type QueryResult, sql } from 'kysely';
import { systemClock } from '../../src/runtime/clock.js';
import { Database, type Dialect, dialectAt, type Sql } from '../../src/store/database.js';

export interface Transaction {
  query<Row>(query: CompiledQuery): Promise<QueryResult<Row>>;
  commit(): Promise<unknown>;
  rollback(): Promise<unknown>;
}

export interface Backend {
  readonly dialect: Dialect;
  /** Its answers take real time, during which the virtual clock must stand still. */
  readonly remote: boolean;
  /** Leaves an empty store of the current format. */
  reset(): Promise<void>;
  /** A statement outside any transaction. */
  query<Row>(query: CompiledQuery): Promise<QueryResult<Row>>;
  begin(): Promise<Transaction>;
  /** Returns a function that forgets every commit from now on. Absent where that cannot be done. */
  mark?(): Promise<() => Promise<unknown>>;
  /** An error as its driver gives one, of a kind that passes by itself. */
  transientError(): Error;
}

/** Only PostgreSQL can fail over, so only its dialect has this. It turns on what the product does after a failover. */
async function skipIds(trx: Sql, table: string): Promise<void> {
  await sql`insert into sqlite_sequence select ${table}, 0
    where not exists (select 1 from sqlite_sequence where name = ${table})`.execute(trx);
  // Longer than PostgreSQL's step, so that every history has the ids of an old store, which do not fit in 32 bits.
  const skipped = 2 ** 32 + Math.floor(Math.random() * 10_000_000);
  await sql`update sqlite_sequence set seq = seq + cast(${skipped} as integer) where name = ${table}`.execute(trx);
}

/**
 * SQLite in memory, migrated once. A history, a replica's lag and a transaction are savepoints inside each other, so
 * undoing any of them is one statement, and prepared statements last from one history to the next.
 */
export async function sqliteBackend(): Promise<Backend> {
  const { default: Sqlite } = await import('better-sqlite3');
  const dialect = await dialectAt(':memory:', systemClock);
  await Database.open(dialect, systemClock);
  const connection = await new Promise<DatabaseConnection>((keep) => {
    void dialect.sql.getExecutor().provideConnection((lent) => new Promise(() => keep(lent)));
  });
  const query = <Row>(compiled: CompiledQuery) => connection.executeQuery<Row>(compiled);
  const run = (text: string) => query(CompiledQuery.raw(text));
  const undo = (savepoint: string) => run(`rollback to ${savepoint}`).then(() => run(`release ${savepoint}`));
  const transaction = { query, commit: () => run('release work'), rollback: () => undo('work') };
  // A savepoint's journal would otherwise spill into a file.
  await run('pragma temp_store = memory');
  await run('savepoint history');
  let failovers = 0;
  const failOver = () => undo('replica').then(() => failovers++);
  return {
    dialect: { ...dialect, kind: 'sqlite', failover: { server: () => sql`${failovers}`, skipIds } },
    remote: false,
    reset: async () => void (await run('rollback to history')),
    query,
    begin: () => run('savepoint work').then(() => transaction),
    mark: () => run('savepoint replica').then(() => failOver),
    transientError: () => new Sqlite.SqliteError('database is locked', 'SQLITE_BUSY'),
  };
}

let spare: Promise<Backend> | undefined;

/** Where a history moves its store to. Call it first outside any history, since loading a driver takes real time. */
export const spareBackend = (): Promise<Backend> => (spare ??= sqliteBackend());

/** PostgreSQL through the product's own driver. Everything in the database's `pushpace` schema is dropped. */
export async function postgresBackend(url: string): Promise<Backend> {
  const dialect = await dialectAt(url, systemClock);
  const database = dialect.sql;
  const open = new Set<Transaction>();
  return {
    dialect,
    remote: true,
    async reset() {
      for (const transaction of open) await transaction.rollback();
      await database.executeQuery(CompiledQuery.raw('drop schema if exists pushpace cascade'));
      await Database.open(dialect, systemClock);
    },
    query: <Row>(query: CompiledQuery) => database.executeQuery(query as CompiledQuery<Row>),
    async begin() {
      const trx = await database.startTransaction().execute();
      const transaction: Transaction = {
        query: <Row>(query: CompiledQuery) => trx.executeQuery(query as CompiledQuery<Row>),
        commit: () =>
          trx
            .commit()
            .execute()
            .then(() => open.delete(transaction)),
        rollback: () =>
          trx
            .rollback()
            .execute()
            .then(() => open.delete(transaction)),
      };
      open.add(transaction);
      return transaction;
    },
    transientError: () => Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET', syscall: 'read' }),
  };
}
