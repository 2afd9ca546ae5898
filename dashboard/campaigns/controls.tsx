import type { CampaignStatus } from '../../src/contract/campaigns.js';
import { formatRate, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction, useCommand } from '../hooks.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback, Field, Form, numberOf } from '../ui/forms.js';
import { counted, labels } from '../ui/words.js';

export function Controls({ campaign: { id, state, pending } }: { campaign: CampaignStatus }) {
  const api = useApi();
  const action = useCommand();
  const command = (verb: 'pause' | 'resume' | 'cancel') => () => action.run(() => api.call[verb](id));
  const running = state === 'running';
  return (
    <div class="row">
      {state !== 'awaiting-approval' && (
        <Button
          tone={running ? undefined : 'primary'}
          busy={action.busy}
          onClick={command(running ? 'pause' : 'resume')}
        >
          {running ? 'Pause' : 'Resume'}
        </Button>
      )}
      {state === 'halted' && (
        <Confirm
          label="Force on"
          question="Send despite the refusals?"
          yes="Send anyway"
          busy={action.busy}
          onConfirm={() => action.run(() => api.call.resume(id, { force: true }))}
        >
          Refusals will no longer halt this campaign. Each is recorded as its recipient's own, so tokens refused as
          malformed are marked dead.
        </Confirm>
      )}
      <Confirm
        label="Cancel"
        tone="danger"
        question="Cancel this campaign?"
        yes="Cancel the campaign"
        busy={action.busy}
        onConfirm={command('cancel')}
      >
        Whoever “{plain(id)}” has yet to reach, now {counted(pending, 'recipient')}, will never be sent to. This cannot
        be undone.
      </Confirm>
      <Feedback of={action} />
    </div>
  );
}

export function DeleteCampaign({ id }: { id: string }) {
  const api = useApi();
  const action = useCommand();
  async function remove() {
    await api.call.deleteCampaign(id);
    location.hash = '#/campaigns';
  }
  return (
    <div class="row">
      <Confirm
        label="Delete"
        tone="danger"
        question="Delete this campaign?"
        yes="Delete the campaign"
        busy={action.busy}
        onConfirm={() => action.run(remove)}
      >
        The rows, results and message of “{plain(id)}” go for good, and a search for a person no longer shows it. Its
        name stays taken. Download the results first if you need them.
      </Confirm>
      <Feedback of={action} />
    </div>
  );
}

export function RateForm({ id }: { id: string }) {
  const api = useApi();
  const action = useAction();
  const save = async (rate: number | null) => {
    await api.call.setRate(id, rate);
    return rate === null ? 'It has no cap of its own now.' : `It is capped at ${formatRate(rate)}.`;
  };
  return (
    <Form class="row" onSubmit={(form) => action.run(() => save(numberOf(form, 'rate') ?? null))}>
      <Field label={labels.rate} name="rate" type="number" required />
      <Button type="submit" busy={action.busy}>
        Set rate
      </Button>
      <Button busy={action.busy} onClick={() => action.run(() => save(null))}>
        Remove cap
      </Button>
      <Feedback of={action} />
    </Form>
  );
}
