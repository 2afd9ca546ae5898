import { readFile } from 'node:fs/promises';
import {
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type RawBuilder,
  sql,
  type TableNode,
} from 'kysely';
import pg from 'pg';
import { invalid } from '../../contract/errors.js';
import { postgresLabel } from '../../contract/store-location.js';
import { type Schema, tables } from '../schema.js';
import type { Dialect, Sql } from './dialect.js';
import { slow } from './hints.js';
import { pipelinedDriver } from './postgres-driver.js';
import { isTransient } from './postgres-errors.js';
import { postgresTables } from './postgres-tables.js';

/** Keeps the tables apart from a user's own in a shared database. */
const schema = 'pushpace';
/** Advisory locks take two numbers. The first is "push" in ASCII. */
const lockSpace = 0x70757368;
const locks = { migration: 1, retention: 2 };

const tableNames = new Set<string>(tables);

/** Names the schema in every statement, since behind a pooler a search path would not last. */
class Compiler extends PostgresQueryCompiler {
  protected override visitTable(node: TableNode): void {
    if (tableNames.has(node.table.identifier.name)) this.append(`${schema}.`);
    super.visitTable(node);
  }
}

/** Reads `PGPASSWORD_FILE` for each new connection, so that the password can change without a restart. */
class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    const path = process.env.PGPASSWORD_FILE;
    // As an option, the function would lose to the URL's empty password.
    if (path && !this.password) Object.assign(this, { password: async () => (await readFile(path, 'utf8')).trim() });
  }
}

const arrayOf = (numbers: readonly number[]) => sql`cast(${`{${numbers}}`} as bigint[])`;

export function postgres(url: string): Dialect {
  const label = postgresLabel(url);
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  const pool = new pg.Pool({
    Client,
    connectionString: url,
    fallback_application_name: 'pushpace',
    types,
    max: 4,
    pipeline: true,
    keepAlive: true,
    connectionTimeoutMillis: 5000,
    query_timeout: 8000,
    allowExitOnIdle: true,
  });
  // The pool drops a client that fails while idle, and one in use fails its query.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  const database: Sql = new Kysely({
    dialect: {
      createDriver: () => pipelinedDriver(pool, label),
      createQueryCompiler: () => new Compiler(),
      createAdapter: () => new PostgresAdapter(),
      createIntrospector: (db) => new PostgresIntrospector(db),
    },
  });
  return {
    sql: database,
    kind: 'postgres',
    label,
    serialKey: sql`bigint primary key generated always as identity`,
    bytewiseText: sql`text collate "C"`,
    isAmong: (column, numbers) => sql`${sql.ref(column)} = any(${arrayOf(numbers)})`,
    numberRows(columns, rows) {
      const arrays = columns.map((_, place) => arrayOf(rows.map((row) => row[place] as number)));
      return sql`unnest(${sql.join(arrays)}) as given (${sql.join(columns.map((name) => sql.id(name)))})`;
    },
    // `offset 0` has the text split once, and not for each place.
    pickLines: (text, places) => sql`(
      select string_agg(coalesce(lines[place::int + 1], ''), E'\\n' order by place::int)
      from (select string_to_array(${text}, E'\\n') as lines offset 0) as split, jsonb_array_elements_text(${places}) as place)`,
    hasStore,
    beginMigration: (trx) => beginMigration(trx, label),
    lock: (query, skip) => (skip ? query.forUpdate().skipLocked() : query.forUpdate()),
    async lockRetention(trx) {
      await sql`select pg_advisory_xact_lock(${lockSpace}, ${locks.retention})`.execute(trx);
    },
    // Needed because the server has no timeout for a client that stops part-way through a long message.
    async evict(trx, worker) {
      await sql`select pg_terminate_backend(pid) from pg_stat_activity where usename = current_user
        and backend_xid = (select xmax from ${sql.table('workers')} where id = ${worker})`.execute(trx);
    },
    failover: { server: () => sql`extract(epoch from pg_postmaster_start_time())`, skipIds },
    tables: postgresTables(schema),
    clock: () => sql`floor(extract(epoch from clock_timestamp()) * 1000)`,
    sizeBytes: () => sizeBytes(database),
    isTransient,
  };
}

