import { sql } from 'kysely';
import { messageDigestOf } from '../campaigns/message-digest.js';
import type { Sql } from '../drivers/dialect.js';
import { noDeadline } from '../schema.js';

const dayMs = 24 * 60 * 60_000;
const campaignsPerPage = 100;

/**
 * Lets the rule for running a job again find format 1's recent and unfinished campaigns, and takes away the deadline
 * that format 1 gave to rows for which nobody had set an expiry.
 */
export async function upgradeCampaigns(trx: Sql): Promise<void> {
  for (let after = 0; ; ) {
    const { rows } = await sql<{ id: number; spec: string }>`
      select id, spec from campaigns join progress on progress.campaign = campaigns.id
      where id > ${after} and fingerprint <> '' and audience is not null
        and (pending > 0 or active_at > (select max(active_at) from progress) - ${sql.lit(dayMs)})
      order by id limit ${sql.lit(campaignsPerPage)}`.execute(trx);
    if (rows.length === 0) return;
    for (const { id, spec } of rows) {
      const { message, expires } = JSON.parse(spec);
      await sql`update campaigns set message_digest = ${messageDigestOf(message)} where id = ${id}`.execute(trx);
      after = id;
      if (expires) continue;
      // Odd queues hold retries, whose deadline is the end of their hour of retrying.
      await sql`update chunks set deadline = ${noDeadline} where campaign = ${id} and queue % 2 = 0`.execute(trx);
    }
  }
}
