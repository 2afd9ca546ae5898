// Format 2 kept five kinds of name for single sends in one table, each under its own first letter. Four now have a table
// each. The fifth marked a repeated key, which nothing asks about any more.
import { sql } from 'kysely';
import type { Dialect, Sql } from '../../drivers/dialect.js';

/** `content` is the column that takes the old `digest`, for the kinds that used it. */
const kinds = [
  { letter: 'k', name: 'idempotency_keys', content: 'message_digest' },
  { letter: 'r', name: 'replace_keys' },
  { letter: 'm', name: 'submission_markers' },
  { letter: 'o', name: 'single_origins', content: 'addresses' },
];

export async function splitKeys(trx: Sql, dialect: Dialect): Promise<void> {
  for (const { letter, name, content } of kinds) {
    const table = sql.id(name);
    await sql`create table ${table} (scope bigint not null, key ${dialect.bytewiseText} not null, block bigint not null,
      slot integer not null, ${sql.raw(content ? `${content} text not null,` : '')} primary key (scope, key))`.execute(
      trx,
    );
    await sql`insert into ${table} select scope, substr(key, 2), block, slot ${sql.raw(content ? ', digest' : '')}
      from keys where substr(key, 1, 1) = ${sql.lit(letter)}`.execute(trx);
    await sql`create index ${sql.id(`${name}_by_block`)} on ${table} (block)`.execute(trx);
  }
  await sql`drop table keys`.execute(trx);
}
