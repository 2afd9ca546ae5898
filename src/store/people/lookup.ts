// Finds one person's rows in campaigns.

import { type Row, unpack } from '../audiences/rows.js';
import { type CampaignRecord, campaignRecord, selectCampaigns } from '../campaigns/campaigns.js';
import { readBlocks } from '../campaigns/results.js';
import { slices } from '../database.js';
import type { Scope } from '../scope.js';
import { digestOf } from './digests.js';
import { findDigests, isIndexed, type Match } from './lookup-index.js';

export interface Block {
  id: number;
  rows: Row[];
}

/** The campaigns whose rows are kept, and whose audience has a match or has no index. The latest to be active first. */
export async function campaignsToSearch(scope: Scope, matches: readonly Match[]): Promise<CampaignRecord[]> {
  const withRows = selectCampaigns(scope.db.sql)
    .where('campaigns.scope', '=', scope.id)
    .where('audience', 'is not', null);
  const rows = await withRows
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom('lookup_index').select('bucket').whereRef('lookup_index.audience', '=', 'campaigns.audience'),
        ),
      ),
    )
    .execute();
  for (const audiences of slices([...new Set(matches.map(({ audience }) => audience))]))
    rows.push(...(await withRows.where('audience', 'in', audiences).execute()));
  return rows.map(campaignRecord).sort((a, b) => b.activeAtMs - a.activeAtMs);
}

const blocksPerRead = 8;

/** The blocks of an audience that may hold `who`, a few at a time. `matches` saves asking the index again. */
export async function* readBlocksWith(
  scope: Scope,
  audience: number,
  who: string,
  matches?: readonly Match[],
): AsyncGenerator<Block[]> {
  const found = matches ?? (await findDigests(scope, [digestOf(who)], audience));
  const ids = new Set(found.filter((match) => match.audience === audience).map(({ block }) => block));
  if (ids.size === 0 && !(await isIndexed(scope, audience))) return yield* readBlocks(scope, audience, who);
  for (const some of slices(
    [...ids].sort((a, b) => a - b),
    blocksPerRead,
  )) {
    const query = scope.db.sql.selectFrom('blocks').select(['id', 'payload']).where('id', 'in', some).orderBy('id');
    yield (await query.execute()).map(({ id, payload }) => ({ id, rows: unpack<Row>(payload) }));
  }
}
