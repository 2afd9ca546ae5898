import type { HistoryPoint } from '../../src/contract/api.js';
import type { Overview } from '../../src/contract/overview.js';
import { unfinishedStates } from '../../src/contract/states.js';
import { formatCount, formatDuration, formatPercent, formatRate, minuteMs, plain } from '../../src/report/format.js';
import { CampaignTable } from '../campaigns/list.js';
import { usePoll } from '../hooks.js';
import { Card, Empty, Figure, Figures, Loaded, Notice, Page } from '../ui/parts.js';
import { sum } from '../ui/words.js';
import { Charts } from './charts.js';
import { causesOf, useHistory } from './history.js';
import { PhaseBanner } from './phase.js';
import { Workers } from './workers.js';

export function OverviewPage({ overview }: { overview: Overview }) {
  const { nowMs, rollout } = overview;
  const history = useHistory();
  const unfinished = usePoll((call) => call.campaigns({ states: unfinishedStates, limit: 20 }), 2000);
  // Asked for apart, since a halted campaign may be older than those listed.
  const halted = usePoll((call) => call.campaigns({ states: ['halted'] }), 2000).data?.length ?? 0;
  return (
    <Page title="Overview" aside={<span class="hint">Sending to {plain(overview.destination)}</span>}>
      <PhaseBanner overview={overview} />
      <div class="notices">
        {halted > 0 && (
          <Notice tone="warn">
            <a href="#/campaigns">{halted === 1 ? 'A campaign has' : `${halted} campaigns have`} halted</a>, and will
            wait for a person.
          </Notice>
        )}
        {rollout && rollout.phase !== 'done' && rollout.phase !== 'aborted' && (
          <Notice tone={rollout.hold || rollout.phase === 'rolled-back' ? 'warn' : 'info'}>
            <a href="#/rollout">Rollout</a>: {rollout.description}
          </Notice>
        )}
      </div>
      <Headline
        overview={overview}
        lastMinute={history.data?.points.filter(({ atMs }) => atMs > nowMs - minuteMs) ?? []}
      />
      <Loaded from={history}>{(data) => <Charts history={data} overview={overview} />}</Loaded>
      <Card title="Unfinished campaigns" aside={<a href="#/campaigns">All campaigns</a>}>
        <Loaded from={unfinished}>
          {(campaigns) =>
            campaigns.length > 0 ? (
              <CampaignTable campaigns={campaigns} nowMs={nowMs} />
            ) : (
              <Empty>
                No campaign is under way. <a href="#/send">Send one</a>.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      <Workers workers={overview.workers} nowMs={nowMs} />
    </Page>
  );
}

function Headline({ overview, lastMinute }: { overview: Overview; lastMinute: HistoryPoint[] }) {
  const { sentPerSecond, ceiling, quotaPerMinute, backlog, singles } = overview;
  const answered = lastMinute.findLast(({ p95Ms }) => p95Ms !== null);
  const causes = causesOf(lastMinute);
  const errors = sum(causes.map(([, count]) => count));
  const dead = new Map(causes).get('UNREGISTERED') ?? 0;
  return (
    <Figures>
      <Figure
        label="Sending"
        value={formatRate(sentPerSecond)}
        note={`${formatPercent(sentPerSecond / ceiling)} of the ceiling`}
      />
      <Figure label="Ceiling" value={formatRate(ceiling)} note={`quota ${formatCount(quotaPerMinute)}/min`} />
      <Figure
        label="Latency, p95"
        value={answered ? formatDuration(answered.p95Ms ?? 0) : '-'}
        note={answered ? `p50 ${formatDuration(answered.p50Ms ?? 0)}` : 'no recent answers'}
      />
      <Figure label="Errors, last minute" value={formatCount(errors)} note={`${formatCount(dead)} for dead tokens`} />
      <Figure
        label="Backlog"
        value={formatCount(sum(Object.values(backlog)))}
        note={`${formatCount(backlog.urgent)} urgent`}
      />
      <Figure
        label="Single sends"
        value={formatCount(singles.total)}
        note={`${formatCount(singles.dead + singles.failed + singles.expired + singles.unknown)} not accepted`}
      />
    </Figures>
  );
}
