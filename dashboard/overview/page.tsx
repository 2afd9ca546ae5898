import type { Overview } from '../../src/contract/overview.js';
import type { HistoryPoint } from '../../src/contract/rest/api.js';
import { formatCount, formatDuration, formatPercent, formatRate, minuteMs, plain } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import { usePoll } from '../hooks.js';
import { hasEnded } from '../rollout/controls.js';
import { Figure, Figures, Loaded, Notice, Page } from '../ui/parts.js';
import { sum } from '../ui/words.js';
import { Charts } from './charts.js';
import { causesOf, useHistory } from './history.js';
import { PhaseBanner } from './phase.js';
import { Unfinished, useUnfinished } from './unfinished.js';
import { Workers } from './workers.js';

/** A few seconds' count of whole requests falls a little to either side of the ceiling that paces them. */
const atCeilingShare = 0.97;

export function OverviewPage({ overview }: { overview: Overview }) {
  const { nowMs, rollout } = overview;
  const history = useHistory();
  const unfinished = useUnfinished();
  // Asked for apart, since a halted campaign may be older than those listed.
  const halted = usePoll((call) => call.campaigns({ states: ['halted'] }), 2000).data?.length ?? 0;
  return (
    <Page title="Overview" aside={<span class="hint">Sending to {plain(overview.destination)}</span>}>
      <PhaseBanner overview={overview} />
      <div class="notices">
        {halted > 0 && (
          <Notice tone="warn">
            <a href={linkTo('campaigns', { show: 'unfinished' })}>
              {halted === 1 ? 'A campaign has' : `${halted} campaigns have`} halted
            </a>
            , and will wait for a person.
          </Notice>
        )}
        {overview.ceilingWhy && (
          <Notice tone="warn">
            <strong>Sending is limited.</strong> {plain(overview.ceilingWhy)}
          </Notice>
        )}
        {rollout && (!hasEnded(rollout) || rollout.emptyRegion) && (
          <Notice tone={rollout.hold || rollout.emptyRegion || rollout.phase === 'rolled-back' ? 'warn' : 'info'}>
            <a href="#/rollout">Rollout</a>: {plain(rollout.description)}
          </Notice>
        )}
      </div>
      <Headline
        overview={overview}
        lastMinute={history.data?.points.filter(({ atMs }) => atMs > nowMs - minuteMs) ?? []}
      />
      <Loaded from={history}>{(data) => <Charts history={data} overview={overview} />}</Loaded>
      <Unfinished from={unfinished} overview={overview} />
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
        note={
          sentPerSecond >= ceiling * atCeilingShare
            ? 'at the ceiling'
            : `${formatPercent(sentPerSecond / ceiling)} of the ceiling`
        }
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
