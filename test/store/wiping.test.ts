// What SQLite leaves of deleted rows in spite of `secure_delete`, and that a purge removes it beside a writer.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/emulator/chance.js';
import { systemClock } from '../../src/runtime/clock.js';
import { Database, dialectAt } from '../../src/store/database.js';
import { Sqlite } from '../support/sqlite.js';
import { oldStores } from './old-stores.js';
import { newFile } from './support.js';

const [oldSqlite] = oldStores(2);

/** Another process reads them, since closing the file here would drop this one's locks on it. */
function countCopiesIn(store) {
  const bytes = execFileSync('cat', [store, `${store}-wal`], { maxBuffer: 2 ** 28 });
  return bytes.toString('latin1').split('GONE').length - 1;
}

test('a purge leaves no copy of a deleted row and every other row whole, while rows are being moved', async (context) => {
  const store = newFile(context);
  const file = new Sqlite(store, { timeout: 60_000 });
  context.onTestFinished(() => file.close());
  // Small pages make many trees' worth of moves cheap.
  file.exec('pragma page_size = 512; pragma journal_mode = wal; pragma secure_delete = on; pragma synchronous = off');
  const db = await Database.open(store, systemClock);
  context.onTestFinished(() => db.close());
  file.exec(
    'create table keyed (key text primary key) without rowid; create table numbered (id integer primary key, text)',
  );
  const random = seededRandom(1);
  const upTo = (limit) => Math.floor(random() * limit);
  const [keyed, numbered] = [
    file.prepare('insert into keyed values (?)'),
    file.prepare('insert into numbered values (?, ?)'),
  ];
  const kept = [];
  function add(count, deletedShare) {
    file.exec('begin immediate');
    for (let row = 0; row < count; row++) {
      const isKept = random() >= deletedShare;
      const id = upTo(2 ** 48);
      const text = `${id} ${isKept ? 'kept' : 'GONE'}`.padEnd(upTo(upTo(20) ? 100 : 1500), '.');
      keyed.run(text);
      numbered.run(id, text);
      if (isKept) kept.push(text);
    }
    file.exec('commit');
  }

  add(20_000, 0.1);
  file.exec(
    "delete from keyed where key like '%GONE%'; delete from numbered where text like '%GONE%'; pragma wal_checkpoint(truncate)",
  );
  expect(countCopiesIn(store)).toBeGreaterThan(0);
  const purging = Promise.all([db.purge(), db.purge()]);
  for (let commits = 0; commits < 150 && !(await Promise.race([purging, sleep(3)])); commits++) add(50, 0);
  await purging;
  add(2000, 0);
  expect(countCopiesIn(store)).toBe(0);
  expect(file.prepare('pragma integrity_check').pluck().all()).toEqual(['ok']);
  kept.sort();
  expect(file.prepare('select key from keyed order by 1').pluck().all().join()).toBe(kept.join());
  expect(file.prepare('select text from numbered order by 1').pluck().all().join()).toBe(kept.join());
});

test('what an earlier release deleted goes too, even if the upgrade was cut short before its purge', async (context) => {
  const { restore, run } = oldSqlite;
  const { store } = await restore(context);
  await run(
    store,
    `pragma secure_delete = off; delete from workers;
    create table gone as select replace(printf('%.400000c', '.'), '.', 'GONE ') as text; drop table gone`,
  );
  const killed = { ...(await dialectAt(store, systemClock)), purge: () => Promise.reject(new Error('Killed')) };
  await expect(Database.open(killed, systemClock)).rejects.toThrow('Killed');
  const db = await Database.open(store, systemClock);
  context.onTestFinished(() => db.close());
  expect(countCopiesIn(store)).toBeGreaterThan(0);
  await db.purge();
  expect(countCopiesIn(store)).toBe(0);
});
