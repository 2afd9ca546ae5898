import { sql } from 'kysely';
import type { Dialect, Sql } from '../../drivers/dialect.js';

/** What each server used to keep for itself. */
export async function addUploadsDraftsAndTickets(trx: Sql, { kind }: Dialect): Promise<void> {
  // Gigabytes in PostgreSQL's log would hold up every commit behind them. The price is that a crash empties the tables.
  const unlogged = sql.raw(kind === 'postgres' ? 'unlogged' : '');
  const statements = [
    sql`create ${unlogged} table uploads (id text primary key, scope bigint not null, name text not null,
      bytes bigint not null, whole integer not null, expires_at bigint not null)`,
    sql`create ${unlogged} table upload_pieces (upload text not null, place integer not null, content bytea not null,
      primary key (upload, place))`,
    sql`create table drafts (id text primary key, scope bigint not null, audience bigint, expires_at bigint not null,
      body text not null)`,
    sql`create table tickets (digest text primary key, scope bigint not null, key_digest text not null,
      expires_at bigint not null)`,
  ];
  if (kind === 'postgres') statements.push(sql`alter table upload_pieces alter column content set storage external`);
  for (const statement of statements) await statement.execute(trx);
}
