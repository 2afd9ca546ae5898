// Format 3 has a new hash, keeps each row's digests with its block, and keeps an audience's values by column. Every
// block is packed again, and everything that holds digests is rebuilt.

import { sql } from 'kysely';
import { packBlock } from '../../audiences/block-packer.js';
import { blockValues, deadCohort, skippedCohort } from '../../audiences/blocks.js';
import { insertColumns } from '../../audiences/write-columns.js';
import type { Dialect, Sql } from '../../drivers/dialect.js';
import { IndexWriter } from '../../people/index-writer.js';
import { pack, unpack } from '../../rows/pack.js';
import type { Row } from '../../rows/row.js';
import { eachOf } from './pages.js';

async function changeTables(trx: Sql, dialect: Dialect): Promise<void> {
  const statements = [
    sql`alter table audiences add column source bigint`,
    sql`create index audiences_by_source on audiences (source) where source is not null`,
    // SQLite reads a row's columns in this order, and stops at the last that is wanted.
    sql`alter table blocks add column source bigint`,
    sql`alter table blocks add column digests text`,
    sql`alter table blocks add column targets text`,
    sql`create index blocks_by_source on blocks (source, audience) where source is not null`,
    sql`create table block_columns (block bigint not null, name_digest bigint not null, payload text not null)`,
    sql`create index block_columns_by_name on block_columns (block, name_digest)`,
    sql`create table shared_devices (block bigint primary key, user_ids text not null)`,
    sql`delete from lookup_index`,
    // Retention indexes the single sends again, and until then a lookup reads through them.
    sql`delete from documents where name = 'singlesIndexedUntil'`,
  ];
  if (dialect.kind === 'postgres')
    statements.push(sql`alter table blocks alter digests set storage external, alter targets set storage external`);
  for (const statement of statements) await statement.execute(trx);
}

const blocksPerPage = 16;

interface OldAudience {
  id: number;
  scope: number;
  summary: string | null;
}

/** A campaign that is under way goes on sparing whoever its ids spared, even if they may not be users'. */
async function idsAreUserIds(trx: Sql, { id, summary }: OldAudience): Promise<boolean> {
  const campaigns = await trx
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(['spec', 'pending'])
    .where('audience', '=', id)
    .execute();
  const readings = [summary ?? '{}', ...campaigns.map(({ spec }) => spec)];
  return (
    campaigns.some(({ pending }) => pending > 0) || readings.some((one) => JSON.parse(one).userIds?.kind === 'column')
  );
}

/** Moves the rows that were skipped as dead to a block of their own, and returns the others. */
async function withoutDeadRows(trx: Sql, audience: number, rows: Row[]): Promise<Row[]> {
  const dead = rows.filter(({ skip }) => skip === 'known-dead');
  if (dead.length === 0) return rows;
  const block = { audience, cohort: deadCohort, size: dead.length, payload: pack(dead) };
  await trx.insertInto('blocks').values(block).execute();
  return rows.filter(({ skip }) => skip !== 'known-dead');
}

/** The user ids of the rows that were skipped as duplicates, by target. */
async function userIdsOfDuplicates(trx: Sql, audience: number): Promise<Map<string, Set<string>>> {
  const userIds = new Map<string, Set<string>>();
  const skipped = sql<{ id: number; payload: string }>`
    select id, payload from blocks where audience = ${audience} and cohort = ${sql.lit(skippedCohort)}`;
  for await (const { payload } of eachOf(trx, skipped)) {
    for (const { skip, target, id } of unpack<Row>(payload))
      if (skip === 'duplicate' && id !== undefined)
        userIds.set(target, (userIds.get(target) ?? new Set<string>()).add(id));
  }
  return userIds;
}

async function recordSharedDevices(trx: Sql, block: number, rows: Row[], ofDuplicates: Map<string, Set<string>>) {
  const shared = rows.flatMap(({ target, userId }, slot) => {
    const others = [...(ofDuplicates.get(target) ?? [])].filter((id) => id !== userId);
    return others.length > 0 ? [[slot, others]] : [];
  });
  if (shared.length === 0) return;
  await trx
    .insertInto('shared_devices')
    .values({ block, user_ids: JSON.stringify(Object.fromEntries(shared)) })
    .execute();
}

