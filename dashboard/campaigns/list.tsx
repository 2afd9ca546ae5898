import type { CampaignStatus } from '../../src/contract/campaigns.js';
import { type CampaignState, unfinishedStates } from '../../src/contract/states.js';
import { formatClockTime, plain } from '../../src/report/format.js';
import { setParams } from '../address.js';
import { campaignPath } from '../api.js';
import { usePoll } from '../hooks.js';
import { Button, Choice } from '../ui/forms.js';
import { Card, Empty, Loaded, Page, Table } from '../ui/parts.js';
import { Progress, StateBadge } from './progress.js';

const filters = { all: 'All', unfinished: 'Unfinished', ended: 'Ended' };
const filterNames = Object.keys(filters) as (keyof typeof filters)[];
const statesOf: Record<string, CampaignState[]> = { unfinished: unfinishedStates, ended: ['finished', 'cancelled'] };
const firstShown = 50;
const maxShown = 1000;

export function CampaignsPage({ params, nowMs }: { params: URLSearchParams; nowMs: number }) {
  const filter = filterNames.find((name) => name === params.get('show')) ?? 'all';
  const limit = Math.min(maxShown, Number(params.get('limit')) || firstShown);
  const polled = usePoll((call) => call.campaigns({ states: statesOf[filter], limit }), 2000, [filter, limit]);
  return (
    <Page
      title="Campaigns"
      aside={
        <a class="button primary" href="#/send">
          New campaign
        </a>
      }
    >
      <Card
        title="Newest first"
        aside={<Choice label="Show" value={filter} options={filters} onPick={(show) => setParams({ show })} />}
      >
        <Loaded from={polled}>
          {(campaigns) =>
            campaigns.length > 0 ? (
              <CampaignTable campaigns={campaigns} nowMs={nowMs} />
            ) : (
              <Empty>
                {filter === 'all'
                  ? 'No campaigns yet. Those sent from here, the API or the CLI all appear here.'
                  : 'There are none.'}
              </Empty>
            )
          }
        </Loaded>
        {polled.data?.length === limit && limit < maxShown && (
          <Button onClick={() => setParams({ limit: String(limit * 3) })}>Show older ones</Button>
        )}
      </Card>
    </Page>
  );
}

export function CampaignTable({ campaigns, nowMs }: { campaigns: CampaignStatus[]; nowMs: number }) {
  return (
    <Table
      columns={['Campaign', 'State', 'Progress', 'Accepted', 'Dead', 'Failed', 'Pending', 'Start']}
      figuresFrom={3}
      rows={campaigns.map((campaign) => ({
        key: campaign.id,
        cells: [
          <>
            <a href={`#/${campaignPath(campaign.id)}`}>{plain(campaign.id)}</a>
            {campaign.state === 'halted' && <p class="hint clamp">{plain(campaign.cause ?? '')}</p>}
          </>,
          <StateBadge key="state" campaign={campaign} nowMs={nowMs} />,
          <Progress key="progress" campaign={campaign} />,
          campaign.accepted,
          campaign.dead,
          campaign.failed,
          campaign.pending,
          formatClockTime(campaign.startsAtMs, { nowMs }),
        ],
      }))}
    />
  );
}
