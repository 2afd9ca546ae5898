import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Outcome } from '../../src/contract/states.js';
import { formatCount, formatPercent } from '../../src/report/format.js';
import { Bar } from '../ui/parts.js';
import { sum } from '../ui/words.js';
import { isUnfinished } from './state.js';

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

export function Progress({ campaign }: { campaign: CampaignStatus }) {
  const { total, pending, accepted, dead, failed, expired, unknown, skipped, cancelled } = campaign;
  // Rows that were skipped while loading are no progress.
  const toSend = total - sum(Object.values(campaign.skippedBy));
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
      {isUnfinished(campaign) ? (
        <span>
          {formatPercent(1 - pending / toSend)} <span class="hint">done</span>
        </span>
      ) : (
        <span>
          {formatPercent(accepted / total)} <span class="hint">accepted</span>
        </span>
      )}
    </div>
  );
}
