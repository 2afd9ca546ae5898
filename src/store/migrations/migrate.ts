import { sql } from 'kysely';
import { PushpaceError } from '../../contract/errors.js';
import type { Dialect, Sql } from '../database.js';
import { createFormat1 } from './format-1.js';
import { upgradeToFormat2 } from './format-2.js';

/** A store's format version is the number of these that it has had. A released one is never edited. */
const migrations: ((trx: Sql, dialect: Dialect) => Promise<void>)[] = [createFormat1, upgradeToFormat2];

export async function migrate(dialect: Dialect): Promise<void> {
  await dialect.sql.transaction().execute(async (trx) => {
    if (!(await dialect.beginMigration(trx)))
      await sql`create table pushpace_format (version integer not null)`.execute(trx);
    const { rows } = await sql<{ version: number | null }>`select max(version) as version from pushpace_format`.execute(
      trx,
    );
    const version = rows[0]?.version ?? 0;
    if (version > migrations.length) {
      throw new PushpaceError(
        'store-failed',
        `The store ${dialect.label} has format ${version}, and this release reads up to ${migrations.length}: upgrade pushpace`,
      );
    }
    for (const [index, migration] of migrations.entries()) {
      if (index < version) continue;
      await migration(trx, dialect);
      await sql`insert into pushpace_format values (${index + 1})`.execute(trx);
    }
  });
}
