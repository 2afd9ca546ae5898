// What the store keeps so that the newest message wins. There is a row for each campaign that has a replace key or
// states its tags, and none for its recipients: those are found in its audience.
//
// Campaigns are ordered by id, and a correction or a resend has the place of its original. A single send has a place
// among them too: it `follows` the last campaign that had its key when it was taken.
import { hash } from 'node:crypto';
import { sql } from 'kysely';
import type { Target } from '../../contract/states.js';
import { type Sql, slices } from '../database.js';
import type { Row } from '../rows/row.js';
import type { Scope } from '../scope.js';

/** How a caller's key is stored. That of a replace key is also the tag that it gives a notification. */
export const keyDigest = (key: string): string => hash('sha256', key, 'base64url').slice(0, 22);

/** Stands for one replace key at one device. An installation ID names the same device in either field. */
export const keyAtDevice = (replaceKey: string, { kind, target }: Target): string =>
  keyDigest(`${kind === 'fid' ? 'token' : kind} ${target} ${replaceKey}`);

/** The part of a campaign's spec that says which messages it replaces. */
export interface ReplaceTerms {
  /** As it was stated. */
  replaceKey?: string;
  /** A digest of its message's Android tag and APNs collapse id, if it states both and they are the same for every row. */
  tags?: string;
  /** For a correction, or a resend of the same message, the campaign whose replace key and place it has. */
  replaceKeyOf?: number;
}

/** `dueAtMs` is when it was launched or, if it was scheduled, when it is to start. */
export async function addCampaignKeys(
  trx: Sql,
  scope: Scope,
  campaign: number,
  { replaceKey, tags, replaceKeyOf: original = campaign }: ReplaceTerms,
  dueAtMs: number,
): Promise<void> {
  if (replaceKey === undefined && tags === undefined) return;
  const first = await trx
    .selectFrom('campaign_keys')
    .select('due_at')
    .where('campaign', '=', original)
    .executeTakeFirst();
  const replace_key = replaceKey === undefined ? null : keyDigest(replaceKey);
  const due_at = first?.due_at ?? Math.floor(dueAtMs);
  await trx
    .insertInto('campaign_keys')
    .values({ campaign, scope: scope.id, replace_key, tags: tags ?? null, original, due_at })
    .execute();
}

export async function setUnapproved(trx: Sql, campaign: number, unapproved: boolean): Promise<void> {
  await trx
    .updateTable('campaign_keys')
    .set({ unapproved: Number(unapproved) })
    .where('campaign', '=', campaign)
    .execute();
}

export async function forgetTags(trx: Sql, campaigns: readonly number[]): Promise<void> {
  await trx.updateTable('campaign_keys').set({ tags: null }).where('campaign', 'in', campaigns).execute();
}

/** `replaces` is from `keyAtDevice`. */
type KeyedSingle = { row: Row; replaces?: string };

/** Gives each of these new single sends that has a replace key its place. Call it before their rows are packed. */
export async function placeAmongCampaigns(trx: Sql, scope: Scope, singles: readonly KeyedSingle[]): Promise<void> {
  const lastByKey = new Map<string | null, number>();
  for (const keys of slices([...new Set(singles.flatMap(({ row }) => row.replaceKey ?? []))])) {
    const found = await trx
      .selectFrom('campaign_keys')
      .select(({ fn }) => ['replace_key', fn.max('campaign').as('last')])
      .where('scope', '=', scope.id)
      .where('replace_key', 'in', keys)
      .groupBy('replace_key')
      .execute();
    for (const { replace_key, last } of found) lastByKey.set(replace_key, last);
  }
  if (lastByKey.size === 0) return;
  for (const { row } of singles) if (row.replaceKey) row.follows = lastByKey.get(row.replaceKey);
  await addLaterSingles(trx, singles);
}

