import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Outcome } from '../../src/contract/states.js';
import { formatCount, formatPercent } from '../../src/report/format.js';
import { Bar } from '../ui/parts.js';
import { isUnfinished } from './state.js';

export const outcomeLooks: Record<Outcome | 'pending', [tone: string, meaning: string]> = {
  accepted: ['good', 'FCM took it'],
  dead: ['violet', 'Delete these tokens'],
  failed: ['bad', 'Refused for another reason'],
  expired: ['warn', 'The deadline came first'],
  unknown: ['warn', 'May have gone out'],
  skipped: ['track', 'Left out, and not counted'],
  cancelled: ['muted', 'Cancelled before it went'],
  pending: ['track', 'Still to be sent'],
};

/** Rows that were skipped, as by a filter, were never meant to be reached. */
export const recipientsOf = ({ total, skipped }: CampaignStatus) => total - skipped;

export function Progress({ campaign }: { campaign: CampaignStatus }) {
  const { pending, accepted, dead, failed, expired, unknown, cancelled } = campaign;
  const total = recipientsOf(campaign);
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
          ['muted', cancelled],
        ]}
      />
      {isUnfinished(campaign) ? (
        <span>
          {formatPercent(1 - pending / total)} <span class="hint">done</span>
        </span>
      ) : (
        <span>
          {formatPercent(accepted / (total || 1))} <span class="hint">accepted</span>
        </span>
      )}
    </div>
  );
}
