import type { Overview } from '../../src/contract/overview.js';
import type { History } from '../../src/contract/rest/api.js';
import { formatCount, formatDuration, formatRate, minuteMs, plain } from '../../src/report/format.js';
import { setParams, useChoice } from '../address.js';
import { Chart } from '../ui/chart.js';
import { Choice } from '../ui/forms.js';
import { Bar, Card, Empty } from '../ui/parts.js';
import { sum } from '../ui/words.js';
import { causesOf, columnsOf } from './history.js';

const spans = { '1': '1 min', '5': '5 min', '30': '30 min' };
/** The rate chart runs this far past now, so that a quiet window is seen coming. */
const aheadShare = 0.15;
const causesShown = 6;

const meanings = new Map([
  ['UNREGISTERED', 'dead token'],
  ['INVALID_ARGUMENT', 'bad token or message'],
  ['SENDER_ID_MISMATCH', "another project's token"],
  ['THIRD_PARTY_AUTH_ERROR', 'APNs or web push key'],
  ['QUOTA_EXCEEDED', 'throttled, retried'],
  ['UNAVAILABLE', 'FCM busy, retried'],
  ['INTERNAL', 'FCM fault, retried'],
  ['TIMEOUT', 'no answer, retried'],
  ['CONNECTION_LOST', 'no answer, retried'],
]);

export function Charts({ history, overview }: { history: History; overview: Overview }) {
  const minutes = useChoice('minutes', spans, '5');
  const { nowMs } = history;
  const spanMs = Number(minutes) * minuteMs;
  const points = history.points.filter(({ atMs }) => atMs >= nowMs - spanMs);
  const { timesMs, column } = columnsOf(points);
  const shared = { timesMs, live: true, rangeMs: [nowMs - spanMs, nowMs] as [number, number] };
  return (
    <>
      <Card
        title="Requests a second"
        aside={
          <Choice
            label="Time shown"
            value={minutes}
            options={spans}
            onPick={(picked) => setParams({ minutes: picked })}
          />
        }
      >
        <Chart
          {...shared}
          title="the sending rate against the ceiling"
          height={230}
          format={formatRate}
          rangeMs={[nowMs - spanMs, nowMs + spanMs * aheadShare]}
          lines={[
            { name: 'Sent', tone: 'info', style: 'area', values: column(({ sent }) => sent) },
            { name: 'Allowed', tone: 'good', style: 'dashed', isLimit: true, values: column(({ allowed }) => allowed) },
            {
              name: 'Ceiling',
              tone: 'muted',
              style: 'dashed',
              isLimit: true,
              values: column(({ ceiling }) => ceiling),
            },
            {
              name: 'Errors',
              tone: 'bad',
              values: column(({ refusals }, seconds) => sum(Object.values(refusals)) / seconds),
            },
          ]}
          bands={[
            ...history.quietWindows.map((window) => ({ ...window, label: 'Quiet window', tone: 'muted' as const })),
            ...overview.blackouts.map((one) => ({ ...one, label: `Blackout: ${one.name}`, tone: 'warn' as const })),
          ]}
        />
      </Card>
      <div class="columns three">
        <Card title="Latency, ms">
          <Chart
            {...shared}
            title="FCM's latency"
            format={formatDuration}
            lines={[
              { name: 'p50', tone: 'info', values: column(({ p50Ms }) => p50Ms) },
              { name: 'p95', tone: 'violet', values: column(({ p95Ms }) => p95Ms) },
            ]}
          />
        </Card>
        <Card title="Errors by cause" aside={<span class="hint">last {minutes} min</span>}>
          <Causes causes={causesOf(points)} />
        </Card>
        <Card title="Backlog by lane">
          <Chart
            {...shared}
            title="the backlog by lane"
            format={formatCount}
            lines={[
              { name: 'Urgent', tone: 'bad', values: column(({ backlog }) => backlog.urgent) },
              { name: 'Normal', tone: 'violet', values: column(({ backlog }) => backlog.normal) },
              { name: 'Bulk', tone: 'info', style: 'area', values: column(({ backlog }) => backlog.bulk) },
            ]}
          />
        </Card>
      </div>
    </>
  );
}

function Causes({ causes }: { causes: [string, number][] }) {
  if (causes.length === 0) return <Empty>No errors in this time.</Empty>;
  const countOf = (some: typeof causes) => sum(some.map(([, count]) => count));
  const rest = causes.slice(causesShown);
  const shown: typeof causes = rest.length > 0 ? [...causes.slice(0, causesShown), ['Others', countOf(rest)]] : causes;
  return (
    <ul class="causes">
      {shown.map(([cause, count]) => (
        <li key={cause}>
          <span>
            <code>{plain(cause)}</code> <span class="hint">{meanings.get(cause)}</span>
          </span>
          <b>{formatCount(count)}</b>
          <Bar
            label="Its share of the errors"
            total={countOf(causes)}
            parts={[[cause === 'UNREGISTERED' ? 'violet' : 'bad', count]]}
          />
        </li>
      ))}
    </ul>
  );
}
