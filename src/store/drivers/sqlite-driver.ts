import { setTimeout as sleep } from 'node:timers/promises';
import { type SqliteDatabase, SqliteDriver } from 'kysely';
import { PushpaceError } from '../../contract/errors.js';
import { isBundled } from '../../runtime/installation.js';
import { holdOffSuspend } from '../../runtime/suspend.js';
import type { StallListener } from './dialect.js';
import { storeFailure } from './failure.js';
import { isBusy, type SqliteFile, type SqliteStatement } from './sqlite-file.js';
import { wipeLeftovers } from './wiping/index.js';

const maxLockWaitMs = 30_000;
/** A wait this long is no longer ordinary contention. It is reported, and again each second. */
const stallMs = 2000;
const stallReportEveryMs = 1000;
const maxCachedStatements = 300;

// With `synchronous = full`, a commit is on the disk itself before it returns, so a power cut loses nothing either.
// On macOS that takes `fullfsync` too, since a plain fsync leaves the data in the drive's cache.
// `secure_delete` overwrites whatever is deleted, so that a person who is erased later is in no freed page.
const setUp = `pragma page_size = 16384; pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on;
  pragma cache_size = -4000; pragma journal_size_limit = 67108864; pragma secure_delete = on`;

/** Earlier releases did not overwrite what they deleted, so their files must be rebuilt. The mark lasts until that is done. */
export const askForRebuild = 'pragma user_version = 1';

/**
 * Kysely's driver has one connection, which it lends to one query or transaction at a time. SQLite has one write lock
 * for all processes. This driver waits for that lock on the event loop, since SQLite's own waiting would stop the
 * thread, and lends the connection to readers meanwhile. While it has the lock, Ctrl-Z waits (see suspend.ts).
 */
export class FileDriver extends SqliteDriver {
  readonly #file: SqliteFile;
  readonly #path: string;
  readonly #onStall: StallListener;
  /** Set while this connection has the write lock. */
  #allowSuspend: (() => void) | undefined;
  #reportedAtMs = Number.NEGATIVE_INFINITY;
  #lastPurge = Promise.resolve();
  #nextPurge: Promise<void> | undefined;

  constructor(file: SqliteFile, path: string, onStall: StallListener) {
    super({ database: withStatementCache(file, path) });
    this.#file = file;
    this.#path = path;
    this.#onStall = onStall;
  }

  override async init(): Promise<void> {
    await super.init();
    // Only a new file needs the lock for this.
    await this.#lock(setUp, sleep);
    this.#unlock();
  }

  /** Takes the lock at once, because a transaction that began as a reader could not wait for it. */
  override beginTransaction(): Promise<void> {
    return this.#lock('begin immediate', this.#lendFor);
  }

