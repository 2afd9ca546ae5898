import { type RawBuilder, sql } from 'kysely';
import type { Dialect, Sql } from '../drivers/dialect.js';
import { createCampaignEventTriggers } from './format-2-campaign-events.js';
import { upgradeCampaigns } from './format-2-campaigns.js';
import { shutOutFormat1Processes } from './format-2-leases.js';

/** Runs in one transaction, on new stores too. Each statement must suit both SQLite and PostgreSQL. */
export async function upgradeToFormat2(trx: Sql, dialect: Dialect): Promise<void> {
  const statements: RawBuilder<unknown>[] = [
    // Campaigns and audiences
    sql`alter table campaigns add column message_digest text not null default ''`,
    sql`alter table campaigns add column sample_limit bigint not null default -1`,
    sql`create index campaigns_by_message on campaigns (scope, message_digest, sample_limit)`,
    sql`drop index campaigns_by_fingerprint`,
    sql`create table samples (message_digest text not null, digest bigint not null, campaign bigint not null,
      primary key (campaign, digest))`,
    sql`create index samples_by_digest on samples (message_digest, digest, campaign)`,
    sql`alter table progress add column interrupted integer not null default 0`,
    sql`alter table audiences add column read_until bigint not null default 0`,
    // Workers, chunks and results
    sql`alter table progress add column lane integer not null default 0`,
    sql`update progress set lane = (select min(queue) / 4 from chunks where chunks.campaign = progress.campaign)
      where campaign in (select campaign from chunks) and campaign in (select id from campaigns where name <> '')`,
    sql`drop index progress_by_state`,
    sql`create index progress_by_state on progress (scope, state, lane, campaign)`,
    // Keys, the audit log, usage, deleting and forecasts
    sql`create table api_keys (name text primary key, digest text not null, info text not null)`,
    sql`create table audit (id ${dialect.serialKey}, scope bigint not null, at bigint not null, actor text not null,
      action text not null, subject text not null, details text not null)`,
    sql`create index audit_by_age on audit (at)`,
    sql`create table usage (scope bigint not null, at bigint not null, writer text not null, requests bigint not null,
      client_errors bigint not null, throttled bigint not null, quota bigint not null, primary key (scope, at, writer))`,
    sql`create index usage_to_merge on usage (scope, at) where writer <> ''`,
    sql`alter table campaigns add column keep_ms bigint`,
    sql`alter table campaigns add column removing bigint`,
    sql`alter table campaigns add column deleted integer not null default 0`,
    sql`create index campaigns_being_removed on campaigns (scope) where removing is not null`,
    ...['mark_at', 'mark_answered', 'earlier_at', 'earlier_answered', 'forgotten'].map(
      (column) => sql`alter table progress add column ${sql.ref(column)} bigint not null default 0`,
    ),
    sql`update progress set forgotten = total - pending -
        (select coalesce(sum(size), 0) from results where results.campaign = progress.campaign)
      where campaign in (select id from campaigns where name = '')`,
    // Lookup, suppressions and amendments
    sql`create table lookup_index (scope bigint not null, audience bigint not null, first_block bigint not null,
      bucket integer not null, entries text not null)`,
    sql`create index lookup_index_by_bucket on lookup_index (scope, bucket, audience)`,
    sql`create index lookup_index_by_audience on lookup_index (audience, scope, first_block, bucket)`,
    sql`create table single_recipients (scope bigint not null, block bigint not null, at bigint not null,
      payload text not null, primary key (scope, block))`,
    sql`create index single_recipients_by_age on single_recipients (scope, at, block)`,
    sql`create table suppressions (id ${dialect.serialKey}, scope bigint not null, digest bigint not null,
      who text not null, category text not null, at bigint not null)`,
    sql`create index suppressions_by_digest on suppressions (digest, scope)`,
    sql`create table suppression_log (scope bigint not null, page integer not null, digests text not null,
      primary key (scope, page))`,
    sql`create table amendments (campaign bigint not null, version integer not null, message_digest text not null,
      primary key (campaign, version))`,
    sql`create index amendments_by_message on amendments (message_digest)`,
    sql`create table correction_blocks (campaign bigint not null, block bigint not null, size integer not null,
      marks text not null, primary key (campaign, block))`,
    sql`alter table campaigns add column corrects bigint`,
    sql`create index campaigns_by_corrected on campaigns (corrects) where corrects is not null`,
    sql`alter table progress add column version integer not null default 0`,
    sql`alter table chunks add column version integer not null default 0`,
    // Webhooks
    sql`alter table notices rename to webhook_outbox`,
  ];
  for (const statement of statements) await statement.execute(trx);
  await upgradeCampaigns(trx);
  await shutOutFormat1Processes(trx);
  // Last, so that no change made above is taken for an event.
  await createCampaignEventTriggers(trx, dialect);
}
