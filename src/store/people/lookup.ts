// Finds one person's rows in audiences and campaigns.
import { type Block, readRows } from '../audiences/read-blocks.js';
import { type CampaignRecord, campaignRecord, selectCampaigns } from '../campaigns/campaigns.js';
import { breathe, slices } from '../database.js';
import type { Scope } from '../scope.js';
import { findDigests, indexedDigestsOf, type Match } from './lookup-index.js';

/** The blocks that may hold `who`, in every audience and among the single sends. A view may if its source may. */
export async function findBlocks(scope: Scope, who: string): Promise<Match[]> {
  const matches = await findDigests(scope, indexedDigestsOf(who));
  const views: Match[] = [];
  for (const some of slices([...new Set(matches.map(({ block }) => block))])) {
    const query = scope.db.sql.selectFrom('blocks').select(['id as block', 'audience']).where('source', 'in', some);
    views.push(...(await query.$narrowType<{ audience: number }>().execute()));
  }
  return [...matches, ...views];
}

/** The campaigns whose rows are kept, and whose audience has a match. The latest to be active first. */
export async function campaignsToSearch(scope: Scope, matches: readonly Match[]): Promise<CampaignRecord[]> {
  const campaigns = selectCampaigns(scope.db.sql).where('campaigns.scope', '=', scope.id);
  const rows = [];
  for (const audiences of slices([...new Set(matches.map(({ audience }) => audience))]))
    rows.push(...(await campaigns.where('audience', 'in', audiences).execute()));
  return rows.map(campaignRecord).sort((a, b) => b.activeAtMs - a.activeAtMs);
}

/** The blocks of an audience that may hold `who`, one at a time. `matches` saves asking the index again. */
export async function* readBlocksWith(
  scope: Scope,
  audience: number,
  who: string,
  matches?: readonly Match[],
): AsyncGenerator<Block[]> {
  const found = (matches ?? (await findBlocks(scope, who))).filter((match) => match.audience === audience);
  const ids = [...new Set(found.map(({ block }) => block))].sort((a, b) => a - b);
  for (const id of ids) {
    yield readRows(scope.db.sql, [id]);
    await breathe();
  }
}
