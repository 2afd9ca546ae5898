import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';
import { digestOf } from '../../people/digests.js';

const tokensPerPage = 500;

/** Earlier formats took a row's id for its user id, and nothing else is left to say whose a dead token was. */
async function giveDeadTokensOwners(trx: Sql): Promise<void> {
  for (let after = { scope: 0, key: '' }; ; ) {
    const page = await trx
      .selectFrom('dead')
      .select(['scope', 'key', 'row_id'])
      .where(sql<boolean>`(scope, key) > (${after.scope}, ${after.key})`)
      .where('row_id', 'is not', null)
      .orderBy('scope')
      .orderBy('key')
      .limit(tokensPerPage)
      .execute();
    const last = page.at(-1);
    if (!last) return;
    const values = page.map(
      ({ scope, key, row_id }) =>
        sql`(cast(${scope} as bigint), ${key}, cast(${digestOf(JSON.parse(`"${row_id}"`))} as bigint))`,
    );
    await sql`update dead set user_id = row_id, user_digest = column3 from (values ${sql.join(values)}) as given
      where scope = column1 and key = column2`.execute(trx);
    after = last;
  }
}

export async function addErasure(trx: Sql): Promise<void> {
  const statements = [
    sql`create table erasure_names (scope bigint not null, erasure text not null, names text not null,
      hashed_in bigint, hashed_at bigint)`,
    sql`alter table audiences add column erased integer not null default 0`,
    sql`alter table dead add column user_id text`,
    sql`alter table dead add column user_digest bigint`,
  ];
  for (const statement of statements) await statement.execute(trx);
  await giveDeadTokensOwners(trx);
  await sql`create index dead_by_user on dead (scope, user_digest) where user_digest is not null`.execute(trx);
}
