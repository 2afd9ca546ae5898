import type { Overview } from '../../src/contract/overview.js';
import { type CampaignState, endedStates, unfinishedStates } from '../../src/contract/states.js';
import { formatCount } from '../../src/report/format.js';
import { setParams, useChoice } from '../address.js';
import { usePoll } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Button, Choice } from '../ui/forms.js';
import { Card, Empty, Loaded, Page } from '../ui/parts.js';
import { CampaignTable } from './table.js';

const filters = { all: 'All', unfinished: 'Unfinished', ended: 'Ended' };
const statesOf: Record<string, CampaignState[]> = { unfinished: unfinishedStates, ended: endedStates };
const firstShown = 50;
const maxShown = 1000;

export function CampaignsPage({ params, overview }: { params: URLSearchParams; overview: Overview }) {
  const filter = useChoice('show', filters, 'all');
  const limit = Math.min(maxShown, Number(params.get('limit')) || firstShown);
  const polled = usePoll((call) => call.campaigns({ states: statesOf[filter], limit }), 2000, [filter, limit]);
  return (
    <Page
      title="Campaigns"
      aside={
        <IfAllowed to="launch">
          <a class="button primary" href="#/send?new">
            New campaign
          </a>
        </IfAllowed>
      }
    >
      <Card
        title="Newest first"
        aside={<Choice label="Show" value={filter} options={filters} onPick={(show) => setParams({ show })} />}
      >
        <Loaded from={polled}>
          {(campaigns) =>
            campaigns.length > 0 ? (
              <CampaignTable campaigns={campaigns} overview={overview} />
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
        {polled.data?.length === maxShown && (
          <p class="hint">Only the newest {formatCount(maxShown)} are listed. The API lists more.</p>
        )}
      </Card>
    </Page>
  );
}
