import type { CampaignStatus } from '../../src/contract/campaigns.js';
import type { Overview } from '../../src/contract/overview.js';
import type { Outcome } from '../../src/contract/states.js';
import { formatClockTime, formatCount, formatRate, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction, usePoll } from '../hooks.js';
import { whyOf } from '../overview/phase.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback, Field, Form, numberOf } from '../ui/forms.js';
import { Card, Facts, Loaded, Notice, Page } from '../ui/parts.js';
import { counted, inPageWords, titled } from '../ui/words.js';
import { isScheduled, outcomeLooks, Progress, StateBadge } from './progress.js';
import { Downloads, Lookup } from './results.js';

const isOpen = ({ state }: CampaignStatus) => state !== 'finished' && state !== 'cancelled';

export function CampaignPage({ id, overview }: { id: string; overview: Overview }) {
  const polled = usePoll((call) => call.status(id), 1000, [id]);
  const { nowMs } = overview;
  return (
    <Page title={id} aside={polled.data && <StateBadge campaign={polled.data} nowMs={nowMs} />}>
      <Loaded from={polled}>
        {(campaign) => (
          <>
            {campaign.state === 'halted' && (
              <Notice tone="bad">
                <strong>Halted.</strong> {inPageWords(plain(campaign.cause ?? ''))}
              </Notice>
            )}
            <Card
              title={counted(campaign.total, 'recipient')}
              aside={isOpen(campaign) && <Controls campaign={campaign} />}
            >
              <Progress campaign={campaign} />
              {campaign.state === 'running' && !isScheduled(campaign, nowMs) && (
                <p class="hint">Across the project: {whyOf(overview)}</p>
              )}
              <Outcomes campaign={campaign} />
            </Card>
            <div class="columns">
              <Card title="Details">
                <Details campaign={campaign} nowMs={nowMs} />
                {isOpen(campaign) && <RateForm id={id} />}
              </Card>
              <div class="stack">
                <Downloads id={id} />
                <Lookup id={id} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Controls({ campaign: { id, state, pending } }: { campaign: CampaignStatus }) {
  const api = useApi();
  const action = useAction();
  const command = (verb: 'pause' | 'resume' | 'cancel') => () => action.run(() => api.call[verb](id));
  const running = state === 'running';
  return (
    <div class="row">
      <Button tone={running ? undefined : 'primary'} busy={action.busy} onClick={command(running ? 'pause' : 'resume')}>
        {running ? 'Pause' : 'Resume'}
      </Button>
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
        {counted(pending, 'recipient')} of “{plain(id)}” will never be sent to. This cannot be undone.
      </Confirm>
      <Feedback of={action} />
    </div>
  );
}

function Outcomes({ campaign }: { campaign: CampaignStatus }) {
  return (
    <dl class="outcomes">
      {Object.entries(outcomeLooks).map(([outcome, [tone, meaning]]) => {
        const count = campaign[outcome as Outcome | 'pending'];
        return (
          <div key={outcome} class={count === 0 ? 'none' : undefined}>
            <dt class={`key dot ${tone}`}>{titled(outcome)}</dt>
            <dd class="value">{formatCount(count)}</dd>
            <dd class="hint">{meaning}</dd>
          </div>
        );
      })}
    </dl>
  );
}

function Details({ campaign, nowMs }: { campaign: CampaignStatus; nowMs: number }) {
  const time = (ms: number) => formatClockTime(ms, { nowMs, seconds: true });
  return (
    <Facts
      of={{
        Priority: titled(campaign.priority),
        'Rate cap': campaign.rate === undefined ? 'None of its own' : formatRate(campaign.rate),
        'Quiet windows': campaign.quietWindows ? 'Hold it' : 'Do not hold it',
        Start: time(campaign.startsAtMs),
        'End, as first planned': time(campaign.plannedEndMs),
        [isOpen(campaign) ? 'Last activity' : 'Ended']: time(campaign.activeAtMs),
        'Had an unclear attempt': campaign.maybeSent > 0 && counted(campaign.maybeSent, 'recipient'),
        ...Object.fromEntries(
          Object.entries(campaign.skippedBy).map(([reason, count]) => [`Skipped: ${reason}`, formatCount(count)]),
        ),
      }}
    />
  );
}

function RateForm({ id }: { id: string }) {
  const api = useApi();
  const action = useAction();
  const save = async (rate: number | null) => {
    await api.call.setRate(id, rate);
    return rate === null ? 'It has no cap of its own now.' : `It is capped at ${formatRate(rate)}.`;
  };
  return (
    <Form class="row" onSubmit={(form) => action.run(() => save(numberOf(form, 'rate') ?? null))}>
      <Field label="New rate, a second" name="rate" type="number" required />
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
