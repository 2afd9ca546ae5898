import { sql } from 'kysely';
import type { Dialect, Sql } from '../../drivers/dialect.js';

/** A correction is neither capped nor counted, and a worker knows a campaign by its spec alone. */
async function markCorrections(trx: Sql): Promise<void> {
  const corrections = trx.selectFrom('campaigns').select(['id', 'spec']).where('corrects', 'is not', null);
  for (const { id, spec } of await corrections.where('audience', 'is not', null).execute()) {
    const marked = JSON.stringify({ ...JSON.parse(spec), isCorrection: true });
    await trx.updateTable('campaigns').set({ spec: marked }).where('id', '=', id).execute();
  }
}

export async function addCaps(trx: Sql, dialect: Dialect): Promise<void> {
  const inKeyOrder = sql.raw(dialect.kind === 'postgres' ? '' : 'without rowid');
  const message = sql`person bigint not null, campaign bigint not null, single bigint not null,
    category ${dialect.bytewiseText} not null, at bigint not null`;
  await sql`create table cap_uses (scope bigint not null, tier smallint not null, ${message}, accepted smallint not null,
    primary key (scope, tier, person, campaign, single, at, accepted)) ${inKeyOrder}`.execute(trx);
  await sql`create table cap_holds (scope bigint not null, id bigint not null, ${message},
    primary key (scope, id)) ${inKeyOrder}`.execute(trx);
  await sql`create index cap_holds_by_person on cap_holds (scope, person)`.execute(trx);
  await sql`create table cap_counters (scope bigint primary key, uses bigint not null, holds bigint not null,
    tidy_from bigint not null default 0, tidy_at bigint not null default 0)`.execute(trx);
  await markCorrections(trx);
}
