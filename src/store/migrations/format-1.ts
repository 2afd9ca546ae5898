import { sql } from 'kysely';
import type { Dialect, Sql } from '../drivers/dialect.js';

/** Released, so never edited. */
export async function createFormat1(trx: Sql, dialect: Dialect): Promise<void> {
  const id = sql`id ${dialect.serialKey}`;
  const statements = [
    sql`create table scopes (${id}, project text not null, destination text not null, salt text not null, pace text,
      unique (project, destination))`,
    sql`create table documents (scope bigint not null, name text not null, body text not null, primary key (scope, name))`,
    sql`create table workers (id text primary key, scope bigint not null, expires_at bigint not null,
      sequence bigint not null, report text not null)`,
    sql`create table audiences (${id}, scope bigint not null, name text, touched_at bigint not null, summary text,
      unique (scope, name))`,
    sql`create table blocks (${id}, audience bigint, size integer not null, cohort integer not null, payload text not null)`,
    sql`create index blocks_by_audience on blocks (audience, id, cohort, size) where audience is not null`,
    sql`create table campaigns (${id}, scope bigint not null, name text not null, fingerprint text not null,
      audience bigint, created_at bigint not null, header text not null, spec text not null, unique (scope, name))`,
    sql`create index campaigns_by_fingerprint on campaigns (scope, fingerprint)`,
    sql`create index campaigns_by_audience on campaigns (audience)`,
    sql`create table progress (campaign bigint primary key, scope bigint not null, state text not null, cause text,
      rate double precision, forced integer not null, active_at bigint not null, total bigint not null,
      pending bigint not null, accepted bigint not null, dead bigint not null, failed bigint not null,
      expired bigint not null, "unknown" bigint not null, skipped bigint not null, cancelled bigint not null,
      maybe_sent bigint not null)`,
    sql`create index progress_by_state on progress (scope, state)`,
    sql`create table chunks (${id}, campaign bigint not null, block bigint not null, queue integer not null,
      route text not null, due_at bigint not null, rests_until bigint not null default 0, deadline bigint not null,
      holder text, remaining integer not null, marks text not null)`,
    sql`create index chunks_due on chunks (campaign, queue, due_at, id) where holder is null`,
    sql`create index chunks_overdue on chunks (campaign, deadline) where holder is null`,
    sql`create index chunks_held on chunks (holder) where holder is not null`,
    sql`create index chunks_by_block on chunks (block)`,
    sql`create table results (${id}, campaign bigint not null, block bigint not null, size integer not null,
      at bigint not null, payload text not null)`,
    sql`create index results_by_block on results (campaign, block, id)`,
    sql`create index results_by_age on results (campaign, at)`,
    sql`create table dead (scope bigint not null, key ${dialect.bytewiseText} not null, target text, row_id text,
      reason text not null, at bigint not null, primary key (scope, key))`,
    sql`create index dead_by_age on dead (scope, at)`,
    sql`create table keys (scope bigint not null, key ${dialect.bytewiseText} not null, block bigint not null,
      slot integer not null, digest text not null, primary key (scope, key))`,
    sql`create index keys_by_block on keys (block)`,
    sql`create table withdrawals (block bigint not null, slot integer not null, reason text not null,
      primary key (block, slot))`,
    sql`create table subscriptions (scope bigint not null, hook text not null, topic text not null,
      seen_at bigint not null, primary key (scope, topic, hook))`,
    sql`create table notices (${id}, scope bigint not null, hook text not null, topic text not null, at bigint not null,
      size integer not null, batch text, attempts integer not null default 0, due_at bigint not null default 0,
      body text not null)`,
    sql`create index notices_in_order on notices (scope, hook, topic, id, size)`,
    sql`create index notices_by_batch on notices (batch) where batch is not null`,
  ];
  for (const statement of statements) await statement.execute(trx);
  if (dialect.kind === 'postgres') await tuneTables(trx);
}

async function tuneTables(trx: Sql): Promise<void> {
  const alter = (table: string, change: string) => sql`alter table ${sql.table(table)} ${sql.raw(change)}`.execute(trx);
  for (const table of ['blocks', 'results'] as const) {
    // Tokens are random, so trying to compress them only costs time.
    await alter(table, 'alter payload set storage external');
    // Shrinking a file locks out every worker, and the space is soon needed again.
    await alter(
      table,
      'set (vacuum_truncate = off, toast.vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.02)',
    );
  }
  // Room for a row's next version in its own page, and a vacuum as often as the server will give one.
  for (const table of ['scopes', 'workers', 'progress', 'chunks', 'notices'] as const) {
    await alter(
      table,
      `set (fillfactor = 50, vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0,
        autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0)`,
    );
  }
}
