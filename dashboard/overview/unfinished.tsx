import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Overview } from '../../src/contract/overview.js';
import { unfinishedStates } from '../../src/contract/states.js';
import { formatCount } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import { isDue } from '../campaigns/state.js';
import { CampaignTable } from '../campaigns/table.js';
import { type Polled, usePoll } from '../hooks.js';
import { Card, Empty, Loaded } from '../ui/parts.js';

const maxRead = 1000;
const maxShown = 20;

export const useUnfinished = () =>
  usePoll((call) => call.campaigns({ states: unfinishedStates, limit: maxRead }), 2000);

/** Those that are sending come first, then those that wait for a person, then the next to start. */
function byUrgency(campaigns: CampaignStatus[], nowMs: number): CampaignStatus[] {
  const rankOf = (campaign: CampaignStatus) =>
    isDue(campaign, nowMs) ? 0 : 1 + ['halted', 'awaiting-approval', 'paused', 'running'].indexOf(campaign.state);
  const isMoving = ({ currentRate }: CampaignStatus) => Number(Boolean(currentRate));
  return campaigns.toSorted(
    (a, b) => rankOf(a) - rankOf(b) || isMoving(b) - isMoving(a) || a.startsAtMs - b.startsAtMs,
  );
}

export function Unfinished({ from, overview }: { from: Polled<CampaignStatus[]>; overview: Overview }) {
  const count = from.data?.length ?? 0;
  return (
    <Card title="Unfinished campaigns" aside={<a href="#/campaigns">All campaigns</a>}>
      <Loaded from={from}>
        {(campaigns) =>
          count > 0 ? (
            <CampaignTable campaigns={byUrgency(campaigns, overview.nowMs).slice(0, maxShown)} overview={overview} />
          ) : (
            <Empty>No campaign is under way.</Empty>
          )
        }
      </Loaded>
      {count > maxShown && (
        <p>
          These are {maxShown} of {count === maxRead && 'the newest '}
          {formatCount(count)}. <a href={linkTo('campaigns', { show: 'unfinished' })}>See the rest</a>.
        </p>
      )}
    </Card>
  );
}
