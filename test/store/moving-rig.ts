import { sql } from 'kysely';
import { systemClock } from '../../src/runtime/clock.js';
import { Database } from '../../src/store/database.js';
import { tables } from '../../src/store/schema.js';
import { hasPostgres, sharedPostgres } from '../support/postgres.js';
import { newFile } from './support.js';

/** Call it at the top of a test file. */
export function databases() {
  const postgres = sharedPostgres();
  return {
    sqlite: { name: 'sqlite', present: true, create: newFile },
    postgres: { name: 'postgres', present: hasPostgres(), create: postgres.newStore },
  };
}

export async function withDatabase(store, work) {
  const db = await Database.open(store, systemClock, { evenIfMoving: true });
  return Promise.resolve(work(db)).finally(() => db.close());
}

/** Every row of every table, in an order that is the same for both databases. */
export const contentsOf = (store) =>
  withDatabase(store, async (db) => {
    const contents = {};
    for (const table of tables) {
      const { rows } = await sql`select * from ${sql.table(table)}`.execute(db.sql);
      contents[table] = rows.map((row) => JSON.stringify(row)).sort();
    }
    return contents;
  });
