import type { RolloutView, SteeringCommand, SteeringPreview } from '../../src/contract/rollouts.js';
import { formatPercent, formatRate, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useCommand } from '../hooks.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback } from '../ui/forms.js';

export const hasEnded = ({ phase }: RolloutView) => phase === 'done' || phase === 'aborted';

export const percent = (value: number) => formatPercent(value / 100);
const limitOf = ({ ceilingRps }: SteeringPreview) => (ceilingRps === null ? 'none' : formatRate(ceilingRps));

/** The service's own words for where a command lands, and what changes at once. */
function Landing({ from, to }: { from: SteeringPreview; to: SteeringPreview }) {
  const changes = [
    ['The position', percent(from.percent), percent(to.percent)],
    ['The limit', limitOf(from), limitOf(to)],
  ].filter(([, before, after]) => before !== after);
  return (
    <>
      {changes.map(([what, before, after]) => `${what} goes from ${before} to ${after} at once. `)}
      The rollout will then read: <q>{plain(to.description)}</q>
    </>
  );
}

export function Controls({ rollout }: { rollout: RolloutView }) {
  const { step, ceilingRps, previews } = rollout;
  const { pause, resume, advance, back, abort } = previews;
  const api = useApi();
  const action = useCommand();
  const { busy } = action;
  const command = (verb: SteeringCommand) => () => action.run(() => api.call.steerRollout(verb));
  const move = (verb: SteeringCommand, to: SteeringPreview) => () =>
    action.run(() => api.call.steerRollout(verb, { fromStep: step, toStep: to.step }));
  return (
    <div class="row">
      {(pause ?? resume) && (
        <Button tone={pause ? undefined : 'primary'} busy={busy} onClick={command(pause ? 'pause' : 'resume')}>
          {pause ? 'Pause' : 'Resume'}
        </Button>
      )}
      {advance && (
        <Confirm
          label="Advance"
          question={
            advance.phase === 'done'
              ? 'Finish the rollout without waiting?'
              : `Advance from step ${step} to step ${advance.step} without waiting?`
          }
          yes="Advance now"
          busy={busy}
          onConfirm={move('advance', advance)}
        >
          <Landing from={rollout} to={advance} />
        </Confirm>
      )}
      {back && (
        <Confirm
          label="Step back"
          question={`Go back from step ${step} to ${back.step === 0 ? 'the start' : `step ${back.step}`}?`}
          yes="Step back now"
          busy={busy}
          onConfirm={move('back', back)}
        >
          <Landing from={rollout} to={back} />
        </Confirm>
      )}
      {abort && (
        <Confirm
          label="Abort"
          tone="danger"
          question="Abort the rollout?"
          yes="Abort the rollout"
          busy={busy}
          onConfirm={command('abort')}
        >
          <Landing from={rollout} to={abort} />
        </Confirm>
      )}
      {hasEnded(rollout) && (
        <Confirm
          label="Clear"
          question="Clear this rollout?"
          yes="Clear the rollout"
          busy={busy}
          onConfirm={() => action.run(api.call.clearRollout)}
        >
          {ceilingRps !== null &&
            `Its limit of ${formatRate(ceilingRps)} is lifted, so traffic may rise to the quota. `}
          Its route and its history are forgotten, and no recipient counts as on the new path. Workers go by their own
          settings, and another rollout can start.
        </Confirm>
      )}
      <Feedback of={action} />
    </div>
  );
}
