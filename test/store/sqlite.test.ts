import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { Database } from '../../src/store/database.js';
import { Sqlite } from '../support/sqlite.js';
import { newFile, openStore } from './support.js';

test.skipIf(process.platform === 'win32')('the file, its log and a new folder are private', async (context) => {
  const path = join(dirname(newFile(context)), 'new', 'nested', 'store.db');
  await openStore(context, path);
  const modes = [path, `${path}-wal`, dirname(path)].map((name) => statSync(name).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o700]);
});

test('a place that cannot be written is an error that names it', async (context) => {
  const file = newFile(context);
  writeFileSync(file, '');
  for (const path of [join(file, 'store.db'), dirname(file)])
    await expect(openStore(context, path)).rejects.toMatchObject({
      code: 'store-failed',
      message: expect.stringContaining(path),
    });
});

test('a full disk is told as such, is not transient, and leaves the store usable', async (context) => {
  const { db, audience, count } = await openStore(context, newFile(context));
  await sql`pragma max_page_count = 1`.execute(db.sql);
  const error = await audience(50_000).catch((failure) => failure);
  expect(error.message).toMatch(/disk is full/);
  expect(db.isTransient(error)).toBe(false);
  await sql`pragma max_page_count = 100000`.execute(db.sql);
  await audience(1);
  expect(await count('blocks')).toBe(1);
});

test("a file that is no database, or another program's, is refused and left as it was", async (context) => {
  const [text, foreign] = [newFile(context), newFile(context)];
  writeFileSync(text, 'token\n'.repeat(100));
  new Sqlite(foreign).exec('create table users (id)').close();
  for (const [path, why] of [
    [text, /not a database/],
    [foreign, /another program's database/],
  ]) {
    const before = readFileSync(path);
    await expect(openStore(context, path)).rejects.toThrow(why);
    expect(readFileSync(path).equals(before)).toBe(true);
  }
});

test("a slow answer does not set the store's time back, and a real step moves it", async ({ onTestFinished }) => {
  let monotonicMs = 0;
  let aheadMs = 1e12;
  const db = await Database.open(':memory:', { now: () => monotonicMs + aheadMs, monotonic: () => monotonicMs });
  onTestFinished(() => db.close());
  await db.withClock(async () => {
    monotonicMs += 3000;
    return { nowMs: 1e12 };
  });
  expect(db.now()).toBe(1e12 + 3000);
  for (const stepMs of [60_000, -120_000]) {
    aheadMs += stepMs;
    await db.readClock(db.sql);
    expect(db.now()).toBe(monotonicMs + aheadMs);
  }
});
