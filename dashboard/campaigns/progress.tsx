import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { CampaignState, Outcome } from '../../src/contract/states.js';
import { formatCount, formatPercent } from '../../src/report/format.js';
import { Badge, Bar, type Tone } from '../ui/parts.js';
import { titled } from '../ui/words.js';

export const outcomeLooks: Record<Outcome | 'pending', [tone: string, meaning: string]> = {
  accepted: ['good', 'FCM took it'],
  dead: ['violet', 'Delete these tokens'],
  failed: ['bad', 'Refused for another reason'],
  expired: ['warn', 'The deadline came first'],
  unknown: ['warn', 'May have gone out'],
  skipped: ['muted', 'Never sent'],
  cancelled: ['muted', 'Cancelled before it went'],
  pending: ['track', 'Still to be sent'],
};

const stateTones: Record<CampaignState, Tone> = {
  running: 'info',
  paused: 'warn',
  halted: 'bad',
  cancelled: 'muted',
  finished: 'good',
};

export const isScheduled = ({ state, startsAtMs }: CampaignStatus, nowMs: number) =>
  // The overview's clock is up to a poll behind the campaign's.
  state === 'running' && startsAtMs > nowMs + 3000;

export function StateBadge({ campaign, nowMs }: { campaign: CampaignStatus; nowMs: number }) {
  return (
    <span class="badges">
      <Badge tone={stateTones[campaign.state]}>
        {isScheduled(campaign, nowMs) ? 'Scheduled' : titled(campaign.state)}
      </Badge>
      {campaign.dryRun && <Badge tone="muted">Dry run</Badge>}
    </span>
  );
}

export function Progress({ campaign }: { campaign: CampaignStatus }) {
  const { total, pending, accepted, dead, failed, expired, unknown, skipped, cancelled } = campaign;
  return (
    <div class="progress">
      <Bar
        label={`${formatCount(total - pending)} of ${formatCount(total)} settled`}
        total={total}
        parts={[
          ['good', accepted],
          ['violet', dead],
          ['bad', failed],
          ['warn', expired + unknown],
          ['muted', skipped + cancelled],
        ]}
      />
      <span>{formatPercent(total > 0 ? 1 - pending / total : 1)}</span>
    </div>
  );
}
