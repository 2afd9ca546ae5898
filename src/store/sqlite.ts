import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { Kysely, SqliteDialect, SqliteDriver, sql } from 'kysely';
import type { Clock } from '../clock.js';
import { messageOf, PushpaceError } from '../contract/errors.js';
import type { Dialect } from './database.js';

const lockWaitMs = 30_000;
const maxCachedStatements = 300;

const isBusy = (error: unknown) => error instanceof Sqlite.SqliteError && error.code.startsWith('SQLITE_BUSY');

function openFile(path: string): Sqlite.Database {
  try {
    if (path !== ':memory:') {
      makeFolder(dirname(resolve(path)));
      // Made here because SQLite would let others read it, and it holds device tokens. A file that exists is never
      // opened: closing it would drop the locks that this process's other connections hold.
      unlessPresent(() => closeSync(openSync(path, 'wx', 0o600)));
    }
    return new Sqlite(path, { timeout: lockWaitMs });
  } catch (error) {
    throw new PushpaceError('store-failed', `The store ${path} cannot be opened: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** Node's `recursive` never returns where a folder cannot be made in one that exists, as under /proc. */
function makeFolder(path: string): void {
  if (existsSync(path) || path === dirname(path)) return;
  makeFolder(dirname(path));
  unlessPresent(() => mkdirSync(path, 0o700));
}

function unlessPresent(create: () => void): void {
  try {
    create();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

export function sqlite(path: string, clock: Clock): Dialect {
  const file = openFile(path);

  /** Waits for a lock on the event loop. SQLite's own waiting would stop the thread, and the gate with it. */
  async function whenUnlocked(statement: string): Promise<void> {
    for (const giveUpAt = Date.now() + lockWaitMs; ; await sleep(1)) {
      try {
        file.exec(`pragma busy_timeout = 0; ${statement}`);
        return;
      } catch (error) {
        if (!isBusy(error) || Date.now() > giveUpAt) throw error;
      } finally {
        file.exec(`pragma busy_timeout = ${lockWaitMs}`);
      }
    }
  }

  const tableNames = () => file.prepare("select name from sqlite_master where type = 'table'").pluck().all();
  const statements = new Map<string, Sqlite.Statement>();
  const config = {
    database: {
      close: () => file.close(),
      prepare(text: string) {
        if (statements.size > maxCachedStatements) statements.clear();
        const statement = statements.get(text) ?? file.prepare(text);
        statements.set(text, statement);
        return statement;
      },
    },
    // A commit is on the disk itself before it returns, so a power cut loses nothing either.
    onCreateConnection() {
      const found = tableNames();
      if (found.length > 0 && !found.includes('pushpace_format'))
        throw new Error("it is another program's database. Give pushpace a file of its own");
      return whenUnlocked(`pragma page_size = 16384; pragma journal_mode = wal; pragma synchronous = full;
        pragma cache_size = -8000; pragma journal_size_limit = 67108864`);
    },
  };

  class Driver extends SqliteDriver {
    // A transaction that began as a reader could not wait for the write lock.
    override beginTransaction = () => whenUnlocked('begin immediate');
    // A full disk rolls back by itself, and a second rollback would hide that error behind its own.
    override rollbackTransaction = async () => void (file.inTransaction && file.exec('rollback'));
  }
  class ImmediateDialect extends SqliteDialect {
    override createDriver = () => new Driver(config);
  }

  const pragma = (name: string) => Number(file.pragma(name, { simple: true }));
  return {
    sql: new Kysely({ dialect: new ImmediateDialect(config) }),
    kind: file.memory ? 'memory' : 'sqlite',
    label: path,
    serialKey: sql`integer primary key autoincrement`,
    bytewiseText: sql`text`,
    beginMigration: async () => tableNames().length > 0,
    tuneTables: async () => {},
    lock: (query) => query,
    lockRetention: async () => {},
    evict: async () => {},
    clock: () => sql`${clock.now()}`,
    sizeBytes: async () => (pragma('page_count') - pragma('freelist_count')) * pragma('page_size'),
    passing: isBusy,
  };
}
