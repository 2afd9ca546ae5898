import type { CampaignStatus } from '../../src/contract/campaigns.js';
import { formatRate, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction, useCommand } from '../hooks.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback, Field, Form, numberOf } from '../ui/forms.js';
import { counted, labels, sum } from '../ui/words.js';
import { whomOf } from './audience.js';
import { readCorrected } from './corrections.js';
import { isUnfinished } from './state.js';

export function Controls({ campaign }: { campaign: CampaignStatus }) {
  const { id, state } = campaign;
  const api = useApi();
  const action = useCommand();
  const command = (verb: 'pause' | 'resume') => () => action.run(() => api.call[verb](id));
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
      <CancelCampaign campaign={campaign} label="Cancel" />
      <Feedback of={action} />
    </div>
  );
}

interface CancelProps {
  campaign: CampaignStatus;
  label: string;
  onCancelled?(): void;
}

export function CancelCampaign({ campaign: { id, pending }, label, onCancelled }: CancelProps) {
  const api = useApi();
  const action = useCommand();
  const cancel = (keepCorrections?: boolean) => () =>
    action.run(() => api.call.cancel(id, { keepCorrections }).then(onCancelled));
  async function preview() {
    const [status, audience, { corrections }] = await Promise.all([
      api.call.status(id),
      api.call.campaignAudience(id),
      readCorrected(api.call, id),
    ]);
    const uncorrected = sum(corrections.filter(isUnfinished).map(({ pending }) => pending));
    return {
      or: uncorrected > 0 ? { yes: 'Cancel it, but finish the correction', onConfirm: cancel(true) } : undefined,
      children: [
        `“${plain(id)}” has yet to reach ${whomOf(audience, status.pending)}, and never will. `,
        uncorrected > 0 &&
          `Its correction stops too, which leaves ${whomOf(audience, uncorrected)} with the old message. `,
        'This cannot be undone.',
      ],
    };
  }
  return (
    <>
      <Confirm
        label={label}
        tone="danger"
        question="Cancel this campaign?"
        yes="Cancel the campaign"
        busy={action.busy}
        preview={preview}
        onConfirm={cancel()}
      >
        Whoever “{plain(id)}” has yet to reach, now {counted(pending, 'recipient')}, will never be sent to. Its
        corrections stop too. This cannot be undone.
      </Confirm>
      <Feedback of={action} />
    </>
  );
}

export function DeleteCampaign({ id }: { id: string }) {
  const api = useApi();
  const action = useCommand();
  async function remove() {
    await api.call.deleteCampaign(id);
    location.hash = '#/campaigns';
  }
  const whatGoes = (corrections: string) =>
    `The rows, results and message of “${plain(id)}”${corrections} go for good, and a search for a person no longer shows it. Its name stays taken. Download the results first if you need them.`;
  async function preview() {
    const { length } = (await api.call.campaignMessage(id)).corrections;
    return { children: whatGoes(length > 0 ? ` and its ${counted(length, 'correction')}` : '') };
  }
  return (
    <div class="row">
      <Confirm
        label="Delete"
        tone="danger"
        question="Delete this campaign?"
        yes="Delete the campaign"
        busy={action.busy}
        preview={preview}
        onConfirm={() => action.run(remove)}
      >
        {whatGoes(' and any corrections')}
      </Confirm>
      <Feedback of={action} />
    </div>
  );
}

export function RateForm({ campaign: { id, rate: limit }, ceiling }: { campaign: CampaignStatus; ceiling: number }) {
  const api = useApi();
  const action = useAction();
  const save = async (rate: number | null) => {
    await api.call.setRate(id, rate);
    return rate === null ? 'It has no rate limit of its own now.' : `It is limited to ${formatRate(rate)}.`;
  };
  return (
    <Form class="row" onSubmit={(form) => action.run(() => save(numberOf(form, 'rate') ?? null))}>
      <Field label={labels.rate} name="rate" type="number" required />
      <Button type="submit" busy={action.busy}>
        Set rate
      </Button>
      {limit !== undefined && (
        <Confirm
          label="Remove its limit"
          question="Let it go as fast as it can?"
          yes="Remove the limit"
          busy={action.busy}
          onConfirm={() => action.run(() => save(null))}
        >
          “{plain(id)}” may then rise from {formatRate(limit)} to the project's ceiling of {formatRate(ceiling)}.
        </Confirm>
      )}
      <Feedback of={action} />
    </Form>
  );
}
