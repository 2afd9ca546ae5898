import { PushpaceError } from '../../../contract/errors.js';
import type { FoundMessage } from '../../../contract/lookup.js';
import type { WireMessage } from '../../../contract/wire-message.js';
import { loadTemplate } from '../../../message/template.js';
import { currentMessageOf, messagesOf } from '../../../store/campaigns/amendments.js';
import { type CampaignRecord, type CampaignSpec, readSpec } from '../../../store/campaigns/campaigns.js';
import { hasRows } from '../../../store/campaigns/removal.js';
import { isNamed } from '../../../store/people/digests.js';
import { campaignsToSearch, readBlocksWith } from '../../../store/people/lookup.js';
import type { Match } from '../../../store/people/lookup-index.js';
import type { Scope } from '../../../store/scope.js';
import { deliveryOf, type RowResult, resultsOfBlocks } from '../../campaigns/results.js';
import type { Timeline } from './timeline.js';

async function messageOf(spec: CampaignSpec, [row, result]: RowResult): Promise<WireMessage | undefined> {
  if (row.skip) return undefined;
  if (spec.message === undefined) return row.message === undefined ? undefined : JSON.parse(row.message);
  const mayHaveGotIt = result.outcome === 'accepted' || (result.maybeSent && result.outcome !== 'pending');
  const source = mayHaveGotIt ? messagesOf(spec)[result.version ?? 0] : currentMessageOf(spec);
  try {
    return (await loadTemplate(source, { isStored: true })).render(row.fields);
  } catch (error) {
    // A row whose message cannot be rendered has a result that says why.
    if (error instanceof PushpaceError) return undefined;
    throw error;
  }
}

async function toMessages(scope: Scope, campaign: CampaignRecord, rows: RowResult[]): Promise<FoundMessage[]> {
  const { name, header, createdAtMs } = campaign;
  const spec = await readSpec(scope, campaign.id);
  // Its results and its message may have been removed while they were being read.
  if (!(await hasRows(scope, campaign.id))) return [];
  const messages: FoundMessage[] = [];
  for (const [row, result] of rows) {
    messages.push({
      campaign: name,
      target: row.target,
      kind: row.kind,
      userId: row.userId ?? null,
      ...deliveryOf(result),
      createdAt: new Date(createdAtMs).toISOString(),
      category: header.category,
      corrects: header.corrects,
      dryRun: header.dryRun || row.dryRun || undefined,
      file: spec.files[row.file],
      row: row.row,
      message: await messageOf(spec, [row, result]),
    });
  }
  return messages;
}

export async function searchCampaigns(scope: Scope, who: string, matches: Match[], timeline: Timeline): Promise<void> {
  for (const campaign of await campaignsToSearch(scope, matches)) {
    const { audience, activeAtMs, counts } = campaign;
    if (audience === null || (counts.pending === 0 && !timeline.hasRoomFor(activeAtMs))) continue;
    for await (const blocks of readBlocksWith(scope, audience, who, matches)) {
      const rows = await resultsOfBlocks(scope, campaign, blocks);
      const theirs = rows.filter(([row]) => isNamed(row, who));
      if (theirs.length > 0) timeline.add(await toMessages(scope, campaign, theirs), activeAtMs);
    }
  }
}
