import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Overview } from '../../src/contract/overview.js';
import { formatClockTime, formatRate, plain } from '../../src/report/format.js';
import { campaignPath } from '../api.js';
import { Table } from '../ui/parts.js';
import { inPageWords } from '../ui/words.js';
import { CommonestProblem } from './problems.js';
import { Progress } from './progress.js';
import { isDue, isUnfinished, problemCount, StateBadge, troubleOf } from './state.js';

export const CampaignLink = ({ id }: { id: string }) => <a href={`#/${campaignPath(id)}`}>{plain(id)}</a>;

function endOf(campaign: CampaignStatus, nowMs: number): string {
  if (!isUnfinished(campaign)) return formatClockTime(campaign.activeAtMs, { nowMs });
  return campaign.expectedEndMs ? `about ${formatClockTime(campaign.expectedEndMs, { nowMs })}` : '-';
}

export function CampaignTable({ campaigns, overview }: { campaigns: CampaignStatus[]; overview: Overview }) {
  const { nowMs } = overview;
  return (
    <Table
      columns={['Campaign', 'State', 'Progress', 'Accepted', 'Dead', 'Not reached', 'Pending', 'Rate', 'Start', 'End']}
      figuresFrom={3}
      rows={campaigns.map((campaign) => ({
        key: campaign.id,
        cells: [
          <>
            <CampaignLink id={campaign.id} />
            {campaign.cause ? (
              <p class="hint clamp">{inPageWords(plain(campaign.cause))}</p>
            ) : (
              troubleOf(campaign)?.tone === 'bad' && <CommonestProblem campaign={campaign} />
            )}
          </>,
          <StateBadge key="state" campaign={campaign} overview={overview} />,
          <Progress key="progress" campaign={campaign} />,
          campaign.accepted,
          campaign.dead,
          problemCount(campaign),
          campaign.pending,
          isDue(campaign, nowMs) && campaign.currentRate !== undefined ? formatRate(campaign.currentRate) : '-',
          formatClockTime(campaign.startsAtMs, { nowMs }),
          endOf(campaign, nowMs),
        ],
      }))}
    />
  );
}
