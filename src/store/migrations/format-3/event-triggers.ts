import { sql } from 'kysely';
import type { Dialect, Sql } from '../../drivers/dialect.js';

/** Changes what the triggers that add a campaign's webhook events record, and otherwise keeps them as they are. */
export async function editEventTriggers(trx: Sql, { kind }: Dialect, edit: (text: string) => string): Promise<void> {
  const definitions =
    kind === 'postgres'
      ? sql<{ name: string; text: string }>`select pg_get_functiondef('add_campaign_event'::regproc) as text`
      : sql<{ name: string; text: string }>`
          select name, sql as text from sqlite_master where type = 'trigger' and name like 'campaign_event_on_%'`;
  for (const { name, text } of (await definitions.execute(trx)).rows) {
    if (kind !== 'postgres') await sql`drop trigger ${sql.ref(name)}`.execute(trx);
    await sql.raw(edit(text)).execute(trx);
  }
}
