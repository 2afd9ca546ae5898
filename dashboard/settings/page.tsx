import type { Overview } from '../../src/contract/overview.js';
import { formatCount, formatDuration, formatPercent, formatRate, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction, usePoll } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Feedback, Field, Form, numberOf } from '../ui/forms.js';
import { Bar, Card, Facts, Loaded, Notice, Page } from '../ui/parts.js';
import { formatBytes, labels } from '../ui/words.js';
import { Blackouts } from './blackouts.js';
import { Keys } from './keys.js';

export function SettingsPage({ overview }: { overview: Overview }) {
  return (
    <Page title="Settings" aside={<span class="hint">Every worker follows within two seconds, with no restart</span>}>
      <div class="columns">
        <Quota overview={overview} />
        <Store />
      </div>
      <Blackouts overview={overview} />
      <Keys />
    </Page>
  );
}

function Quota({ overview }: { overview: Overview }) {
  const { quotaPerMinute, quotaSource, ceiling, ceilingWhy, controls, ifQuotaUnset } = overview;
  const api = useApi();
  const action = useAction();
  const save = (quota: number | null) =>
    action.run(async () => {
      await api.call.setControls({ quotaPerMinute: quota });
      return quota === null ? "The workers' own settings stand again." : `The quota of ${plain(api.project)} is saved.`;
    });
  return (
    <Card title={`Quota of ${plain(api.project)}`}>
      <Facts
        of={{
          'In force': `${formatCount(quotaPerMinute)} a minute`,
          Source: plain(quotaSource),
          Ceiling: formatRate(ceiling),
          'Set here': controls.quotaPerMinute === null ? 'No' : `${formatCount(controls.quotaPerMinute)} a minute`,
        }}
      />
      {ceilingWhy && <Notice tone="warn">{plain(ceilingWhy)}</Notice>}
      <IfAllowed to="setControls">
        <Form class="row" onSubmit={(form) => save(numberOf(form, 'quota') ?? null)}>
          <Field label={labels.quotaPerMinute} name="quota" type="number" required />
          <Button type="submit" busy={action.busy}>
            Set quota
          </Button>
          {ifQuotaUnset && (
            <Confirm
              label="Remove the quota set here"
              question="Remove the quota that was set here?"
              yes={`Use ${formatCount(ifQuotaUnset.quotaPerMinute)} a minute`}
              busy={action.busy}
              onConfirm={() => save(null)}
            >
              The quota goes from {formatCount(quotaPerMinute)} to {formatCount(ifQuotaUnset.quotaPerMinute)} a minute (
              {plain(ifQuotaUnset.quotaSource)}), and the ceiling from {formatRate(ceiling)} to{' '}
              {formatRate(ifQuotaUnset.ceiling)}.
            </Confirm>
          )}
          <Feedback of={action} />
        </Form>
      </IfAllowed>
    </Card>
  );
}

function Store() {
  return (
    <Card title="Store">
      <Loaded from={usePoll((call) => call.store(), 10_000)}>
        {({ kind, label, sizeBytes, capBytes, keepResultsMs }) => (
          <>
            <Facts
              of={{
                Kind: kind,
                Where: plain(label),
                Size: `${formatBytes(sizeBytes)} of ${formatBytes(capBytes)}`,
                'Results are kept for': formatDuration(keepResultsMs),
              }}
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
