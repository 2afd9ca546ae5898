import { CompiledQuery, type DatabaseConnection, Kysely, PostgresDialect, PostgresDriver, sql } from 'kysely';
import pg from 'pg';
import type { Dialect } from './database.js';

/** A frozen process must not keep its locks for anything like the length of the others' leases. */
const idleInTransactionMs = 1500;
const schemaLock = 0x70757368;

export function postgres(url: string): Dialect {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  const pool = new pg.Pool({
    connectionString: url,
    types,
    max: 4,
    connectionTimeoutMillis: 5000,
    allowExitOnIdle: true,
  });
  // A connection's error also fails its query, which is where it is handled.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));

  class Driver extends PostgresDriver {
    // Set for each transaction, since a pooler gives no session to keep it in.
    override async beginTransaction(connection: DatabaseConnection): Promise<void> {
      await connection.executeQuery(
        CompiledQuery.raw(`begin; set local idle_in_transaction_session_timeout = ${idleInTransactionMs}`),
      );
    }
  }
  class GuardedDialect extends PostgresDialect {
    override createDriver = () => new Driver({ pool });
  }

  const database: Dialect['sql'] = new Kysely({ dialect: new GuardedDialect({ pool }) });
  const parsed = URL.parse(url);
  return {
    sql: database,
    kind: 'postgres',
    label: `postgres://${parsed?.host ?? ''}${parsed?.pathname ?? ''}`,
    serialKey: sql`bigint primary key generated always as identity`,
    async lockSchema(trx) {
      await sql`select pg_advisory_xact_lock(${schemaLock})`.execute(trx);
    },
    async tuneTables(trx) {
      // Tokens are random, so trying to compress them only costs time.
      for (const table of ['blocks', 'results'])
        await sql`alter table ${sql.table(table)} alter payload set storage external`.execute(trx);
      for (const table of ['scopes', 'workers', 'progress', 'chunks']) {
        await sql`alter table ${sql.table(table)} set (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0)`.execute(
          trx,
        );
      }
    },
    lock: (query, skip) => (skip ? query.forUpdate().skipLocked() : query.forUpdate()),
    async readClock(trx) {
      const { rows } = await sql<{
        now: number;
      }>`select floor(extract(epoch from clock_timestamp()) * 1000) as now`.execute(trx);
      return Number(rows[0]?.now);
    },
    async sizeBytes() {
      const { rows } = await sql<{ bytes: number }>`select pg_database_size(current_database()) as bytes`.execute(
        database,
      );
      return Number(rows[0]?.bytes);
    },
    // All but a full disk, a refused login, and a missing right or table.
    passing: (error) => !(error instanceof pg.DatabaseError && /^(53100|28|42)/.test(error.code ?? '')),
  };
}