  /**
   * Leaves nothing of deleted rows in the file, nor in the log, which has earlier versions of pages. Callers that
   * come during one purge share the next.
   */
  purge(): Promise<void> {
    this.#nextPurge ??= this.#lastPurge.then(async () => {
      this.#nextPurge = undefined;
      const [{ user_version }] = this.#file.prepare('pragma user_version').all() as [{ user_version: number }];
      // A bundle has left the program that wipes behind.
      await (user_version > 0 || isBundled() ? this.#rebuild() : wipeLeftovers(this.#ownPath()));
      await this.#alone(() => this.#emptyLog());
    });
    this.#lastPurge = this.#nextPurge.catch(() => {});
    return this.#nextPurge;
  }

  /** Nothing can be written meanwhile. */
  async #rebuild(): Promise<void> {
    await this.#alone('vacuum');
    await this.#alone('pragma user_version = 0');
  }

  /** As SQLite has resolved it, which is where the log is. */
  #ownPath(): string {
    return (this.#file.prepare('pragma database_list').all()[0] as { file: string }).file;
  }

  /** For statements that need the write lock, and cannot be in a transaction. */
  async #alone(statements: string | (() => void)): Promise<void> {
    await this.acquireConnection();
    try {
      await this.#lock(statements, this.#lendFor);
    } finally {
      this.#unlock();
      await this.releaseConnection();
    }
  }

  /** It says in its answer, and not by an error, that another connection was in the way. */
  #emptyLog(): void {
    const [{ busy }] = this.#file.prepare('pragma wal_checkpoint(truncate)').all() as [{ busy: number }];
    if (busy) throw Object.assign(new Error('The log is in use'), { code: 'SQLITE_BUSY' });
  }

  readonly #lendFor = async (delayMs: number): Promise<void> => {
    await this.releaseConnection();
    await sleep(delayMs);
    await this.acquireConnection();
  };

  override async commitTransaction(): Promise<void> {
    this.#file.exec('commit');
    this.#unlock();
  }

  override async rollbackTransaction(): Promise<void> {
    try {
      this.#file.exec('rollback');
    } catch {
      // A full disk has rolled back by itself, and "no transaction is active" would hide its error.
    }
    this.#unlock();
  }

  /** The last connection to close locks the file, to fold the log into it. */
  override async destroy(): Promise<void> {
    const allowSuspend = await holdOffSuspend();
    await super.destroy().finally(allowSuspend);
  }

  /** Runs statements that need the write lock, as soon as no other connection has it. */
  async #lock(statements: string | (() => void), pause: (delayMs: number) => Promise<void>): Promise<void> {
    const askedAtMs = performance.now();
    for (;;) {
      this.#allowSuspend = await holdOffSuspend();
      try {
        return this.#execWithoutWaiting(statements);
      } catch (error) {
        this.#unlock();
        if (!isBusy(error)) throw error;
        const waitedMs = performance.now() - askedAtMs;
        if (waitedMs > maxLockWaitMs) throw this.#lockedError(error);
        if (waitedMs > stallMs) this.#reportStall(error);
        await pause(waitedMs > stallMs ? 20 : 1);
      }
    }
  }

  #unlock(): void {
    this.#allowSuspend?.();
    this.#allowSuspend = undefined;
  }

  #execWithoutWaiting(statements: string | (() => void)): void {
    try {
      this.#file.exec('pragma busy_timeout = 0');
      if (typeof statements === 'string') this.#file.exec(statements);
      else statements();
    } finally {
      waitWhenReading(this.#file);
    }
  }

  #reportStall(cause: unknown): void {
    if (performance.now() - this.#reportedAtMs < stallReportEveryMs) return;
    this.#reportedAtMs = performance.now();
    this.#onStall(this.#lockedError(cause));
  }

  #lockedError(cause: unknown): PushpaceError {
    return new PushpaceError(
      'store-failed',
      `The store ${this.#path} is locked by another process, so nothing can be written or sent. Continue or end the process that is stopped, or that has a transaction open in it.`,
      { cause },
    );
  }
}

/** A reader never waits for a writer. It does wait for a moment while another process recovers or removes the log. */
export function waitWhenReading(file: SqliteFile): void {
  file.exec(`pragma busy_timeout = ${maxLockWaitMs}`);
}

/** The file as Kysely wants it. No count of changed rows is given, since PostgreSQL's driver has none either. */
function withStatementCache(file: SqliteFile, path: string): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  function execute(text: string, parameters: readonly unknown[]): unknown[] {
    if (statements.size > maxCachedStatements) statements.clear();
    const statement = statements.get(text) ?? file.prepare(text);
    statements.set(text, statement);
    // better-sqlite3 and pg bind `undefined` as null, and Node's own module refuses it.
    const values = parameters.map((value) => value ?? null);
    if (statement.reader !== false) return statement.all(...values);
    statement.run(...values);
    return [];
  }
  function all(text: string, parameters: readonly unknown[]): unknown[] {
    try {
      return execute(text, parameters);
    } catch (error) {
      throw storeFailure(path, error);
    }
  }
  const unused = (): never => {
    throw new Error('The store runs every statement with `all`');
  };
  return {
    close: () => file.close(),
    prepare: (text) => ({ reader: true, all: (values) => all(text, values), run: unused, iterate: unused }),
  };
}
