import { sql } from 'kysely';
import type { Sql } from '../drivers/dialect.js';

/** Format 1's shortest wait before a retry. */
const restMs = 10_000;

/**
 * Format 1 processes check the format only on opening, so one that was suspended during the migration would wake and
 * join again. It does not write `workers.format`, so a constraint refuses its lease, by a name that says what to do.
 */
export async function shutOutFormat1Processes(trx: Sql): Promise<void> {
  const statements = [
    // The leases that are left have run out. Rows that their workers may have sent wait as a retry would.
    sql`update chunks set rests_until = (select expires_at + ${sql.lit(restMs)} from workers where workers.id = holder)
      where holder in (select id from workers) and marks <> ''`,
    sql`update chunks set holder = null where holder is not null`,
    sql`delete from workers`,
    sql`alter table workers add column format integer not null default 1
      constraint upgrade_pushpace_to_use_this_store check (format >= 2)`,
  ];
  for (const statement of statements) await statement.execute(trx);
}
