import type { CampaignPlan } from '../../src/contract/drafts.js';
import { quietWindowFrom } from '../../src/policy/quiet.js';
import {
  dayMs,
  formatClockTime,
  formatCount,
  formatDate,
  formatDateTime,
  formatDuration,
  formatRate,
  plain,
} from '../../src/report/format.js';
import { whomOf } from '../campaigns/audience.js';
import { CampaignLink } from '../campaigns/table.js';
import { useFocusOnMount } from '../hooks.js';
import { Chart } from '../ui/chart.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback } from '../ui/forms.js';
import { Advice, Card, Empty, Facts, Figure, Figures, Notice, Warnings } from '../ui/parts.js';
import { fromNow } from '../ui/times.js';
import { counted, localZone } from '../ui/words.js';
import type { Composition } from './composition.js';
import type { Draft } from './draft.js';
import { Reading } from './reading.js';
import { WaysOn } from './ways-on.js';

/** A plan's start is the moment at which it was made, unless a later one was asked for. */
const startsLater = ({ startMs }: CampaignPlan, nowMs: number) => startMs > nowMs + 3000;

function sendLabel(plan: CampaignPlan, nowMs: number): string {
  const recipients = whomOf(plan.audience, plan.toSend);
  if (plan.repeat) return `Carry on with ${recipients}`;
  if (plan.needsApproval) return `Ask for approval for ${recipients}`;
  if (plan.dryRun) return `Dry run for ${recipients}`;
  return startsLater(plan, nowMs) ? `Schedule for ${recipients}` : `Send to ${recipients}`;
}

interface PlanProps {
  draft: Draft;
  composition: Composition;
  /** The id of the form that is previewed. */
  form: string;
  nowMs: number;
}

export function PlanCard({ draft, composition, form, nowMs }: PlanProps) {
  const { action, prepared, standing, refusal, whyAgain, isInDoubt, started, replan } = draft;
  const plan = prepared?.plan;
  const earlier = plan?.repeat ?? refusal;
  const editing = { composition, replan };
  return (
    <Card title="4. Plan" aside={plan && <span class="hint">Times are in {localZone}</span>}>
      {isInDoubt && (
        <Notice tone="bad">
          The server did not say whether the campaign started. Do not send it again: this page keeps asking, and will
          say.
        </Notice>
      )}
      <div class="said" role="status">
        {started === null && <Notice tone="warn">It did not start, and nothing was sent. Preview it again.</Notice>}
        {started && (
          <Notice tone="good">
            It did start, as <CampaignLink id={started} />.
          </Notice>
        )}
      </div>
      {plan ? (
        <Plan key={prepared.draft} plan={plan} whyAgain={whyAgain} nowMs={nowMs} />
      ) : (
        <Empty>
          {action.busy ? draft.doing : 'See who would get it, how fast and when it would end. A preview sends nothing.'}
        </Empty>
      )}
      <Feedback of={{ error: action.error }} />
      {earlier?.campaign && <WaysOn campaign={earlier.campaign} reason={earlier.reason} {...editing} />}
      {standing.map(({ campaign, startsAtMs, devices }) => (
        <div key={campaign} class="stack">
          <Notice tone="warn">
            “{plain(campaign)}” still stands. From {formatDateTime(startsAtMs)}, it gives this message to{' '}
            {plan && whomOf(plan.audience, devices)} of this plan too.
          </Notice>
          <WaysOn campaign={campaign} {...editing} />
        </div>
      ))}
      <div class="row end">
        <Button type="submit" form={form} tone={plan ? undefined : 'primary'} busy={action.busy || isInDoubt}>
          Preview the plan
        </Button>
        {plan && plan.toSend > 0 && <Send draft={draft} label={sendLabel(plan, nowMs)} />}
      </div>
    </Card>
  );
}

function Send({ draft: { action, standing, launch }, label }: { draft: Draft; label: string }) {
  if (standing.length === 0)
    return (
      <Button tone="primary" busy={action.busy} onClick={launch}>
        {label}
      </Button>
    );
  return (
    <Confirm label="Send both" question="Send the message twice?" yes={label} busy={action.busy} onConfirm={launch}>
      “{plain(standing.map(({ campaign }) => campaign).join('”, “'))}” will go on as well. Whoever is in both gets the
      message from each.
    </Confirm>
  );
}

