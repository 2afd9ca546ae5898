import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';

/** A worker that was killed leaves its report behind, in which format 2 had another name for its rate limits. */
export async function renameRateLimits(trx: Sql): Promise<void> {
  await sql`update workers set report = replace(report, '"caps":', '"rateLimits":')`.execute(trx);
}
