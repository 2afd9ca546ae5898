// Campaigns had no replace keys before format 3, and those that were launched then take no part in the rule for tags.
import { sql } from 'kysely';
import type { Dialect, Sql } from '../../drivers/dialect.js';

export async function addReplaceKeys(trx: Sql, dialect: Dialect): Promise<void> {
  const statements = [
    sql`create table campaign_keys (campaign bigint primary key, scope bigint not null, replace_key text, tags text,
      original bigint not null, due_at bigint not null, unapproved integer not null default 0)`,
    sql`create index campaign_keys_by_key on campaign_keys (scope, replace_key) where replace_key is not null`,
    sql`create index campaign_keys_by_tags on campaign_keys (scope, tags) where tags is not null`,
    sql`create table later_singles (campaign bigint not null, key ${dialect.bytewiseText} not null,
      primary key (campaign, key))`,
  ];
  for (const statement of statements) await statement.execute(trx);
}
