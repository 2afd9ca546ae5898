import type { Overview } from '../../src/contract/overview.js';
import type { Blackout } from '../../src/contract/values.js';
import { formatDateTime, formatPercent, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback, Field, Form, instantOf, numberOf, textOf } from '../ui/forms.js';
import { Badge, Card, Empty, Table } from '../ui/parts.js';
import { fromNow } from '../ui/times.js';
import { localZone } from '../ui/words.js';

const identity = ({ name, fromMs, toMs, share }: Blackout) => JSON.stringify([name, fromMs, toMs, share]);

function State({ of: { fromMs, toMs }, nowMs }: { of: Blackout; nowMs: number }) {
  if (toMs <= nowMs) return <Badge tone="muted">Ended</Badge>;
  return fromMs <= nowMs ? (
    <Badge tone="warn">In force</Badge>
  ) : (
    <Badge tone="info">Begins {fromNow(fromMs, nowMs)}</Badge>
  );
}

function effectOf({ toMs, share }: Blackout, nowMs: number): string {
  if (toMs <= nowMs) return '-';
  return share > 0 ? `${formatPercent(share)} of the ceiling` : 'Held';
}

export function Blackouts({ overview: { blackouts, controls, nowMs } }: { overview: Overview }) {
  const api = useApi();
  const action = useAction();
  const removable = new Set(controls.blackouts.map(identity));
  const remove = (one: Blackout) => action.run(() => api.call.setControls({ removeBlackouts: [one] }));

  async function add(data: FormData, form: HTMLFormElement) {
    const share = (numberOf(data, 'share') ?? 0) / 100;
    const from = instantOf(data, 'from');
    const to = instantOf(data, 'to');
    if (!from || !to) throw new Error('Give the times at which it begins and ends.');
    if (Date.parse(to) <= Date.parse(from)) throw new Error('“To” must be later than “From”.');
    if (Date.parse(to) <= nowMs)
      throw new Error(`That would have ended ${fromNow(Date.parse(to), nowMs)}. Check the dates.`);
    await api.call.setControls({ addBlackouts: [{ name: textOf(data, 'name'), from, to, share }] });
    form.reset();
  }

  return (
    <Card title="Blackouts" aside={<span class="hint">Times are in {localZone}</span>}>
      <p>A blackout holds or slows bulk during a big event. Urgent and normal messages carry on.</p>
      {blackouts.length === 0 ? (
        <Empty>No blackout is set.</Empty>
      ) : (
        <Table
          columns={['Name', 'State', 'From', 'To', 'Bulk', 'Action']}
          figuresFrom={5}
          rows={blackouts
            .toSorted((a, b) => a.fromMs - b.fromMs)
            .map((one) => ({
              key: identity(one),
              cells: [
                <b key="name">{plain(one.name)}</b>,
                <State key="state" of={one} nowMs={nowMs} />,
                formatDateTime(one.fromMs),
                formatDateTime(one.toMs),
                effectOf(one, nowMs),
                removable.has(identity(one)) ? (
                  <IfAllowed to="setControls" key="remove">
                    <Confirm
                      label="Remove"
                      aria-label={`Remove ${plain(one.name)}`}
                      question={`Remove “${plain(one.name)}”?`}
                      yes="Remove the blackout"
                      busy={action.busy}
                      onConfirm={() => remove(one)}
                    >
                      {one.toMs <= nowMs
                        ? 'It has ended, so sending does not change.'
                        : `It no longer holds back bulk from ${one.fromMs <= nowMs ? 'now' : formatDateTime(one.fromMs)} to ${formatDateTime(one.toMs)}.`}
                    </Confirm>
                  </IfAllowed>
                ) : (
                  "In a worker's config"
                ),
              ],
            }))}
        />
      )}
      <IfAllowed to="setControls">
        <Form class="row" onSubmit={(data, form) => action.run(() => add(data, form))}>
          <Field label="Name" name="name" required />
          <Field label="From" name="from" type="datetime-local" required />
          <Field label="To" name="to" type="datetime-local" required />
          <Field label="Bulk may use, %" name="share" type="number" max={100} placeholder="0" />
          <Button type="submit" busy={action.busy}>
            Add blackout
          </Button>
          <Feedback of={action} />
        </Form>
      </IfAllowed>
    </Card>
  );
}
