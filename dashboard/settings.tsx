import type { Overview } from '../src/contract/overview.js';
import type { Blackout, BlackoutInput } from '../src/contract/values.js';
import { formatClockTime, formatCount, formatPercent, formatRate, plain } from '../src/report/format.js';
import { useApi } from './api.js';
import { useAction, usePoll } from './hooks.js';
import { Button, Feedback, Field, Form, instantOf, numberOf, textOf } from './ui/forms.js';
import { Bar, Card, Empty, Facts, Loaded, Page, Table } from './ui/parts.js';
import { formatBytes, localZone } from './ui/words.js';

export function SettingsPage({ overview }: { overview: Overview }) {
  return (
    <Page title="Settings" aside={<span class="hint">Every worker follows within two seconds, with no restart</span>}>
      <div class="columns">
        <Quota overview={overview} />
        <Store />
      </div>
      <Blackouts overview={overview} />
    </Page>
  );
}

function Quota({ overview: { quotaPerMinute, ceiling, controls } }: { overview: Overview }) {
  const api = useApi();
  const action = useAction();
  const save = (quota: number | null) =>
    action.run(async () => {
      await api.call.setControls({ quotaPerMinute: quota });
      return quota === null ? "The workers' own settings stand again." : 'The quota is saved.';
    });
  return (
    <Card title="Quota">
      <Facts
        of={{
          'In force': `${formatCount(quotaPerMinute)} a minute`,
          Ceiling: formatRate(ceiling),
          'Set here': controls.quotaPerMinute === null ? 'No' : `${formatCount(controls.quotaPerMinute)} a minute`,
        }}
      />
      <Form class="row" onSubmit={(form) => save(numberOf(form, 'quota') ?? null)}>
        <Field label="New quota, a minute" name="quota" type="number" required />
        <Button type="submit" busy={action.busy}>
          Set quota
        </Button>
        <Button busy={action.busy} onClick={() => save(null)}>
          Reset
        </Button>
        <Feedback of={action} />
      </Form>
    </Card>
  );
}

function Store() {
  return (
    <Card title="Store">
      <Loaded from={usePoll((call) => call.store(), 10_000)}>
        {({ kind, label, sizeBytes, capBytes }) => (
          <>
            <Facts
              of={{ Kind: kind, Where: plain(label), Size: `${formatBytes(sizeBytes)} of ${formatBytes(capBytes)}` }}
            />
            <Bar
              label={`${formatPercent(sizeBytes / capBytes)} full`}
              total={capBytes}
              parts={[[sizeBytes > 0.8 * capBytes ? 'bad' : 'info', sizeBytes]]}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}

const identity = ({ name, fromMs, toMs, share }: Blackout) => JSON.stringify([name, fromMs, toMs, share]);

function Blackouts({ overview: { blackouts, controls, nowMs } }: { overview: Overview }) {
  const api = useApi();
  const action = useAction();
  const removable = new Set(controls.blackouts.map(identity));

  /** The list is saved whole, so it is read afresh: a colleague may have just changed it. */
  async function save({ add = [], remove }: { add?: BlackoutInput[]; remove?: Blackout }) {
    const { blackouts: all } = await api.call.controls();
    const kept = all.filter((one) => !remove || identity(one) !== identity(remove));
    await api.call.setControls({ blackouts: [...kept, ...add] });
  }

  async function add(data: FormData, form: HTMLFormElement) {
    const share = (numberOf(data, 'share') ?? 0) / 100;
    const from = instantOf(data, 'from');
    const to = instantOf(data, 'to');
    if (!from || !to) throw new Error('Give the times at which it begins and ends.');
    await save({ add: [{ name: textOf(data, 'name'), from, to, share }] });
    form.reset();
  }

  return (
    <Card title="Blackouts" aside={<span class="hint">Times are in {localZone}</span>}>
      <p>A blackout holds or slows bulk during a big event. Urgent and normal messages carry on.</p>
      {blackouts.length === 0 ? (
        <Empty>No blackout is set.</Empty>
      ) : (
        <Table
          columns={['Name', 'From', 'To', 'Bulk', 'Action']}
          figuresFrom={4}
          rows={blackouts.map((one) => ({
            key: identity(one),
            current: one.fromMs <= nowMs && nowMs < one.toMs,
            cells: [
              plain(one.name),
              formatClockTime(one.fromMs, { nowMs }),
              formatClockTime(one.toMs, { nowMs }),
              one.share > 0 ? `${formatPercent(one.share)} of the ceiling` : 'Held',
              removable.has(identity(one)) ? (
                <Button
                  key="remove"
                  aria-label={`Remove ${plain(one.name)}`}
                  busy={action.busy}
                  onClick={() => action.run(() => save({ remove: one }))}
                >
                  Remove
                </Button>
              ) : (
                "In a worker's config"
              ),
            ],
          }))}
        />
      )}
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
    </Card>
  );
}
