import type { RawBuilder } from 'kysely';
import type { Dialect, Sql } from '../database.js';

/** Runs in one transaction, on new stores too. Each statement must suit both SQLite and PostgreSQL. */
export async function upgradeToFormat2(trx: Sql, _dialect: Dialect): Promise<void> {
  const statements: RawBuilder<unknown>[] = [
    // Campaigns and audiences
    // Workers, chunks and results
    // The fleet's settings
    // Single sends
    // Dead tokens and webhooks
  ];
  for (const statement of statements) await statement.execute(trx);
}
