// Zeroes the unused part of every page of a SQLite store, while others go on writing. Its argument is the store's path.
//
// `secure_delete` zeroes deleted rows and freed pages. But when SQLite balances a tree, it can leave copies of the rows
// that it moved in the unused middle of a page. Only `vacuum` would clear those, and it stops all writing until it has
// rebuilt the file. So this writes to the file itself. It changes no byte that SQLite uses, and may be killed at any time.
//
// It is a process of its own because closing a file drops all of a process's locks on it.
import { fdatasyncSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../contract/errors.js';
import { slices } from '../../slices.js';
import { isBusy, openSqliteFile, type SqliteFile } from '../sqlite-file.js';
import { pagesInLog } from './log.js';
import { Pages } from './pages.js';

const maxLockWaitMs = 30_000;
/** Writers wait for one step at most, which takes some tens of milliseconds. */
const pagesPerStep = 4000;

const numbersOf = (file: SqliteFile, query: string) =>
  file
    .prepare(query)
    .all()
    .flatMap((row) => Object.values(row as object) as number[]);

function tryToLock(file: SqliteFile): boolean {
  try {
    file.exec('begin immediate');
    return true;
  } catch (error) {
    if (isBusy(error)) return false;
    throw error;
  }
}

/** Whether the file now has all that is in the log. */
function checkpoint(file: SqliteFile): boolean {
  const [busy, frames = -1, copied] = numbersOf(file, 'pragma wal_checkpoint(passive)');
  return !busy && frames >= 0 && copied === frames;
}

async function wipe(path: string, descriptor: number, writer: SqliteFile, reader: SqliteFile): Promise<void> {
  const [pageBytes = 0] = numbersOf(writer, 'pragma page_size');
  const pages = new Pages(descriptor, pageBytes);
  const inTrees = () => pages.ofTrees(numbersOf(writer, 'select rootpage from sqlite_master where rootpage > 0'));
  /** SQLite may give a page another number, leftovers and all, so whatever others write meanwhile is looked at again. */
  const written = new Set<number>();
  // While the reader's transaction is open, the log loses no page that is written. It ends only under the write lock.
  const keepLog = () => reader.exec('begin; select 1 from sqlite_master');

  /** Works under the write lock, with the whole log in the file. No checkpoint then has anything to change. */
  async function whileUnchanging<T>(work: () => T): Promise<T> {
    for (const untilMs = performance.now() + maxLockWaitMs; performance.now() < untilMs; await sleep(1)) {
      if (!tryToLock(writer)) continue;
      const fromMs = performance.now();
      for (const number of pagesInLog(path, pageBytes)) written.add(number);
      reader.exec('commit');
      const done = checkpoint(reader) && { result: work() };
      keepLog();
      writer.exec('commit');
      // Others have the store for at least as long.
      await sleep(performance.now() - fromMs + (done ? 0 : 20));
      if (done) return done.result;
    }
    throw new Error('another program has kept a transaction open in it');
  }

  function wipeWithWritten(due: readonly number[]): void {
    const current = inTrees();
    for (const number of [...due, ...written]) if (current.has(number)) pages.wipe(number);
    written.clear();
  }

  keepLog();
  writer.exec('pragma busy_timeout = 0');
  const all = [...(await whileUnchanging(inTrees))].sort((a, b) => a - b);
  for (const some of slices(all, pagesPerStep)) {
    const due = some.filter((number) => pages.hasLeftovers(number));
    await whileUnchanging(() => wipeWithWritten(due));
    fdatasyncSync(descriptor);
  }
  await whileUnchanging(() => {
    wipeWithWritten([]);
    // A change makes other connections drop the pages that they have cached, which they would write back as they were.
    writer.exec(`pragma user_version = ${numbersOf(writer, 'pragma user_version')}`);
  });
  fdatasyncSync(descriptor);
}

const [, , path = ''] = process.argv;
const files: SqliteFile[] = [];
try {
  // It stays open until the process ends.
  const descriptor = openSync(path, 'r+');
  const [writer, reader] = [await openSqliteFile(path), await openSqliteFile(path)];
  files.push(reader, writer);
  for (const file of files)
    file.exec(`pragma busy_timeout = ${maxLockWaitMs}; pragma synchronous = full; pragma fullfsync = on`);
  await wipe(path, descriptor, writer, reader);
} catch (error) {
  process.stdout.write(messageOf(error));
  process.exitCode = 1;
} finally {
  for (const file of files) file.close();
}
