import { sql } from 'kysely';
import { PushpaceError } from '../../contract/errors.js';
import type { Dialect, Sql } from '../drivers/dialect.js';
import { checkFormat, currentFormat } from '../format.js';
import { createFormat1 } from './format-1.js';
import { upgradeToFormat2 } from './format-2.js';
import { upgradeToFormat3 } from './format-3/index.js';

/** A store's format is the number of these that it has had. A released one is never edited. */
const migrations = [createFormat1, upgradeToFormat2, upgradeToFormat3] as const satisfies {
  length: typeof currentFormat;
};

/** Brings the store to the current format, in one transaction. One that has it already is only read. */
export async function migrate(dialect: Dialect): Promise<void> {
  const found = await readFormat(dialect.sql, dialect);
  if (found === currentFormat) return;
  await dialect.sql.transaction().execute(async (trx) => {
    await dialect.beginMigration(trx);
    // Read again, since another process may have migrated it meanwhile.
    const format = await readFormat(trx, dialect);
    if (format === 0) await sql`create table pushpace_format (version integer not null)`.execute(trx);
    else if (format < currentFormat) await refuseWhileLeased(trx, dialect, format);
    for (const [index, migration] of migrations.entries()) {
      if (index < format) continue;
      await migration(trx, dialect);
      await sql`insert into pushpace_format values (${index + 1})`.execute(trx);
    }
  });
  // The first purge after an upgrade stops all writing, which is best done before anything is being sent.
  if (found > 0) await dialect.purge?.();
}

/** Returns 0 where there is no store yet, and throws for a format that is newer than this release's. */
async function readFormat(from: Sql, dialect: Dialect): Promise<number> {
  if (!(await dialect.hasStore(from))) return 0;
  const { version } = await from
    .selectFrom('pushpace_format')
    .select(({ fn }) => fn.max('version').as('version'))
    .executeTakeFirstOrThrow();
  checkFormat(dialect.label, version);
  return version;
}

/** A process of an older release would go on writing the old format into the new one. */
async function refuseWhileLeased(trx: Sql, dialect: Dialect, format: number): Promise<void> {
  const leases = trx.selectFrom('workers').select('report').where('expires_at', '>', dialect.clock());
  let live = await leases.execute();
  if (live.length === 0) {
    // Every renewal locks its scope, so with these locked nobody can join. Looking first spares a live fleet the wait.
    await dialect.lock(trx.selectFrom('scopes').select('id')).execute();
    live = await leases.execute();
  }
  if (live.length === 0) return;
  const processes = live.map(({ report }) => JSON.parse(report)).map(({ host, pid }) => `pid ${pid} on ${host}`);
  throw new PushpaceError(
    'store-failed',
    `The store ${dialect.label} has format ${format}, and cannot be upgraded to format ${currentFormat} while an older pushpace is using it (${processes.join(', ')}). ` +
      'Stop every process on the store, and try again. The lease of one that was killed runs out within 5 s',
  );
}