/** Far more blocks than a fleet writes in the minutes that a replica may be behind. */
const minSkippedIds = 1_000_000;
/** A lost commit may hold a skip too. The next skip is of another length, so that it does not end at the same ids. */
const skipSpread = 10_000_000;

async function skipIds(trx: Sql, table: string): Promise<void> {
  await sql`select setval(ids, nextval(ids) + ${sql.lit(minSkippedIds)} + (random() * ${sql.lit(skipSpread)})::bigint)
    from pg_get_serial_sequence(${`${schema}.${table}`}, 'id') as ids
    where has_sequence_privilege(ids, 'update')`.execute(trx);
}

async function hasStore(from: Sql): Promise<boolean> {
  const query = sql`select 1 from pg_tables where schemaname = ${schema} and tablename = 'pushpace_format'`;
  return (await query.execute(from)).rows.length > 0;
}

async function beginMigration(trx: Sql, label: string): Promise<void> {
  await sql`${slow} select pg_advisory_xact_lock(${lockSpace}, ${locks.migration})`.execute(trx);
  // `if not exists` would need the right to create, even when there is nothing to create.
  const { rows } = await sql<{ encoding: string; schema: boolean }>`
    select current_setting('server_encoding') as encoding,
      exists (select from pg_namespace where nspname = ${schema}) as schema`.execute(trx);
  const [found] = rows;
  if (found?.encoding !== 'UTF8' && found?.encoding !== 'SQL_ASCII')
    throw invalid(`The store ${label} has the encoding ${found?.encoding}. Use a database made with UTF8`);
  if (!found.schema) await sql`create schema ${sql.id(schema)}`.execute(trx);
  await sql`set local search_path = ${sql.id(schema)}`.execute(trx);
}

/** About what a row of each table that can grow large takes, with its index entries. */
const rowBytes = {
  blocks: sql`octet_length(payload) + coalesce(octet_length(digests), 0) + coalesce(octet_length(targets), 0) + 150`,
  block_columns: sql`octet_length(payload) + 100`,
  lookup_index: sql`octet_length(entries) + 150`,
  single_recipients: sql`octet_length(payload) + 150`,
  suppressions: sql`octet_length(who) + 150`,
  cap_uses: sql`170`,
  results: sql`octet_length(payload) + 150`,
  chunks: sql`octet_length(marks) + 300`,
  dead: sql`2 * octet_length(key) + 100`,
  idempotency_keys: sql`200`,
  replace_keys: sql`200`,
  submission_markers: sql`200`,
  single_origins: sql`octet_length(addresses) + 200`,
  uploads: sql`bytes + 200`,
  drafts: sql`octet_length(body) + 150`,
  webhook_outbox: sql`octet_length(body) + 250`,
} satisfies Partial<Record<keyof Schema, RawBuilder<unknown>>>;
const sampledBytes = 4_000_000;

/** Live rows, from a sample. The files never shrink, so by their size a store once over its limit would stay over it. */
async function sizeBytes(database: Sql): Promise<number> {
  const estimates = Object.entries(rowBytes).map(([table, bytes]) => {
    const share = sql`least(1, ${sql.lit(sampledBytes)}.0 / (pg_relation_size(${`${schema}.${table}`}) + 1))`;
    return sql`(select coalesce(sum(${bytes}), 0) / ${share} from ${sql.table(table)}
      tablesample system (100 * ${share}) repeatable (0))`;
  });
  const { rows } = await sql<{ bytes: number }>`select round(${sql.join(estimates, sql` + `)}) as bytes`.execute(
    database,
  );
  return Number(rows[0]?.bytes);
}
