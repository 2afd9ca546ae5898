// Finds the campaigns that a new one may be repeating. digests.ts describes the samples.

import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';
import { type CampaignRecord, campaignRecord, selectCampaigns } from './campaigns.js';

export interface EarlierRunQuery {
  messageDigest: string;
  /** The new audience's lowest digests, in rising order. Without them, every campaign with the message is found. */
  probes: readonly number[] | undefined;
  /** How many of them a campaign must have. */
  minHits: number;
  /** Campaigns that ended before this are left out. */
  endedSinceMs: number;
  /** So are this one and those before it. */
  afterCampaign: number;
}

/** Only the newest are searched, since a store may have many thousands of unfinished campaigns. */
const maxUnfinishedSearched = 100;

/** The unfinished campaigns with another message whose samples have at least half of this one. The newest first. */
export async function listUnfinishedToSamePeople(
  scope: Scope,
  messageDigest: string,
  sample: readonly number[],
): Promise<CampaignRecord[]> {
  const { sql } = scope.db;
  const unfinished = sql
    .selectFrom('progress')
    .select('campaign')
    .where('scope', '=', scope.id)
    .where('state', 'in', ['running', 'paused', 'halted'])
    .orderBy('campaign', 'desc')
    .limit(maxUnfinishedSearched);
  const withHits = sql
    .selectFrom('samples')
    .select('campaign')
    .where('campaign', 'in', unfinished)
    .where('digest', 'in', sample)
    .where('message_digest', '<>', messageDigest)
    .groupBy('campaign')
    .having(({ fn }) => fn.countAll(), '>=', Math.ceil(sample.length / 2));
  return (await selectCampaigns(sql).where('id', 'in', withHits).orderBy('id', 'desc').execute()).map(campaignRecord);
}

/** The campaigns with this message that have enough of the probes, or whose sample cannot tell. The newest first. */
export async function listEarlierRuns(sql: Sql, scope: Scope, query: EarlierRunQuery): Promise<CampaignRecord[]> {
  const { messageDigest, probes = [], minHits, endedSinceMs, afterCampaign } = query;
  const cannotTell = sql
    .selectFrom('campaigns')
    .select('id')
    .where('scope', '=', scope.id)
    .where('message_digest', '=', messageDigest)
    .where('sample_limit', '<', probes.at(-1) ?? Number.MAX_SAFE_INTEGER);
  const withHits = sql
    .selectFrom('samples')
    .select('campaign as id')
    .where('message_digest', '=', messageDigest)
    .where('digest', 'in', probes)
    .groupBy('campaign')
    .having(({ fn }) => fn.countAll(), '>=', minHits);
  // A sample is filed under the campaign's first message, so it cannot tell for an amended one.
  const amended = sql.selectFrom('amendments').select('campaign as id').where('message_digest', '=', messageDigest);
  const unsampled = cannotTell.union(amended);
  // Only the ids narrow this query, so that no planner prefers to walk through all of the scope's campaigns.
  const rows = await selectCampaigns(sql)
    .where('id', 'in', probes.length > 0 ? unsampled.union(withHits) : unsampled)
    .where(({ or, eb }) => or([eb('state', 'not in', ['finished', 'cancelled']), eb('active_at', '>', endedSinceMs)]))
    .orderBy('id', 'desc')
    .execute();
  return rows.filter((row) => row.scope === scope.id && row.id > afterCampaign).map(campaignRecord);
}
