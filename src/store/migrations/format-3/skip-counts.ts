// Format 2 had one count for all the rows that were skipped when their turn came.
import { sql } from 'kysely';
import type { Dialect, Sql } from '../../drivers/dialect.js';
import { editEventTriggers } from './event-triggers.js';

const columns = ['skipped_suppressed', 'skipped_capped', 'skipped_dead', 'skipped_erased'];

export async function addSkipCounts(trx: Sql, dialect: Dialect): Promise<void> {
  for (const name of columns)
    await sql`alter table progress add column ${sql.id(name)} bigint not null default 0`.execute(trx);
  const fields = columns.map((name) => `'${name}', new."${name}", `).join('');
  await editEventTriggers(trx, dialect, (text) => text.replace("'skipped', ", `${fields}$&`));
}
