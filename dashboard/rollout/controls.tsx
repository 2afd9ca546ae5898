import type { RolloutView, SteeringCommand } from '../../src/contract/rollouts.js';
import { useApi } from '../api.js';
import { useCommand } from '../hooks.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback } from '../ui/forms.js';

export const hasEnded = ({ phase }: RolloutView) => phase === 'done' || phase === 'aborted';

export function Controls({ rollout }: { rollout: RolloutView }) {
  const { phase, step, stepCount, percent: reached } = rollout;
  const api = useApi();
  const action = useCommand();
  const { busy } = action;
  const command = (verb: SteeringCommand) => () => action.run(() => api.call.steerRollout(verb));
  const move = (verb: 'advance' | 'back') => () => action.run(() => api.call.steerRollout(verb, { fromStep: step }));
  const moving = phase === 'rising' || phase === 'soaking';
  const ended = hasEnded(rollout);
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
          question={`Advance from step ${step} without waiting?`}
          yes="Advance now"
          busy={busy}
          onConfirm={move('advance')}
        >
          The rest of this step's soak is skipped, and {step < stepCount ? 'the next rise begins' : 'the rollout ends'}.
        </Confirm>
      )}
      {step > 0 && (
        <Confirm
          label="Step back"
          question={`Go back from step ${step}?`}
          yes="Step back now"
          busy={busy}
          onConfirm={move('back')}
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
          Its route and its history are forgotten, and no recipient counts as on the new path. Workers go by their own
          settings, and another rollout can start.
        </Confirm>
      )}
      <Feedback of={action} />
    </div>
  );
}
