// A campaign's message has versions: 0 is the one that it was launched with, and each amendment adds one.
//
// Workers learn of a new version when they renew, and after every claim. A chunk records the version that it was claimed
// under. A worker claims and then reads the version, while an amendment writes the version and then looks at the chunks,
// so one of the two always sees the other.

import type { Sql } from '../database.js';
import { reapWorkers } from '../fleet/workers.js';
import { forgetTags } from '../replace/keys.js';
import { type Scope, withScopeLock } from '../scope.js';
import { type CampaignRecord, type CampaignSpec, campaignRecord, readSpec, selectCampaigns } from './campaigns.js';
import { messageDigestOf } from './message-digest.js';

/** By version. */
export const messagesOf = ({ message, amendments = [] }: CampaignSpec): unknown[] => [
  message,
  ...amendments.map((amendment) => amendment.message),
];

export const versionOf = ({ amendments = [] }: CampaignSpec): number => amendments.length;
export const currentMessageOf = (spec: CampaignSpec): unknown => messagesOf(spec).at(-1);

/** The oldest first, with any that have been deleted. */
export async function listCorrections(sql: Sql, campaign: number): Promise<CampaignRecord[]> {
  const rows = await selectCampaigns(sql).where('corrects', '=', campaign).orderBy('id').execute();
  return rows.map(campaignRecord);
}

/**
 * Gives the campaign and its unfinished corrections a new version. Call it under the launch lock. With other `tags` than
 * before, its rows no longer all have the same, so it leaves the rule for tags. Returns the ids of those changed.
 */
export async function addAmendment(
  trx: Sql,
  scope: Scope,
  campaign: number,
  message: unknown,
  tags?: string,
): Promise<number[]> {
  const { amendments: before = [], tags: earlierTags } = await readSpec(scope, campaign, trx);
  const amendments = [...before, { message, atMs: scope.db.now() }];
  const version = amendments.length;
  await trx
    .insertInto('amendments')
    .values({ campaign, version, message_digest: messageDigestOf(message) })
    .execute();
  const corrections = await listCorrections(trx, campaign);
  const keepsTags = tags === earlierTags;
  if (!keepsTags) await forgetTags(trx, [campaign, ...corrections.map(({ id }) => id)]);
  const unfinished = corrections.filter(({ counts }) => counts.pending > 0);
  const amended = [campaign, ...unfinished.map((correction) => correction.id)];
  for (const id of amended) {
    const spec = JSON.stringify({
      ...(await readSpec(scope, id, trx)),
      amendments,
      tags: keepsTags ? tags : undefined,
    });
    // A campaign whose rows are being removed must not get its message back.
    await trx.updateTable('campaigns').set({ spec }).where('id', '=', id).where('audience', 'is not', null).execute();
    await trx.updateTable('progress').set({ version }).where('campaign', '=', id).execute();
  }
  return amended;
}

/** A version that awaits approval is not in force, so its campaign is left out. */
export async function readVersions(sql: Sql, campaigns: readonly number[]): Promise<Map<number, number>> {
  if (campaigns.length === 0) return new Map();
  const rows = await sql
    .selectFrom('progress')
    .select(['campaign', 'version'])
    .where('campaign', 'in', campaigns)
    .where('state', '<>', 'awaiting-approval')
    .execute();
  return new Map(rows.map(({ campaign, version }) => [campaign, version]));
}

/** Whether a live worker holds rows of these campaigns under an earlier version. If none does, none ever will again. */
export async function isOlderVersionHeld(
  scope: Scope,
  campaigns: readonly number[],
  version: number,
): Promise<boolean> {
  const held = scope.db.sql
    .selectFrom('chunks')
    .select('id')
    .where('holder', 'is not', null)
    .where('campaign', 'in', campaigns)
    .where('version', '<', version)
    .limit(1);
  if (!(await held.executeTakeFirst())) return false;
  await withScopeLock(scope, (trx, _pace, nowMs) => reapWorkers(trx, scope, nowMs));
  return (await held.executeTakeFirst()) !== undefined;
}
