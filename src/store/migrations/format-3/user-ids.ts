// Format 2 kept one id for each row, whoever's it was. Format 3 says of each audience where its user ids come from, and
// of each opt-out whether it may be of a user id.
import { sql } from 'kysely';
import type { UserIds } from '../../../contract/user-ids.js';
import type { Sql } from '../../drivers/dialect.js';
import { eachOf, pagesOf } from './pages.js';

/** What a saved audience's summary and a campaign's spec had in common. Format 1 kept no `columns`. */
interface OldReading {
  files?: string[];
  columns?: { all: string[]; target: string[]; id: string[] };
  /** Only in a summary. */
  filled?: Record<string, number>;
  idDoubt?: string;
}

const plain = (name: string) => name.toLowerCase().replace(/[\s_-]+/g, '');
/** Format 2 gave each row the first of these that it had, unless a column was named. */
const usualNames = ['id', 'userid', 'externalid', 'externaluserid', 'id.$oid', 'uid', 'customerid', 'subscriberid'];
const bareIds = ['id', 'id.$oid'];

function userIdsOf({ files = [], columns, filled = {}, idDoubt }: OldReading): UserIds {
  const [file = ''] = files;
  if (!columns && file === 'message') return { kind: 'none' };
  const uncertain: UserIds = { kind: 'ambiguous', file, columns: [] };
  if (!columns || idDoubt !== undefined) return uncertain;
  if (columns.id.length === 0) return { kind: 'absent', file };
  const names = columns.id.map(plain);
  if (names.some((name) => bareIds.includes(name))) return uncertain;
  // Unless a column was named, `id` lists every usual one that the first rows had.
  const usual = columns.all.filter((name) => usualNames.includes(plain(name)));
  const wasNamed =
    names.every((name) => !usualNames.includes(name)) || usual.some((name) => !names.includes(plain(name)));
  if (wasNamed) return { kind: 'column', columns: columns.id, named: true };
  // A device in an array, or a record beyond the first few, may have had an id that came before the user's.
  const hasDevices = columns.target.some((target) => target.includes('.'));
  const hasLateId = Object.keys(filled).some((name) => usualNames.includes(plain(name)) && !columns.all.includes(name));
  return hasDevices || hasLateId ? uncertain : { kind: 'column', columns: columns.id };
}

async function decideEach(trx: Sql, table: string, column: string): Promise<void> {
  const readings = sql<{ id: number; body: string }>`
    select id, ${sql.ref(column)} as body from ${sql.table(table)} where ${sql.ref(column)} is not null`;
  for await (const { id, body } of eachOf(trx, readings)) {
    const old: OldReading = JSON.parse(body);
    // The campaign of single sends, and one whose rows have been removed, has no audience.
    if (!old.files?.length) continue;
    const upgraded = JSON.stringify({ ...old, idDoubt: undefined, userIds: userIdsOf(old) });
    await sql`update ${sql.table(table)} set ${sql.ref(column)} = ${upgraded} where id = ${id}`.execute(trx);
  }
}

const plainTarget = /^\/topics\/|APA91b|^[\w:-]{100,}$|^(?=.*[A-Z])[c-f][\w-]{21}$/;
const optOutsPerPage = 1000;

async function sortOptOuts(trx: Sql): Promise<void> {
  await sql`alter table suppressions add column kind text not null default 'user'`.execute(trx);
  const optOuts = sql<{ id: number; who: string }>`select id, who from suppressions`;
  for await (const rows of pagesOf(trx, optOuts, optOutsPerPage)) {
    const ids = rows.filter(({ who }) => plainTarget.test(who)).map(({ id }) => id);
    if (ids.length > 0) await sql`update suppressions set kind = 'target' where id in (${sql.join(ids)})`.execute(trx);
  }
  await sql`create index suppressions_by_category on suppressions (scope, category, kind)`.execute(trx);
}

export async function upgradeUserIds(trx: Sql): Promise<void> {
  await decideEach(trx, 'audiences', 'summary');
  await decideEach(trx, 'campaigns', 'spec');
  await sortOptOuts(trx);
}
