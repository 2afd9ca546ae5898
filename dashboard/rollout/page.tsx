import type { Overview } from '../../src/contract/overview.js';
import type { RolloutView, SteeringCommand } from '../../src/contract/rollouts.js';
import {
  formatClockTime,
  formatCount,
  formatDuration,
  formatPercent,
  formatRate,
  hourMs,
  plain,
} from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback } from '../ui/forms.js';
import { Advice, Badge, Card, Facts, Figure, Figures, Page, Table, type Tone } from '../ui/parts.js';
import { titled } from '../ui/words.js';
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

const percent = (value: number) => formatPercent(value / 100);

export function RolloutPage({ overview: { rollout, nowMs, quotaPerMinute } }: { overview: Overview }) {
  return (
    <Page title="Rollout" aside={rollout && <span class="hint">{uses[rollout.use]}</span>}>
      {rollout ? <Rollout rollout={rollout} nowMs={nowMs} /> : <StartRollout quotaPerMinute={quotaPerMinute} />}
    </Page>
  );
}

function Rollout({ rollout, nowMs }: { rollout: RolloutView; nowMs: number }) {
  const { phase, hold, plan, remainingMs, ceilingRps } = rollout;
  return (
    <>
      <section class={`banner ${hold ? 'warn' : tones[phase]}`} aria-label="Position">
        <div>
          <strong role="status">{hold ? 'Held' : titled(phase)}</strong>
          <p>{rollout.description}</p>
        </div>
        <Controls rollout={rollout} />
      </section>
      <Figures>
        <Figure label="Position" value={percent(rollout.percent)} note={`this step is ${rollout.stepPercent}%`} />
        <Figure
          label="Step"
          value={`${rollout.step} of ${rollout.stepCount}`}
          note={`rollout began ${formatClockTime(rollout.startedAtMs, { nowMs })}`}
        />
        <Figure
          label="Time left"
          value={remainingMs === null ? '-' : formatDuration(remainingMs)}
          note="in this rise or soak"
        />
        <Figure
          label="Target"
          value={formatRate(plan.targetRps)}
          note={ceilingRps === null ? undefined : `${formatRate(ceilingRps)} allowed now`}
        />
      </Figures>
      <div class="columns">
        <div class="stack">
          <Guards guards={rollout.guards} />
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
          <PlanView plan={plan} step={rollout.step} />
          <details>
            <summary>Quota and Firebase Support</summary>
            <Advice items={plan.advice} />
          </details>
        </Card>
      </div>
    </>
  );
}

function Controls({ rollout: { phase, step, stepCount, percent: reached } }: { rollout: RolloutView }) {
  const api = useApi();
  const action = useAction();
  const { busy } = action;
  const command = (verb: SteeringCommand) => () => action.run(() => api.call.steerRollout(verb));
  const moving = phase === 'rising' || phase === 'soaking';
  const ended = phase === 'done' || phase === 'aborted';
  return (
    <div class="row">
      {!ended && (
        <Button tone={moving ? undefined : 'primary'} busy={busy} onClick={command(moving ? 'pause' : 'resume')}>
          {moving ? 'Pause' : 'Resume'}
        </Button>
      )}
      {!ended && (step < stepCount || reached === 100) && (
        <Confirm
          label="Advance"
          question="Advance without waiting?"
          yes="Advance now"
          busy={busy}
          onConfirm={command('advance')}
        >
          The rest of this step's soak is skipped, and {step < stepCount ? 'the next rise begins' : 'the rollout ends'}.
        </Confirm>
      )}
      {step > 0 && (
        <Confirm
          label="Step back"
          question="Go back one step?"
          yes="Step back now"
          busy={busy}
          onConfirm={command('back')}
        >
          Traffic drops to the step before at once, and stays there until someone resumes the rollout.
        </Confirm>
      )}
      {phase !== 'aborted' && (
        <Confirm
          label="Abort"
          tone="danger"
          question="Abort the rollout?"
          yes="Abort the rollout"
          busy={busy}
          onConfirm={command('abort')}
        >
          It returns to 0% at once, on every worker. Another rollout would begin from the first step.
        </Confirm>
      )}
      {ended && (
        <Confirm
          label="Clear"
          question="Clear this rollout?"
          yes="Clear the rollout"
          busy={busy}
          onConfirm={() => action.run(api.call.clearRollout)}
        >
          Its ceiling, its route and its history are forgotten, and no recipient counts as on the new path. Workers go
          by their own settings, and another rollout can start.
        </Confirm>
      )}
      <Feedback of={action} />
    </div>
  );
}

function Guards({ guards }: { guards: RolloutView['guards'] }) {
  const { limits, latest, window, breached, breachedForMs } = guards;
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
        columns={['Guard', 'State', 'Reading', 'Limit']}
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
      <p class="hint">
        {breached.length > 0 &&
          `In breach for ${formatDuration(breachedForMs)} of the ${windowLength} that takes it back a step. `}
        Only the new path is judged. Dead tokens are not errors.
      </p>
    </Card>
  );
}
