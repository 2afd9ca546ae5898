import type { CampaignPlan, Prepared } from '../../src/contract/drafts.js';
import { quietWindowFrom } from '../../src/policy/quiet.js';
import { dayMs, formatClockTime, formatCount, formatDuration, formatRate, plain } from '../../src/report/format.js';
import { campaignPath } from '../api.js';
import { useFocusOnMount } from '../hooks.js';
import { Chart } from '../ui/chart.js';
import { Advice, Facts, Figure, Figures, Notice } from '../ui/parts.js';
import { counted, inPageWords } from '../ui/words.js';

/** A launch changes nothing about a campaign that has ended, or that a person has paused. */
const isLeftAlone = ({ earlier }: Prepared) =>
  earlier?.state === 'finished' ||
  earlier?.state === 'cancelled' ||
  (earlier?.state === 'paused' && !earlier.interrupted);

export function sendLabel(prepared: Prepared): string {
  if (prepared.earlier)
    return isLeftAlone(prepared) ? 'Open the earlier campaign' : 'Carry on with the earlier campaign';
  const recipients = counted(prepared.plan.sendable, 'recipient');
  return prepared.plan.dryRun ? `Dry run for ${recipients}` : `Send to ${recipients}`;
}

function quietBands({ quietWindows, startMs, endMs }: CampaignPlan) {
  const bands = [];
  // Over more than a day they would be stripes too thin to read.
  if (quietWindows && endMs - startMs < dayMs)
    for (let window = quietWindowFrom(startMs); window.fromMs < endMs; window = quietWindowFrom(window.toMs))
      bands.push({ ...window, label: 'Quiet window', tone: 'muted' as const });
  return bands;
}

export function PlanPreview({ prepared }: { prepared: Prepared }) {
  const { plan, earlier, difference } = prepared;
  const time = (ms: number) => formatClockTime(ms, { nowMs: Date.now(), seconds: true });
  return (
    <div class="stack" ref={useFocusOnMount<HTMLDivElement>()} tabIndex={-1}>
      {earlier && (
        <Notice tone="warn">
          This is the same as <a href={`#/${campaignPath(earlier.id)}`}>{plain(earlier.id)}</a>, which is{' '}
          {earlier.state}.{' '}
          {isLeftAlone(prepared)
            ? 'Nothing more would be sent.'
            : `Only its ${counted(earlier.pending, 'pending recipient')} would be sent to.`}
          {difference?.added
            ? ` Its list stands, without the ${counted(difference.added, 'new or changed row')} here.`
            : ''}
        </Notice>
      )}
      {plan.sendable === 0 && <Notice tone="bad">There is no one to send to.</Notice>}
      {plan.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {inPageWords(plain(warning))}
        </Notice>
      ))}
      <Figures>
        <Figure label="To send" value={formatCount(plan.sendable)} note={`of ${counted(plan.total, 'row')}`} />
        <Figure label="Takes" value={formatDuration(plan.endMs - plan.startMs)} note={`until ${time(plan.endMs)}`} />
        <Figure label="Peak" value={formatRate(plan.peakRate)} note={`ceiling ${formatRate(plan.ceiling)}`} />
      </Figures>
      {plan.curve.length > 2 && (
        <Chart
          title="the planned rate"
          stepped
          rangeMs={[plan.startMs, plan.endMs]}
          height={150}
          format={formatRate}
          timesMs={plan.curve.map(([atMs]) => atMs)}
          lines={[
            {
              name: 'Planned requests a second',
              tone: 'info',
              style: 'area',
              values: plan.curve.map(([, rate]) => rate),
            },
          ]}
          bands={quietBands(plan)}
        />
      )}
      <Facts
        of={{
          Project: `${plain(plan.project)}, at ${plain(plan.destination)}`,
          Start: time(plan.startMs),
          'Half sent by': time(plan.halfMs),
          'Quiet windows add': plan.quietCostMs > 0 && formatDuration(plan.quietCostMs),
          'Time zones': plan.zones && `${plan.zones.count}, and ${counted(plan.zones.unknownRows, 'row')} with none`,
          ...Object.fromEntries(
            Object.entries(plan.skipped).map(([reason, { count, at }]) => [
              `Skipped: ${reason}`,
              `${formatCount(count)}${at[0] ? ` (first at ${plain(at[0])})` : ''}`,
            ]),
          ),
        }}
      />
      {plan.sample && (
        <details open>
          <summary>The first message</summary>
          <pre>{JSON.stringify(plan.sample, shortenTarget, 2)}</pre>
        </details>
      )}
      <Advice items={plan.advice} />
    </div>
  );
}

const shortenTarget = (key: string, value: unknown) =>
  key === 'token' && typeof value === 'string' && value.length > 24 ? `${value.slice(0, 12)}…` : value;
