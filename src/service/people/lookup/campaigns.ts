import { PushpaceError } from '../../../contract/errors.js';
import type { FoundMessage } from '../../../contract/lookup.js';
import type { WireMessage } from '../../../contract/wire-message.js';
import { loadTemplate, type Template } from '../../../message/templates/template.js';
import { currentMessageOf, messagesOf } from '../../../store/campaigns/amendments.js';
import { type CampaignRecord, type CampaignSpec, readSpec } from '../../../store/campaigns/campaigns.js';
import { hasRows } from '../../../store/campaigns/removal.js';
import { breathe } from '../../../store/database.js';
import { isNamed } from '../../../store/people/digests.js';
import { campaignsToSearch, readBlocksWith } from '../../../store/people/lookup.js';
import type { Match } from '../../../store/people/lookup-index.js';
import type { Scope } from '../../../store/scope.js';
import { deliveryOf, type RowResult, resultsOfBlocks } from '../../campaigns/results.js';
import type { WaitingReader } from '../../campaigns/waiting.js';
import type { Timeline } from './timeline.js';

/** Each source is loaded once. */
type Templates = Map<unknown, Promise<Template>>;

async function messageOf(
  spec: CampaignSpec,
  [row, result]: RowResult,
  templates: Templates,
): Promise<WireMessage | undefined> {
  if (row.skip) return undefined;
  if (spec.message === undefined) return row.message === undefined ? undefined : JSON.parse(row.message);
  const mayHaveGotIt = result.outcome === 'accepted' || (result.maybeSent && result.outcome !== 'pending');
  const source = mayHaveGotIt ? messagesOf(spec)[result.version ?? 0] : currentMessageOf(spec);
  const template = templates.get(source) ?? loadTemplate(source, { isStored: true });
  templates.set(source, template);
  try {
    return (await template).render(row.fields);
  } catch (error) {
    // A row whose message cannot be rendered has a result that says why.
    if (error instanceof PushpaceError) return undefined;
    throw error;
  }
}

function foundOf(
  { name, header, createdAtMs }: CampaignRecord,
  spec: CampaignSpec,
  [row, result]: RowResult,
): FoundMessage {
  return {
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
  };
}

/** Only the messages that the timeline still has at the end are rendered. */
export async function searchCampaigns(
  scope: Scope,
  who: string,
  matches: Match[],
  timeline: Timeline,
  waitingOf: WaitingReader,
): Promise<void> {
  const sources = new WeakMap<FoundMessage, [CampaignRecord, CampaignSpec, RowResult]>();
  for (const campaign of await campaignsToSearch(scope, matches)) {
    const { audience, activeAtMs, counts } = campaign;
    if (audience === null || (counts.pending === 0 && !timeline.hasRoomFor(activeAtMs))) continue;
    const spec = await readSpec(scope, campaign.id);
    for await (const blocks of readBlocksWith(scope, audience, who, matches)) {
      const theirs = (await resultsOfBlocks(scope, campaign, blocks)).filter(([row]) => isNamed(row, who));
      // Its results and its message may have been removed while they were being read.
      if (!(await hasRows(scope, campaign.id))) break;
      const found = theirs.map((one) => foundOf(campaign, spec, one));
      const kept = timeline.add(found, activeAtMs);
      found.forEach((message, place) => {
        if (kept.has(message)) sources.set(message, [campaign, spec, theirs[place] as RowResult]);
      });
      if (timeline.isFullUpTo(activeAtMs)) break;
    }
  }
  const templates: Templates = new Map();
  for (const found of timeline.messages) {
    const source = sources.get(found);
    if (!source) continue;
    const [campaign, spec, one] = source;
    const [{ zone }, , block] = one;
    found.message = await messageOf(spec, one, templates);
    found.waiting = await waitingOf(found, { campaign, spec, block, zone });
    await breathe();
  }
}
