// Copies the rows of every table in the schema from one store to another, a page at a time.
import { sql } from 'kysely';
import { PushpaceError } from '../../contract/errors.js';
import { breathe, type Database, type Sql, slices } from '../database.js';
import { slow } from '../drivers/hints.js';
import type { TableName, TableRow } from '../drivers/whole-tables.js';
import { tables } from '../schema.js';

/** Each store has its own format and move. Leases end with the copy, and whoever has an upload can send it again. */
const leftBehind: TableName[] = ['pushpace_format', 'moves', 'workers', 'uploads', 'upload_pieces'];

/** Subscriptions come last, since until there is one, adding a campaign that has ended triggers no webhook event. */
const copiedTables = tables
  .filter((table) => !leftBehind.includes(table))
  .sort((a, b) => Number(a === 'subscriptions') - Number(b === 'subscriptions'));

const maxPageBytes = 8 * 2 ** 20;
const maxPageRows = 5000;
const parametersPerInsert = 10_000;

/** Runs a transaction in the target. */
export type Write = <T>(work: (trx: Sql) => Promise<T>) => Promise<T>;

/** As many as fit in a page if each is as wide as the table's widest. It is 0 for an empty table. */
async function rowsPerPageOf(db: Database, table: TableName): Promise<number> {
  const [first] = (await sql<TableRow>`select * from ${sql.table(table)} limit 1`.execute(db.sql)).rows;
  if (!first) return 0;
  const widths = Object.keys(first).map((name) => sql`coalesce(octet_length(cast(${sql.id(name)} as text)), 0)`);
  const widest = sql<{
    bytes: number;
  }>`${slow} select max(${sql.join(widths, sql` + `)}) as bytes from ${sql.table(table)}`;
  const { rows } = await db.write((trx) => widest.execute(trx));
  return Math.min(maxPageRows, Math.ceil(maxPageBytes / Number(rows[0]?.bytes)));
}

async function insertRows(trx: Sql, { dialect }: Database, table: TableName, page: TableRow[]): Promise<void> {
  const names = Object.keys(page[0] ?? {});
  const columns = sql.join(names.map((name) => sql.id(name)));
  for (const rows of slices(page, Math.floor(parametersPerInsert / names.length))) {
    const values = rows.map((row) => sql`(${sql.join(names.map((name) => row[name]))})`);
    await sql`insert into ${sql.table(table)} (${columns}) ${dialect.tables.withGivenIds}
      values ${sql.join(values)}`.execute(trx);
  }
}

async function countRows(db: Database, table: TableName): Promise<number> {
  const count = sql<{ count: number }>`${slow} select count(*) as count from ${sql.table(table)}`;
  return Number((await db.write((trx) => count.execute(trx))).rows[0]?.count);
}

/** Replaces whatever the target has. */
export async function copyRows(source: Database, target: Database, write: Write, onTable: (table: string) => void) {
  await write(async (trx) => {
    for (const table of copiedTables) await trx.deleteFrom(table).execute();
  });
  for (const table of copiedTables) {
    const rowsPerPage = await rowsPerPageOf(source, table);
    if (rowsPerPage === 0) continue;
    onTable(table);
    for await (const page of source.dialect.tables.read(source.sql, table, rowsPerPage)) {
      await write((trx) => insertRows(trx, target, table, page));
      await breathe();
    }
  }
  const lastIds = await source.dialect.tables.lastIds(source.sql);
  await write(async (trx) => {
    for (const [table, id] of lastIds) await target.dialect.tables.setLastId(trx, table, id);
  });
}

/** A failover in the middle can lose pages that were confirmed. Returns how many rows there are. */
export async function checkRowsArrived(source: Database, target: Database): Promise<number> {
  let total = 0;
  for (const table of copiedTables) {
    const [wanted, found] = [await countRows(source, table), await countRows(target, table)];
    total += found;
    if (found === wanted) continue;
    throw new PushpaceError(
      'store-failed',
      `The store ${target.dialect.label} has ${found} of the ${wanted} rows of "${table}". Run the copy again`,
    );
  }
  return total;
}

export async function isEmpty(from: Sql): Promise<boolean> {
  for (const table of copiedTables) {
    if ((await sql`select 1 from ${sql.table(table)} limit 1`.execute(from)).rows.length > 0) return false;
  }
  return true;
}
