import { sql } from 'kysely';
import { slow } from './hints.js';
import type { TableRow, WholeTables } from './whole-tables.js';

export function postgresTables(schema: string): WholeTables {
  const refuse = sql.id(schema, 'refuse_write');
  return {
    // Some tables have no key to page by. A cursor needs none, and lasts as long as its transaction, behind a pooler too.
    async *read(from, table, rowsPerPage) {
      const trx = await from.startTransaction().execute();
      try {
        await sql`${slow} declare whole_table no scroll cursor for select * from ${sql.table(table)}`.execute(trx);
        // It is idle while each page is written elsewhere.
        await sql`set local idle_in_transaction_session_timeout = '10min'`.execute(trx);
        for (;;) {
          const { rows } = await sql<TableRow>`fetch ${sql.lit(rowsPerPage)} from whole_table`.execute(trx);
          if (rows.length === 0) return;
          yield rows;
        }
      } finally {
        await trx.rollback().execute();
      }
    },

    withGivenIds: sql`overriding system value`,

    async lastIds(from) {
      const { rows } = await sql<{ name: string; id: number }>`
        select table_name as name, last_value as id from information_schema.columns
        join pg_sequences on schemaname = table_schema
          and schemaname || '.' || sequencename = pg_get_serial_sequence(format('%I.%I', table_schema, table_name), column_name)
        where table_schema = ${schema} and is_identity = 'YES' and last_value is not null`.execute(from);
      return new Map(rows.map(({ name, id }) => [name, id]));
    },

    async setLastId(trx, table, id) {
      await sql`select setval(pg_get_serial_sequence(${`${schema}.${table}`}, 'id'), ${id})`.execute(trx);
    },

    async refuseWrites(trx, tables, reason) {
      await sql`${slow} create function ${refuse}() returns trigger language plpgsql as
        $$ begin raise exception '%', tg_argv[0]; end $$`.execute(trx);
      for (const table of tables) {
        await sql`create trigger refuse_write before insert or update or delete on ${sql.table(table)}
          for each statement execute function ${refuse}(${sql.lit(reason)})`.execute(trx);
      }
    },

    async allowWrites(trx) {
      await sql`${slow} drop function ${refuse} cascade`.execute(trx);
    },
  };
}
