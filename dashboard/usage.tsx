import type { QuotaCondition, Usage, UsageDay } from '../src/contract/usage.js';
import { dayMs, formatCount, formatDate, formatDateTime, formatPercent, minuteMs } from '../src/report/format.js';
import { renderHtml } from '../src/report/html.js';
import { quotaWords, usagePage } from '../src/report/usage.js';
import { linkTo, setParams, useChoice } from './address.js';
import { usePoll } from './hooks.js';
import { Chart } from './ui/chart.js';
import { Button, Choice } from './ui/forms.js';
import { Badge, Card, Empty, Figure, Figures, Loaded, Page, Table } from './ui/parts.js';
import { counted } from './ui/words.js';

const periods = { '7': '7 days', '30': '30 days', '90': '90 days' };
const conditionNames: Record<QuotaCondition['name'], string> = {
  'high-use': 'High use',
  'client-errors': 'Few client errors',
};

/** A day such as `2027-03-01`, which is in UTC. */
const dateOf = (day: string) => formatDate(Date.parse(day), 'UTC');

export function UsagePage({ params }: { params: URLSearchParams }) {
  const days = useChoice('days', periods, '30');
  const day = params.get('day') ?? undefined;
  const polled = usePoll((call) => call.usage({ days: Number(days), day }), 30_000, [days, day]);
  const pick = (picked: string) => setParams({ days: picked, day: undefined });
  return (
    <Page title="Usage" aside={<Choice label="Period" value={days} options={periods} onPick={pick} />}>
      <Loaded from={polled}>
        {(usage) => (
          <>
            <Totals usage={usage} />
            <div class="columns">
              <Peaks usage={usage} />
              <Minutes usage={usage} />
            </div>
            <Conditions usage={usage} />
            <Days usage={usage} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Totals({ usage }: { usage: Usage }) {
  const { peakAtMs } = usage;
  return (
    <Figures>
      <Figure
        label="Requests"
        value={formatCount(usage.requests)}
        note={`${formatPercent(usage.quietWindowShare)} in quiet windows`}
      />
      <Figure
        label="Busiest minute"
        value={formatCount(usage.peakPerMinute)}
        note={peakAtMs === null ? undefined : `${formatDateTime(peakAtMs, { timeZone: 'UTC' })} UTC`}
      />
      <Figure
        label="Above 80% of the quota"
        value={`${formatCount(usage.minutesAbove80)} min`}
        note={`at most ${counted(usage.longestRunAbove80, 'minute')} in a row`}
      />
      <Figure
        label="Client errors"
        value={formatPercent(usage.clientErrorShare)}
        note={counted(usage.clientErrors, 'request')}
      />
      <Figure label="Throttled" value={formatCount(usage.throttled)} note="answered 429" />
    </Figures>
  );
}

function Peaks({ usage: { days, quotaPerMinute } }: { usage: Usage }) {
  return (
    <Card title="Each day's busiest minute">
      <Chart
        title="each day's busiest minute against the quota"
        utc
        format={formatCount}
        timesMs={days.map(({ day }) => Date.parse(day))}
        lines={[
          {
            name: 'Requests a minute',
            tone: 'info',
            style: 'area',
            values: days.map(({ peakPerMinute }) => peakPerMinute),
          },
          {
            name: 'Quota',
            tone: 'muted',
            style: 'dashed',
            values: days.map(({ quotaAtPeak }) => quotaAtPeak ?? quotaPerMinute),
          },
        ]}
      />
    </Card>
  );
}

function Minutes({ usage: { day, minutes, toMs } }: { usage: Usage }) {
  const fromMs = Date.parse(day);
  const byTime = new Map(minutes.map((minute) => [minute.atMs, minute]));
  // A minute with no request has no record, and is drawn as zero.
  const timesMs = Array.from({ length: dayMs / minuteMs }, (_, index) => fromMs + index * minuteMs).filter(
    (atMs) => atMs <= toMs,
  );
  return (
    <Card title={`${dateOf(day)}, by the minute`} aside={<span class="hint">in UTC</span>}>
      <Chart
        title="that day's requests by the minute"
        utc
        stepped
        format={formatCount}
        rangeMs={[fromMs, fromMs + dayMs]}
        timesMs={timesMs}
        lines={[
          {
            name: 'Requests',
            tone: 'info',
            style: 'area',
            values: timesMs.map((atMs) => byTime.get(atMs)?.requests ?? 0),
          },
          { name: 'Throttled', tone: 'bad', values: timesMs.map((atMs) => byTime.get(atMs)?.throttled || null) },
        ]}
      />
    </Card>
  );
}

/** The page that `pushpace usage --report` writes, for Firebase Support. */
function saveReport(usage: Usage): void {
  const href = URL.createObjectURL(new Blob([renderHtml(usagePage(usage))], { type: 'text/html' }));
  Object.assign(document.createElement('a'), { href, download: `usage-${usage.project}.html` }).click();
  // The browser reads it after this turn of the event loop.
  setTimeout(() => URL.revokeObjectURL(href), minuteMs);
}

function Conditions({ usage }: { usage: Usage }) {
  return (
    <Card
      title="Google's conditions for more quota"
      aside={<Button onClick={() => saveReport(usage)}>Download the report</Button>}
    >
      <p>They are judged against the project's quota at FCM: {quotaWords(usage)}.</p>
      {usage.conditions.map(({ name, met, asked, found }) => (
        <div key={name}>
          <b>{conditionNames[name]}</b> <Badge tone={met ? 'good' : 'muted'}>{met ? 'Met' : 'Not met'}</Badge>
          <p>{found}</p>
          <p class="hint">{asked}</p>
        </div>
      ))}
    </Card>
  );
}

function Days({ usage }: { usage: Usage }) {
  const used = usage.days.filter(({ requests }) => requests > 0).toReversed();
  const rowOf = (one: UsageDay) => ({
    key: one.day,
    cells: [
      <a key="day" href={linkTo('usage', { days: String(usage.days.length), day: one.day })}>
        {dateOf(one.day)}
      </a>,
      one.requests,
      one.peakPerMinute,
      one.minutesAbove80,
      one.clientErrors,
      one.throttled,
      one.inQuietWindows,
    ],
  });
  return (
    <Card title="Days with requests" aside={<span class="hint">in UTC</span>}>
      {used.length === 0 ? (
        <Empty>Nothing was sent in this period.</Empty>
      ) : (
        <Table
          columns={[
            'Day',
            'Requests',
            'Busiest minute',
            'Minutes above 80%',
            'Client errors',
            'Throttled',
            'In quiet windows',
          ]}
          figuresFrom={1}
          rows={used.map(rowOf)}
        />
      )}
    </Card>
  );
}
