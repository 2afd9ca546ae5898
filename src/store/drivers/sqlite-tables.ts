import { sql } from 'kysely';
import type { Sql } from './dialect.js';
import type { TableName, TableRow, WholeTables } from './whole-tables.js';

const writes = ['insert', 'update', 'delete'];
const triggerOf = (table: TableName, write: string) => sql.id(`refuse_${write}_${table}`);

/** The columns in whose order the table is stored. */
async function keyOf(from: Sql, table: TableName): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`select name from pragma_table_info(${sql.lit(table)})
    where pk > 0 and (select wr from pragma_table_list(${sql.lit(table)})) order by pk`.execute(from);
  return rows.length > 0 ? rows.map(({ name }) => name) : ['rowid'];
}

export const sqliteTables: WholeTables = {
  async *read(from, table, rowsPerPage) {
    const key = await keyOf(from, table);
    const columns = sql.join(key.map((name) => sql.id(name)));
    for (let after = sql`true`; ; ) {
      const { rows } = await sql<TableRow & { last_key: string }>`select *, json_array(${columns}) as last_key
        from ${sql.table(table)} where ${after} order by ${columns} limit ${rowsPerPage}`.execute(from);
      const last = rows.at(-1);
      if (!last) return;
      yield rows.map(({ last_key, ...row }) => row);
      after = sql`(${columns}) > (${sql.join(JSON.parse(last.last_key))})`;
    }
  },

  withGivenIds: sql``,

  async lastIds(from) {
    const { rows } = await sql<{
      name: string;
      seq: number;
    }>`select name, seq from sqlite_sequence where seq > 0`.execute(from);
    return new Map(rows.map(({ name, seq }) => [name, seq]));
  },

  async setLastId(trx, table, id) {
    await sql`delete from sqlite_sequence where name = ${table}`.execute(trx);
    await sql`insert into sqlite_sequence values (${table}, cast(${id} as integer))`.execute(trx);
  },

  async refuseWrites(trx, tables, reason) {
    for (const table of tables) {
      for (const write of writes) {
        await sql`create trigger ${triggerOf(table, write)} before ${sql.raw(write)} on ${sql.table(table)}
          begin select raise(abort, ${sql.lit(reason)}); end`.execute(trx);
      }
    }
  },

  async allowWrites(trx, tables) {
    for (const table of tables)
      for (const write of writes) await sql`drop trigger ${triggerOf(table, write)}`.execute(trx);
  },
};
