// How a campaign stands, in a word and a colour. Green is kept for one that reached nearly everyone it could.
import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Overview } from '../../src/contract/overview.js';
import { problemOutcomes } from '../../src/contract/problems.js';
import { type CampaignState, unfinishedStates } from '../../src/contract/states.js';
import { stopsEverything } from '../../src/contract/waiting.js';
import { formatPercent } from '../../src/report/format.js';
import { phaseLooks } from '../overview/phase.js';
import { Badge, type Tone } from '../ui/parts.js';
import { sum, titled } from '../ui/words.js';

const stateTones: Record<CampaignState, Tone> = {
  'awaiting-approval': 'warn',
  running: 'info',
  paused: 'warn',
  halted: 'bad',
  cancelled: 'muted',
  finished: 'good',
};

/** Parts of the rows tried. The first is the error limit of a rollout's guard. */
const minWorryingShare = 0.01;
const minBadShare = 0.5;

export const isUnfinished = ({ state }: CampaignStatus) => unfinishedStates.includes(state);

export const isScheduled = ({ state, startsAtMs }: CampaignStatus, nowMs: number) =>
  // The overview's clock is up to a poll behind the campaign's.
  state === 'running' && startsAtMs > nowMs + 3000;

export const isDue = (campaign: CampaignStatus, nowMs: number) =>
  campaign.state === 'running' && !isScheduled(campaign, nowMs);

export const problemCount = (campaign: CampaignStatus) => sum(problemOutcomes.map((outcome) => campaign[outcome]));

/** What went wrong with a campaign, if enough did to be said beside its state. */
export function troubleOf(campaign: CampaignStatus): { tone: Tone; words: string } | undefined {
  const { accepted, dead, state } = campaign;
  const problems = problemCount(campaign);
  const tried = accepted + dead + problems;
  if (tried === 0) return state === 'finished' ? { tone: 'warn', words: 'None sent' } : undefined;
  const share = problems / tried;
  if (share >= minWorryingShare) {
    const outcomes = problemOutcomes.filter((outcome) => campaign[outcome] > 0);
    const words = `${formatPercent(share)} ${outcomes.length === 1 ? outcomes[0] : 'not reached'}`;
    return { tone: share >= minBadShare ? 'bad' : 'warn', words };
  }
  return dead / tried >= minBadShare ? { tone: 'warn', words: `${formatPercent(dead / tried)} dead` } : undefined;
}

export function StateBadge({ campaign, overview: { nowMs, phase } }: { campaign: CampaignStatus; overview: Overview }) {
  const { state } = campaign;
  const trouble = troubleOf(campaign);
  const [phaseName, phaseTone] = phaseLooks[phase.kind];
  return (
    <span class="badges">
      <Badge tone={state === 'finished' && trouble ? trouble.tone : stateTones[state]}>
        {isScheduled(campaign, nowMs) ? 'Scheduled' : titled(state)}
      </Badge>
      {isDue(campaign, nowMs) && stopsEverything(phase) && <Badge tone={phaseTone}>Held: {phaseName}</Badge>}
      {trouble && <Badge tone={trouble.tone}>{trouble.words}</Badge>}
      {campaign.dryRun && <Badge tone="muted">Dry run</Badge>}
    </span>
  );
}
