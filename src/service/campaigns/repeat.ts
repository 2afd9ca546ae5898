// What a plan says of the earlier campaigns that its request repeats or overlaps.
import { counted } from '../../audience/limits.js';
import type { CampaignPlan, ListDifference } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import type { CampaignRecord } from '../../store/campaigns/campaigns.js';
import { listUnfinishedToSamePeople } from '../../store/campaigns/earlier-runs.js';
import { messageDigestOf } from '../../store/campaigns/message-digest.js';
import { sampleSize } from '../../store/people/digests.js';
import type { Scope } from '../../store/scope.js';
import type { CheckedRequest } from './request.js';
import type { Decision } from './rerun.js';
import { hasBegun, hasEnded } from './rerun-rule.js';

/** The error that sending would give. */
export type Refusal = { action: 'refuse'; campaign: string; words: string };

/** Any other error is thrown again. */
export function asRefusal(error: unknown): Refusal {
  if (!(error instanceof PushpaceError) || error.code !== 'conflict' || error.campaign === undefined) throw error;
  return { action: 'refuse', campaign: error.campaign, words: `${error.message}.` };
}

function fateOf(earlier: CampaignRecord, action: 'resume' | 'leave'): string {
  const { name, counts } = earlier;
  if (hasEnded(earlier)) return `The campaign ${name} has already ended, so nothing more is sent.`;
  if (action === 'leave') return `This is the campaign ${name}, which someone has paused. It stays paused.`;
  return `This is the unfinished campaign ${name}, with ${counted(counts.pending, 'recipient')} pending.`;
}

function differenceWords({ added, removed }: ListDifference): string {
  if (added + removed === 0) return '';
  return ` The audience differs from that campaign's, whose list stands: ${counted(added, 'new or changed row')} will not be sent, and ${counted(removed, 'row')} that this audience lacks will stay in it.`;
}

/** Someone who stops a send and runs it again with better words may not know that the first will be finished too. */
export async function warnOfOtherMessage(
  scope: Scope,
  request: CheckedRequest,
  { sample }: AudienceSummary,
): Promise<string[]> {
  // A few recipients are a test, or a campaign for one person, who may well get several messages.
  if (request.dryRun || sample?.length !== sampleSize) return [];
  const others = await listUnfinishedToSamePeople(scope, messageDigestOf(request.template?.source), sample);
  const earlier = others.find(hasBegun);
  if (!earlier) return [];
  return [
    `The unfinished campaign "${earlier.name}" has another message for mostly the same people, with ${counted(earlier.counts.pending, 'recipient')} pending. If this one replaces it, \`amend\` that campaign instead, or \`cancel\` it.`,
  ];
}

/** The plan of a new campaign, corrected by what was decided about earlier ones. */
export function withDecision(plan: CampaignPlan, decision: Decision | Refusal): CampaignPlan {
  if (decision.action === 'start') return { ...plan, warnings: [...plan.warnings, ...decision.warnings] };
  if (decision.action === 'refuse') return { ...plan, toSend: 0, repeat: decision };
  const { action, earlier, difference } = decision;
  return {
    ...plan,
    toSend: action === 'resume' ? earlier.counts.pending : 0,
    repeat: { campaign: earlier.name, action, words: fateOf(earlier, action) + differenceWords(difference) },
  };
}
