// Gives opt-outs their digests under format 3's hash, and dead tokens their first.
import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';
import { exactDigestOf, listDigestOf, packDigests } from '../../people/digests.js';
import { slices } from '../../slices.js';
import { pagesOf } from './pages.js';

const rowsPerPage = 400;
const digestsPerLogPage = 8192;

/** `changes` pairs a row's key with its digest. */
function setDigests(trx: Sql, table: string, key: string, scope: number, changes: [number | string, number][]) {
  const cases = changes.map(([one, digest]) => sql`when ${one} then ${sql.lit(digest)}`);
  return sql`update ${sql.table(table)} set digest = case ${sql.ref(key)} ${sql.join(cases, sql` `)} end
    where scope = ${scope} and ${sql.ref(key)} in (${sql.join(changes.map(([one]) => one))})`.execute(trx);
}

async function upgradeOptOuts(trx: Sql, scope: number): Promise<void> {
  const log: number[] = [];
  const optOuts = sql<{ id: number; who: string }>`select id, who from suppressions where scope = ${scope}`;
  for await (const rows of pagesOf(trx, optOuts, rowsPerPage)) {
    const changes = rows.map(({ id, who }): [number, number] => [id, listDigestOf(who)]);
    await setDigests(trx, 'suppressions', 'id', scope, changes);
    for (const [, digest] of changes) log.push(digest);
  }
  await trx.deleteFrom('suppression_log').where('scope', '=', scope).execute();
  for (const [page, some] of [...slices(log, digestsPerLogPage)].entries())
    await trx
      .insertInto('suppression_log')
      .values({ scope, page, digests: packDigests(some) })
      .execute();
  const state = trx
    .selectFrom('documents')
    .select('body')
    .where('scope', '=', scope)
    .where('name', '=', 'suppressions');
  for (const { body } of await state.execute()) {
    const update = trx
      .updateTable('documents')
      .set({ body: JSON.stringify({ ...JSON.parse(body), logged: log.length }) });
    await update.where('scope', '=', scope).where('name', '=', 'suppressions').execute();
  }
}

async function upgradeDeadTokens(trx: Sql, scope: number): Promise<void> {
  const all = trx.selectFrom('dead').select(['key', 'target']).where('scope', '=', scope);
  for (let after = ''; ; ) {
    const rows = await all.where('key', '>', after).orderBy('key').limit(rowsPerPage).execute();
    const last = rows.at(-1);
    if (!last) return;
    after = last.key;
    const changes = rows.map(({ key, target }): [string, number] => [
      key,
      exactDigestOf(JSON.parse(`"${target ?? key}"`)),
    ]);
    await setDigests(trx, 'dead', 'key', scope, changes);
  }
}

export async function upgradeDigests(trx: Sql): Promise<void> {
  await sql`alter table dead add column digest bigint not null default 0`.execute(trx);
  for (const { id } of await trx.selectFrom('scopes').select('id').execute()) {
    await upgradeOptOuts(trx, id);
    await upgradeDeadTokens(trx, id);
  }
  await sql`create index dead_by_digest on dead (scope, digest)`.execute(trx);
}
