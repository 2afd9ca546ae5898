// Opens a store's file with the same SQLite that pushpace uses here. File locks belong to a process, so a second copy of
// SQLite in it would not see the first's, and on closing would delete a log that is still in use.
import { accessSync } from 'node:fs';

const builtIn = process.getBuiltinModule('node:sqlite');

/** As much of better-sqlite3's interface as the tests use. */
class BuiltInSqlite {
  #database;

  constructor(path, { readonly = false, fileMustExist = false, timeout = 5000 } = {}) {
    if (fileMustExist) accessSync(path);
    this.#database = new builtIn.DatabaseSync(path, { readOnly: readonly });
    this.exec(`pragma busy_timeout = ${timeout}`);
  }

  exec(statements) {
    this.#database.exec(statements);
    return this;
  }

  prepare(text) {
    const statement = this.#database.prepare(text);
    const firstColumn = (...values) => statement.all(...values).map((row) => Object.values(row)[0]);
    const pluck = () => ({ all: firstColumn, get: (...values) => firstColumn(...values)[0] });
    return Object.assign(statement, { pluck });
  }

  backup(path) {
    return builtIn.backup(this.#database, path);
  }

  close() {
    this.#database.close();
  }
}

export const Sqlite = builtIn ? BuiltInSqlite : (await import('better-sqlite3')).default;
