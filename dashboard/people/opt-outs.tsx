import { useState } from 'preact/hooks';
import type { Suppression } from '../../src/contract/suppressions.js';
import { formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import { useApi } from '../api.js';
import { useAction, useCommand, usePoll } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { DownloadForm } from '../ui/download.js';
import { Button, Feedback, Field, Form, linesOf, textOf } from '../ui/forms.js';
import { Card, Empty, Loaded, Page, Table, Warnings } from '../ui/parts.js';
import { counted } from '../ui/words.js';
import { useCategories } from './categories.js';

const pageSize = 100;

export function OptOutsPage({ params }: { params: URLSearchParams }) {
  const before = Number(params.get('before')) || undefined;
  const polled = usePoll((call) => call.suppressions({ before, limit: pageSize }), 10_000, [before]);
  const oldest = polled.data?.suppressions[pageSize - 1];
  return (
    <Page title="Opt-outs" aside={<span class="hint">Running campaigns follow within two seconds</span>}>
      <div class="columns">
        <IfAllowed to="suppress">
          <Card title="Add">
            <AddOptOuts />
          </Card>
        </IfAllowed>
        <Card title="Export">
          <p>
            Opt-outs stay until they are removed. A single send heeds them only if it has a category, so codes still
            arrive.
          </p>
          <DownloadForm path="suppressions/export" query={(form) => ({ category: textOf(form, 'only') })}>
            <Field label="Only this category" name="only" placeholder="All" />
          </DownloadForm>
        </Card>
      </div>
      <Card
        title="Newest first"
        aside={polled.data && <span class="hint">{formatCount(polled.data.total)} in all</span>}
      >
        <Loaded from={polled}>
          {({ suppressions }) =>
            suppressions.length === 0 ? <Empty>There are none.</Empty> : <OptOutTable suppressions={suppressions} />
          }
        </Loaded>
        {oldest && <a href={linkTo('opt-outs', { before: String(oldest.id) })}>Older ones</a>}
      </Card>
    </Page>
  );
}

/** For one person if `who` is given, and otherwise for a list. */
export function AddOptOuts({ who }: { who?: string }) {
  const api = useApi();
  const action = useAction();
  const categories = useCategories();
  const [warnings, setWarnings] = useState<string[]>([]);
  async function add(data: FormData, form: HTMLFormElement) {
    const people = who ? [who] : [...new Set(linesOf(data, 'people'))];
    const options = { category: textOf(data, 'category') };
    setWarnings([]);
    const plan = await api.call.planSuppression(people, options);
    const added = await api.call.suppress(people, options);
    setWarnings(plan.warnings);
    form.reset();
    const already = added < people.length ? ` ${formatCount(people.length - added)} had opted out already.` : '';
    return `Added ${counted(added, 'opt-out')}.${already}`;
  }
  return (
    <Form onSubmit={(data, form) => action.run(() => add(data, form))}>
      {!who && <Field label="User ids or tokens, one on each line" name="people" rows={3} code required />}
      <div class="row">
        <Field label="Category" name="category" placeholder="Everything, if empty" suggestions={categories} />
        <Button type="submit" busy={action.busy}>
          Opt them out
        </Button>
      </div>
      {categories.length > 0 && <p class="hint">In use: {plain(categories.join(', '))}</p>}
      <Feedback of={action} />
      <Warnings of={warnings} />
    </Form>
  );
}

export function OptOutTable({ suppressions }: { suppressions: Suppression[] }) {
  const api = useApi();
  const action = useCommand();
  const rowOf = ({ id, who, category, at }: Suppression) => ({
    key: id,
    cells: [
      <a key="who" href={linkTo('person', { who })}>
        {plain(who)}
      </a>,
      plain(category ?? 'Everything'),
      formatDateTime(Date.parse(at)),
      <IfAllowed to="unsuppress" key="remove">
        <Confirm
          label="Remove"
          aria-label={`Remove the opt-out of ${plain(who)}`}
          question="Remove this opt-out?"
          yes="Remove the opt-out"
          busy={action.busy}
          onConfirm={() => action.run(() => api.call.unsuppress([who], { category: category ?? undefined }))}
        >
          {plain(who)} opted out of {category ? `“${plain(category)}”` : 'everything'}. Remove that only if they have
          asked for messages again. Any other opt-out of theirs still holds.
        </Confirm>
      </IfAllowed>,
    ],
  });
  return (
    <>
      <Table columns={['Who', 'From', 'Since', 'Action']} figuresFrom={3} rows={suppressions.map(rowOf)} />
      <Feedback of={action} />
    </>
  );
}