async function repackAudience(trx: Sql, audience: OldAudience): Promise<void> {
  const hasUserIds = await idsAreUserIds(trx, audience);
  const ofDuplicates = hasUserIds ? await userIdsOfDuplicates(trx, audience.id) : new Map();
  const index = new IndexWriter({ id: audience.scope }, audience.id);
  const blocks = trx.selectFrom('blocks').select(['id', 'cohort', 'payload']).where('audience', '=', audience.id);
  for (let after = 0; ; ) {
    const page = await blocks.where('id', '>', after).orderBy('id').limit(blocksPerPage).execute();
    if (page.length === 0) return index.flush(trx);
    for (const { id, cohort, payload } of page) {
      after = id;
      const stored = unpack<Row>(payload);
      const rows = cohort === skippedCohort ? await withoutDeadRows(trx, audience.id, stored) : stored;
      if (rows.length === 0) {
        await trx.deleteFrom('blocks').where('id', '=', id).execute();
        continue;
      }
      if (hasUserIds) for (const row of rows) row.userId = row.id;
      const block = packBlock({ cohort, rows });
      await trx.updateTable('blocks').set(blockValues(block)).where('id', '=', id).execute();
      await insertColumns(trx, [[block, id]]);
      await index.addRows(trx, id, block.digests);
      if (cohort >= 0 && ofDuplicates.size > 0) await recordSharedDevices(trx, id, rows, ofDuplicates);
    }
  }
}

/** Format 1 kept only the names of a saved audience's columns. */
async function completeSummary(trx: Sql, { id, summary }: OldAudience): Promise<void> {
  if (summary === null) return;
  const { sample, fingerprint, valueSums, ...kept } = JSON.parse(summary);
  const all = Object.keys(kept.filled ?? {}).filter((name) => !name.startsWith('$'));
  kept.columns ??= { all, target: [], id: [], locale: [], zone: [], priority: [] };
  await trx
    .updateTable('audiences')
    .set({ summary: JSON.stringify(kept) })
    .where('id', '=', id)
    .execute();
}

/** A single send's `id` was its user id. A campaign's row keeps its own beside it. */
function withUserIds(payload: string, isSingle: boolean): string {
  return pack(unpack<Row>(payload).map((row) => ({ ...row, id: isSingle ? undefined : row.id, userId: row.id })));
}

/** Those of retries and single sends, which belong to no audience. */
async function upgradeLooseBlocks(trx: Sql): Promise<void> {
  const loose = trx
    .selectFrom('chunks')
    .innerJoin('blocks', 'blocks.id', 'chunks.block')
    .innerJoin('campaigns', 'campaigns.id', 'chunks.campaign')
    .select(['chunks.block', 'blocks.payload', 'campaigns.name'])
    .where('blocks.audience', 'is', null);
  for (let after = 0; ; ) {
    const page = await loose.where('chunks.block', '>', after).orderBy('chunks.block').limit(blocksPerPage).execute();
    if (page.length === 0) return;
    for (const { block, payload, name } of page) {
      after = block;
      await trx
        .updateTable('blocks')
        .set({ payload: withUserIds(payload, name === '') })
        .where('id', '=', block)
        .execute();
    }
  }
}

async function upgradeSingleRecipients(trx: Sql, scope: number): Promise<void> {
  const all = trx.selectFrom('single_recipients').select(['block', 'payload']).where('scope', '=', scope);
  for (let after = 0; ; ) {
    const page = await all.where('block', '>', after).orderBy('block').limit(500).execute();
    if (page.length === 0) return;
    for (const { block, payload } of page) {
      after = block;
      if (!payload.includes('"id":')) continue;
      const update = trx.updateTable('single_recipients').set({ payload: withUserIds(payload, true) });
      await update.where('scope', '=', scope).where('block', '=', block).execute();
    }
  }
}

export async function upgradeBlocks(trx: Sql, dialect: Dialect): Promise<void> {
  await changeTables(trx, dialect);
  for (const audience of await trx.selectFrom('audiences').select(['id', 'scope', 'summary']).execute()) {
    await repackAudience(trx, audience);
    await completeSummary(trx, audience);
  }
  await upgradeLooseBlocks(trx);
  for (const { id } of await trx.selectFrom('scopes').select('id').execute()) await upgradeSingleRecipients(trx, id);
}