/** For single sends that a failover forgot. The campaign that one followed may be forgotten too, and a newer one's id lower. */
export async function placeAgain(scope: Scope, forgotten: readonly { single: KeyedSingle; takenAtMs: number }[]) {
  const places = new Map<string, number | undefined>();
  for (const { single, takenAtMs } of forgotten) {
    const { replaceKey, follows } = single.row;
    if (replaceKey === undefined || follows === undefined) continue;
    const name = `${replaceKey} ${follows} ${takenAtMs}`;
    if (!places.has(name)) {
      const { last } = await scope.db.sql
        .selectFrom('campaign_keys')
        .innerJoin('campaigns', 'campaigns.id', 'campaign')
        .select(({ fn }) => fn.max<number | null>('campaign').as('last'))
        .where('campaign_keys.scope', '=', scope.id)
        .where('replace_key', '=', replaceKey)
        .where('campaign', '<=', follows)
        .where('created_at', '<=', takenAtMs)
        .executeTakeFirstOrThrow();
      places.set(name, last ?? undefined);
    }
    single.row.follows = places.get(name);
  }
}

/** Lets the campaigns that these single sends follow find them. */
export async function addLaterSingles(trx: Sql, singles: readonly KeyedSingle[]): Promise<void> {
  const later = singles.flatMap(({ row, replaces }) =>
    replaces && row.follows !== undefined ? { campaign: row.follows, key: replaces } : [],
  );
  for (const some of slices(later)) {
    await trx
      .insertInto('later_singles')
      .values(some)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** Whether a chunk's block has this text, for the chunks of single sends. */
export const blockHas = (text: string) =>
  sql<boolean>`exists (select 1 from ${sql.table('blocks')} where blocks.id = chunks.block and payload like ${`%${text}%`})`;

/** The unfinished campaigns with this key, but for those that come after `last`. The oldest first. */
export async function listUnfinishedWithKey(from: Sql, scope: Scope, digest: string, last?: number) {
  return from
    .selectFrom('campaign_keys')
    .innerJoin('campaigns', 'campaigns.id', 'campaign_keys.campaign')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(['name', 'pending'])
    .where('campaign_keys.scope', '=', scope.id)
    .where('replace_key', '=', digest)
    .where('original', '<=', last ?? Number.MAX_SAFE_INTEGER)
    .where('pending', '>', 0)
    .orderBy('campaigns.id')
    .execute();
}

/** What may still be superseded by the rows of a campaign that has ended, which must be kept until nothing is. */
export async function findDependent(
  from: Sql,
  scope: Scope,
  campaign: number,
): Promise<{ kind: 'campaign'; name: string } | { kind: 'single' } | undefined> {
  const own = await from
    .selectFrom('campaign_keys')
    .select('replace_key')
    .where('campaign', '=', campaign)
    .executeTakeFirst();
  if (!own?.replace_key) return undefined;
  const [older] = await listUnfinishedWithKey(from, scope, own.replace_key, campaign);
  if (older) return { kind: 'campaign', name: older.name };
  const waiting = from
    .selectFrom('chunks')
    .select('id')
    .where('campaign', '=', scope.singles)
    .where(blockHas(own.replace_key));
  // Free chunks and held ones are in different indexes.
  const both = waiting.where('holder', 'is', null).unionAll(waiting.where('holder', 'is not', null));
  return (await both.limit(1).executeTakeFirst()) && { kind: 'single' };
}

export async function forgetCampaignKeys(trx: Sql, campaign: number): Promise<void> {
  await trx.deleteFrom('campaign_keys').where('campaign', '=', campaign).execute();
}

const singlesPerDelete = 5000;

export async function forgetLaterSingles({ db }: Scope, campaign: number, stopped: () => boolean): Promise<void> {
  const some = (from: Sql) => from.selectFrom('later_singles').select('key').where('campaign', '=', campaign);
  while (!stopped() && (await some(db.sql).limit(1).executeTakeFirst())) {
    await db.tidy((trx) =>
      trx
        .deleteFrom('later_singles')
        .where('campaign', '=', campaign)
        .where('key', 'in', some(trx).limit(singlesPerDelete))
        .execute(),
    );
  }
}
