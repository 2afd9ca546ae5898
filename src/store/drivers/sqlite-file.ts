// Opens a SQLite file with Node's own module where it has a sound one, and otherwise with better-sqlite3.

import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { messageOf, PushpaceError } from '../../contract/errors.js';
import { memoryStore } from '../../contract/store-location.js';
import { loadNativePackage } from '../../runtime/installation.js';

/** The part of the two modules' interfaces that they have in common. */
export interface SqliteFile {
  exec(statements: string): void;
  prepare(statement: string): SqliteStatement;
  close(): void;
}

export interface SqliteStatement {
  /** Whether it returns rows. Only better-sqlite3 says, and only it refuses `all` for a statement that does not. */
  reader?: boolean;
  all(...parameters: readonly unknown[]): unknown[];
  run(...parameters: readonly unknown[]): unknown;
}

type SqliteClass = new (path: string) => SqliteFile;

/** The low byte of an extended result code is the primary one: https://sqlite.org/rescode.html */
const sqliteBusy = 5;

export function isBusy(error: unknown): boolean {
  if (typeof error !== 'object' || error === null) return false;
  const { code, errcode } = error as { code?: unknown; errcode?: number };
  if (code === 'ERR_SQLITE_ERROR') return errcode !== undefined && (errcode & 0xff) === sqliteBusy;
  return typeof code === 'string' && code.startsWith('SQLITE_BUSY');
}

export async function openSqliteFile(path: string): Promise<SqliteFile> {
  const Sqlite = chooseSqlite(path);
  try {
    if (path !== memoryStore) {
      makeFolder(dirname(resolve(path)));
      // Made here because SQLite would let others read it, and it holds device tokens. A file that exists is never
      // opened: closing it would drop the locks that this process's other connections hold.
      unlessPresent(() => closeSync(openSync(path, 'wx', 0o600)));
    }
    return new Sqlite(path);
  } catch (error) {
    throw new PushpaceError('store-failed', `The store ${path} cannot be opened: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** Some releases emit an ExperimentalWarning as the module loads, about which a user could do nothing. */
function builtInSqlite(): SqliteClass | undefined {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return (process.getBuiltinModule('node:sqlite') as { DatabaseSync: SqliteClass } | undefined)?.DatabaseSync;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** The first build that loads and is safe for the store. One in memory has no log, so any build will do for it. */
function chooseSqlite(path: string): SqliteClass {
  let unsafeVersion: string | undefined;
  let cause: unknown;
  for (const load of [builtInSqlite, () => loadNativePackage('better-sqlite3') as SqliteClass]) {
    try {
      const Sqlite = load();
      if (!Sqlite) continue;
      const version = versionOf(Sqlite);
      if (path === memoryStore || !hasWalResetRace(version)) return Sqlite;
      unsafeVersion ??= version;
    } catch (error) {
      cause = error;
    }
  }
  const problem = unsafeVersion
    ? `The store ${path} was not opened: SQLite ${unsafeVersion} can corrupt a file that two connections share, and no build with the fix (3.51.3 or newer) was found`
    : `SQLite cannot be loaded. Node ${process.versions.node} has none of its own, and the package better-sqlite3 is missing or was not built for it`;
  throw new PushpaceError(
    'store-failed',
    `${problem}. Use the latest release of Node 22 or newer, or install better-sqlite3 with its build script: "npm install better-sqlite3@12 && npm rebuild better-sqlite3", or "pnpm approve-builds"`,
    { cause },
  );
}

/** Throws if better-sqlite3's compiled part is missing, which is only looked for when a database is opened. */
function versionOf(Sqlite: SqliteClass): string {
  const database = new Sqlite(memoryStore);
  const [{ version }] = database.prepare('select sqlite_version() as version').all() as [{ version: string }];
  database.close();
  return version;
}

/**
 * A checkpoint that races another connection's commit can skip committed pages:
 * https://sqlite.org/wal.html#the_wal_reset_bug. The fix is in 3.51.3, and was carried back to 3.44.6 and 3.50.7.
 */
function hasWalResetRace(version: string): boolean {
  const [major = 0, minor = 0, patch = 0] = version.split('.').map(Number);
  const firstFixedPatch = { 44: 6, 50: 7, 51: 3 }[minor] ?? Number.POSITIVE_INFINITY;
  return major === 3 && minor <= 51 && patch < firstFixedPatch;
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