function Plan({ plan, whyAgain, nowMs }: { plan: CampaignPlan; whyAgain?: string; nowMs: number }) {
  const { repeat, toSend } = plan;
  const { added = 0, removed = 0 } = repeat?.difference ?? {};
  // A repeat's forecast and warnings are of a campaign that will not be made.
  const warnings = repeat ? [repeat.words] : plan.warnings;
  return (
    <div class="stack" ref={useFocusOnMount<HTMLDivElement>()} tabIndex={-1}>
      {whyAgain && <Notice tone="bad">{whyAgain} This is the plan now: check it, and send again.</Notice>}
      {plan.needsApproval && (
        <Notice tone="info">It waits until a second person approves it, so it may start later than this.</Notice>
      )}
      {toSend === 0 && !repeat && <Notice tone="bad">There is no one to send to.</Notice>}
      <Warnings of={warnings} />
      {repeat || toSend === 0 ? (
        <Figures>
          <Figure
            label="To send"
            value={formatCount(toSend)}
            note={repeat && toSend > 0 ? "at the earlier campaign's own times" : `of ${counted(plan.total, 'row')}`}
          />
          {added > 0 && <Figure label="Not sent" value={formatCount(added)} note="new or changed in this audience" />}
          {removed > 0 && (
            <Figure label="Still in it" value={formatCount(removed)} note="though not in this audience" />
          )}
        </Figures>
      ) : (
        <Forecast plan={plan} nowMs={nowMs} />
      )}
      {!repeat && <Reading plan={plan} nowMs={nowMs} />}
      {!repeat && <Advice items={plan.advice} />}
    </div>
  );
}

function quietBands({ quietWindows, startMs, endMs }: CampaignPlan) {
  const bands = [];
  // Over more than a day they would be stripes too thin to read.
  if (quietWindows && endMs - startMs < dayMs)
    for (let window = quietWindowFrom(startMs); window.fromMs < endMs; window = quietWindowFrom(window.toMs))
      bands.push({ ...window, label: 'Quiet window', tone: 'muted' as const });
  return bands;
}

function Forecast({ plan, nowMs }: { plan: CampaignPlan; nowMs: number }) {
  const { startMs, endMs, curve } = plan;
  // FCM sets the pace of a broadcast, so no rate or end of ours says anything about it.
  const { broadcast } = plan.audience;
  const time = (ms: number) => formatClockTime(ms, { nowMs });
  const isLater = startsLater(plan, nowMs);
  return (
    <>
      <Figures>
        {broadcast ? (
          <Figure label="To" value="Everyone" note={`in the ${broadcast.kind} “${plain(broadcast.target)}”`} />
        ) : (
          <Figure label="To send" value={formatCount(plan.toSend)} note={`of ${counted(plan.total, 'row')}`} />
        )}
        <Figure
          label="Starts"
          value={isLater ? formatClockTime(startMs) : 'At once'}
          note={isLater ? `${formatDate(startMs)}, ${fromNow(startMs, nowMs)}` : undefined}
        />
        {!broadcast && (
          <>
            <Figure
              label="Takes"
              value={formatDuration(endMs - startMs)}
              note={isLater ? `until ${time(endMs)}` : `half of it in ${formatDuration(plan.halfMs - startMs)}`}
            />
            <Figure label="Peak" value={formatRate(plan.peakRate)} note={`ceiling ${formatRate(plan.ceiling)}`} />
          </>
        )}
      </Figures>
      {!broadcast && curve.length > 2 && (
        <Chart
          title="the planned rate"
          stepped
          rangeMs={[startMs, endMs]}
          height={150}
          format={formatRate}
          timesMs={curve.map(([atMs]) => atMs)}
          lines={[
            { name: 'Planned requests a second', tone: 'info', style: 'area', values: curve.map(([, rate]) => rate) },
          ]}
          bands={quietBands(plan)}
        />
      )}
      <Facts
        of={{
          Project: `${plain(plan.project)}, at ${plain(plan.destination)}`,
          'Quiet windows add': plan.quietCostMs > 0 && formatDuration(plan.quietCostMs),
        }}
      />
    </>
  );
}
