import type { Overview } from '../../src/contract/overview.js';
import type { RolloutView } from '../../src/contract/rollouts.js';
import { formatClockTime, formatCount, formatDuration, formatRate, hourMs, plain } from '../../src/report/format.js';
import { IfAllowed, useRights } from '../session.js';
import { Advice, Badge, Card, Empty, Facts, Figure, Figures, Page, Table, type Tone } from '../ui/parts.js';
import { titled } from '../ui/words.js';
import { Controls, hasEnded, percent } from './controls.js';
import { PlanView, uses } from './plan.js';
import { StartRollout } from './start.js';

const tones: Record<RolloutView['phase'], Tone> = {
  rising: 'good',
  soaking: 'good',
  paused: 'warn',
  'rolled-back': 'bad',
  done: 'good',
  aborted: 'muted',
};

function lookOf({ phase, hold, emptyRegion }: RolloutView): [name: string, tone: Tone] {
  if (emptyRegion) return ['No worker in the new region', 'bad'];
  return hold ? ['Held', 'warn'] : [titled(phase), tones[phase]];
}

export function RolloutPage({ overview: { rollout, nowMs, quotaPerMinute } }: { overview: Overview }) {
  const start =
    useRights().scope === 'admin' ? (
      <StartRollout quotaPerMinute={quotaPerMinute} />
    ) : (
      <Empty>There is no rollout.</Empty>
    );
  return (
    <Page title="Rollout" aside={rollout && <span class="hint">{uses[rollout.use]}</span>}>
      {rollout ? <Rollout rollout={rollout} nowMs={nowMs} /> : start}
    </Page>
  );
}

function Rollout({ rollout, nowMs }: { rollout: RolloutView; nowMs: number }) {
  const { plan, remainingMs, ceilingRps, emptyRegion } = rollout;
  const [name, tone] = lookOf(rollout);
  const ended = hasEnded(rollout);
  return (
    <>
      <section class={`banner ${tone}`} aria-label="Position">
        <div>
          <strong role="status">{name}</strong>
          <p>{plain(rollout.description)}</p>
        </div>
        <IfAllowed to="steerRollout">
          <Controls rollout={rollout} />
        </IfAllowed>
      </section>
      <Figures>
        <Figure
          label="Position"
          value={percent(rollout.percent)}
          note={emptyRegion ? 'planned, and none has moved' : `this step is ${rollout.stepPercent}%`}
        />
        <Figure
          label="Step"
          value={`${rollout.step} of ${rollout.stepCount}`}
          note={`rollout began ${formatClockTime(rollout.startedAtMs, { nowMs })}`}
        />
        {!ended && (
          <Figure
            label="Time left"
            value={remainingMs === null ? '-' : formatDuration(remainingMs)}
            note="in this rise or soak"
          />
        )}
        <Figure
          label="Limit in force"
          value={ceilingRps === null ? 'None' : formatRate(ceilingRps)}
          note={`the target ${ended ? 'was' : 'is'} ${formatRate(plan.targetRps)}`}
        />
      </Figures>
      <div class="columns">
        <div class="stack">
          {!ended && <Guards guards={rollout.guards} />}
          <Card title="History">
            <ol class="timeline">
              {rollout.history.toReversed().map(({ seq, atMs, type, by, message }) => (
                <li key={seq}>
                  <b>{titled(type)}</b>{' '}
                  <span class="hint">
                    {formatClockTime(atMs, { nowMs, seconds: true })}, by {by === 'person' ? 'a person' : by}
                  </span>
                  <p>{plain(message)}</p>
                </li>
              ))}
            </ol>
          </Card>
        </div>
        <Card title="Plan">
          <Facts
            of={{
              'New endpoint': plan.route?.endpoint,
              'New proxy': plan.route?.proxy,
              'New region': plan.route?.region,
              'New credentials': plan.route?.credentials && 'A key of its own',
            }}
          />
          <PlanView plan={plan} step={ended ? undefined : rollout.step} />
          <details>
            <summary>Quota and Firebase Support</summary>
            <Advice items={plan.advice} />
          </details>
        </Card>
      </div>
    </>
  );
}

function Guards({ guards }: { guards: RolloutView['guards'] }) {
  const { limits, latest, window, breached, breachedForMs, explanation } = guards;
  const verdict = (name: 'latency' | 'errors') =>
    breached.includes(name) ? (
      <Badge tone="bad">Breached</Badge>
    ) : (
      <Badge tone={latest ? 'good' : 'muted'}>{latest ? 'Normal' : 'No reading yet'}</Badge>
    );
  const windowLength = formatDuration(limits.windowHours * hourMs);
  const enough = (
    <Badge tone={window.enoughTraffic ? 'good' : 'muted'}>{window.enoughTraffic ? 'Enough' : 'Too little'}</Badge>
  );
  return (
    <Card title="Guards" aside={<span class="hint">judged over {windowLength}</span>}>
      <Table
        narrow
        columns={['Guard', 'State', 'Latest', 'Limit']}
        figuresFrom={2}
        rows={[
          [
            'p95 latency',
            verdict('latency'),
            latest ? formatDuration(latest.p95Ms) : '-',
            formatDuration(limits.p95Ms),
          ],
          ['Errors', verdict('errors'), latest ? percent(latest.errorPercent) : '-', percent(limits.errorPercent)],
          ['Requests', enough, window.requests, `at least ${formatCount(limits.minRequests)}`],
        ].map((cells, key) => ({ key, cells }))}
      />
      {explanation && (
        <p>
          {plain(explanation)} It has lasted {formatDuration(breachedForMs)} of the {windowLength} that takes the
          rollout back a step.
        </p>
      )}
      <p class="hint">Only the new path is judged. Dead tokens are not errors.</p>
    </Card>
  );
}
