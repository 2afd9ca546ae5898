import { Kysely, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, sql } from 'kysely';
import { memoryStore } from '../../contract/store-location.js';
import type { Clock } from '../../runtime/clock.js';
import { deferSuspendWhileWriting, holdOffSuspend } from '../../runtime/suspend.js';
import type { Dialect, Sql, StallListener } from './dialect.js';
import { storeFailure } from './failure.js';
import { askForRebuild, FileDriver, waitWhenReading } from './sqlite-driver.js';
import { isBusy, openSqliteFile, type SqliteFile } from './sqlite-file.js';
import { sqliteTables } from './sqlite-tables.js';

const listTables = "select name from sqlite_master where type = 'table'";

const hasStore = async (from: Sql) => (await sql.raw(listTables).execute(from)).rows.length > 0;

class QueryCompiler extends SqliteQueryCompiler {
  /**
   * Where SQLite's planner has looked at a parameter's value, as it does in a limit or an equality, it plans the statement
   * afresh on every run. A unary plus changes no value of any type, and hides it from the planner.
   */
  protected override getCurrentParameterPlaceholder(): string {
    return '+?';
  }
}

export async function sqlite(path: string, clock: Clock, onStall: StallListener): Promise<Dialect> {
  const file = await openOwnFile(path);
  const driver = new FileDriver(file, path, onStall);
  const pragma = (name: string) => Number(Object.values(file.prepare(`pragma ${name}`).all()[0] as object)[0]);
  const database: Sql = new Kysely({
    dialect: {
      createDriver: () => driver,
      createQueryCompiler: () => new QueryCompiler(),
      createAdapter: () => new SqliteAdapter(),
      createIntrospector: (db) => new SqliteIntrospector(db),
    },
  });
  // A transaction has the whole file to itself, so there is nothing finer to lock.
  const nothing = async () => {};
  return {
    sql: database,
    kind: path === memoryStore ? 'memory' : 'sqlite',
    label: path,
    serialKey: sql`integer primary key autoincrement`,
    bytewiseText: sql`text`,
    isAmong: (column, numbers) => sql`${sql.ref(column)} in (select value from json_each(${JSON.stringify(numbers)}))`,
    numberRows(columns, rows) {
      const picked = columns.map((name, place) => sql`value ->> ${sql.lit(place)} as ${sql.id(name)}`);
      return sql`(select ${sql.join(picked)} from json_each(${JSON.stringify(rows)})) as given`;
    },
    hasStore,
    async beginMigration(trx) {
      if (await hasStore(trx)) await sql.raw(askForRebuild).execute(trx);
    },
    lock: (query) => query,
    lockRetention: nothing,
    evict: nothing,
    tables: sqliteTables,
    clock: () => sql`${clock.now()}`,
    sizeBytes: async () => (pragma('page_count') - pragma('freelist_count')) * pragma('page_size'),
    purge: path === memoryStore ? undefined : () => driver.purge(),
    isTransient: isBusy,
  };
}

/** Ctrl-Z waits for writes from now until the file is closed. */
async function openOwnFile(path: string): Promise<SqliteFile> {
  const stopDeferring = path === memoryStore ? () => {} : deferSuspendWhileWriting();
  try {
    const file = await openSqliteFile(path);
    await refuseForeignFile(file, path);
    return {
      prepare: (text) => file.prepare(text),
      exec: (text) => file.exec(text),
      close() {
        file.close();
        stopDeferring();
      },
    };
  } catch (error) {
    stopDeferring();
    throw error;
  }
}

/** Done before anything is written, so that a wrong file is left as it was. */
async function refuseForeignFile(file: SqliteFile, path: string): Promise<void> {
  // The first read after a crash recovers the log, under a lock.
  const allowSuspend = await holdOffSuspend();
  try {
    waitWhenReading(file);
    const tables = file.prepare(listTables).all() as { name: string }[];
    if (tables.length > 0 && !tables.some(({ name }) => name === 'pushpace_format'))
      throw new Error("it is another program's database. Give pushpace a file of its own");
  } catch (error) {
    file.close();
    throw storeFailure(path, error);
  } finally {
    allowSuspend();
  }
}
