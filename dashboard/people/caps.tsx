import { useState } from 'preact/hooks';
import type { Allowance, FrequencyCap } from '../../src/contract/caps.js';
import { capWords, periodWords } from '../../src/report/caps.js';
import { formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { CampaignLink } from '../campaigns/table.js';
import { useAction, useCommand, usePoll } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback, Field, Form, numberOf, textOf } from '../ui/forms.js';
import { Badge, Card, Empty, Loaded, Page, Table, Warnings } from '../ui/parts.js';
import { useCategories } from './categories.js';

export function CapsPage() {
  return (
    <Page
      title="Frequency caps"
      aside={<span class="hint">A message with no category is never capped or counted</span>}
    >
      <Card title="In force">
        <Loaded from={usePoll((call) => call.caps(), 10_000)}>
          {(caps) => (caps.length === 0 ? <Empty>No cap is set.</Empty> : <CapTable caps={caps} />)}
        </Loaded>
      </Card>
      <IfAllowed to="setCap">
        <Card title="Set a cap">
          <SetCap />
        </Card>
      </IfAllowed>
    </Page>
  );
}

function SetCap() {
  const api = useApi();
  const action = useAction();
  const categories = useCategories();
  const [warnings, setWarnings] = useState<string[]>([]);
  async function set(data: FormData, form: HTMLFormElement) {
    const [max, per] = [numberOf(data, 'max'), textOf(data, 'per')];
    setWarnings([]);
    if (max === undefined || per === undefined) throw new Error('Give the most messages, and the period.');
    const { cap, warnings } = await api.call.setCap({ category: textOf(data, 'category'), max, per });
    setWarnings(warnings);
    form.reset();
    return `Each person now gets ${plain(capWords(cap))}.`;
  }
  return (
    <Form onSubmit={(data, form) => action.run(() => set(data, form))}>
      <p>It replaces any with the same category and period. What people have had already counts.</p>
      <div class="row">
        <Field label="Category" name="category" placeholder="All together, if empty" suggestions={categories} />
        <Field label="Most messages" name="max" type="number" required />
        <Field label="In any period of" name="per" placeholder="24h" suggestions={['1h', '24h', '7d']} required />
        <Button type="submit" busy={action.busy}>
          Set cap
        </Button>
      </div>
      <Feedback of={action} />
      <Warnings of={warnings} />
    </Form>
  );
}

function CapTable({ caps }: { caps: FrequencyCap[] }) {
  const api = useApi();
  const action = useCommand();
  const remove = ({ category, perMs }: FrequencyCap) =>
    action.run(() => api.call.removeCaps({ category: category ?? undefined, per: periodWords(perMs) }));
  const rowOf = (cap: FrequencyCap) => ({
    key: `${cap.category} ${cap.perMs}`,
    cells: [
      plain(cap.category ?? 'All together'),
      formatCount(cap.max),
      periodWords(cap.perMs),
      <IfAllowed to="removeCaps" key="remove">
        <Confirm
          label="Remove"
          aria-label={`Remove the cap of ${plain(capWords(cap))}`}
          question="Remove this cap?"
          yes="Remove it"
          busy={action.busy}
          onConfirm={() => remove(cap)}
        >
          People will no longer be held to {plain(capWords(cap))}, in running campaigns too.
        </Confirm>
      </IfAllowed>,
    ],
  });
  const columns = ['Category', 'Most messages', 'In any period of', 'Action'];
  return (
    <>
      <Table columns={columns} figuresFrom={3} rows={caps.map(rowOf)} />
      <Feedback of={action} />
    </>
  );
}

const timeOf = (at: string) => formatDateTime(Date.parse(at), { seconds: true });

/** What one person has used. */
export function Allowances({ allowances }: { allowances: Allowance[] }) {
  return (
    <Card title="Frequency caps">
      {allowances.map(({ who, cap, usedBy, fullUntil }) => (
        <div key={`${who} ${cap.category} ${cap.perMs}`}>
          <p>
            {plain(who)} has had {formatCount(usedBy.length)} of {plain(capWords(cap))}.{' '}
            {fullUntil && <Badge tone="warn">Capped until {timeOf(fullUntil)}</Badge>}
          </p>
          <ul>
            {usedBy.map(({ campaign, id, at }) => (
              <li key={campaign ?? id}>
                {campaign ? <CampaignLink id={campaign} /> : 'A single send'} <span class="hint">{timeOf(at)}</span>
              </li>
            ))}
          </ul>
        </div>
      ))}
    </Card>
  );
}
