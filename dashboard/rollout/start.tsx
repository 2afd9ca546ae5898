import { useRef, useState } from 'preact/hooks';
import type { RolloutPlanBody } from '../../src/contract/rest/api.js';
import type { RolloutPlan } from '../../src/contract/rollout-plan.js';
import { recentDays } from '../../src/contract/rollouts.js';
import { FieldError, useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { Button, Check, Feedback, Field, Form, numberOf, textOf } from '../ui/forms.js';
import { Advice, Card, Empty } from '../ui/parts.js';
import { labels } from '../ui/words.js';
import { PlanView, uses } from './plan.js';

function planBodyOf(form: FormData, use: RolloutPlan['use'], quotaPerMinute: number): RolloutPlanBody {
  const region = textOf(form, 'region');
  const route = textOf(form, 'route');
  if (region && route) throw new FieldError('Give a route or a region, not both.', 'region');
  if (use === 'move' && !region && !route) throw new FieldError('Give the route or the region to move to.', 'route');
  const steps = textOf(form, 'steps')
    ?.split(/[\s,%]+/)
    .filter(Boolean)
    .map(Number);
  if (steps?.some(Number.isNaN))
    throw new FieldError('Write the steps as percentages, such as 1, 5, 10, 25, 50, 75, 100.', 'steps');
  return {
    use,
    steps,
    quotaPerMinute,
    targetRps: numberOf(form, 'targetRps') ?? 0,
    fromRps: numberOf(form, 'fromRps'),
    rampHours: numberOf(form, 'rampHours'),
    soakHours: numberOf(form, 'soakHours'),
    route: region ? { region } : route,
    guards: { p95Ms: numberOf(form, 'p95Ms'), errorPercent: numberOf(form, 'errorPercent') },
    allowUnsafe: form.has('allowUnsafe'),
  };
}

export function StartRollout({ quotaPerMinute }: { quotaPerMinute: number }) {
  const api = useApi();
  const action = useAction();
  const [use, setUse] = useState<RolloutPlan['use']>('grow');
  const [plan, setPlan] = useState<RolloutPlan>();
  const edits = useRef(0);
  function dropPlan() {
    edits.current++;
    setPlan(undefined);
  }
  async function preview(form: FormData) {
    const before = edits.current;
    const made = await api.call.planRollout(planBodyOf(form, use, quotaPerMinute));
    if (before === edits.current) setPlan(made);
  }
  return (
    <Form class="columns" action={action} onSubmit={(form) => action.run(() => preview(form))} onInput={dropPlan}>
      <Card title="Start a rollout">
        <p>A rollout raises traffic in steps, watches latency and errors, and goes back by itself if they stay high.</p>
        <Field label="Purpose" name="use" options={uses} onEdit={(value) => setUse(value as typeof use)} />
        <div class="fields">
          <Field label={labels.targetRps} name="targetRps" type="number" required />
          {use === 'grow' && (
            <Field
              label={labels.fromRps}
              name="fromRps"
              type="number"
              hint={`Left empty, the busiest minute of the last ${recentDays} days.`}
            />
          )}
          {use === 'move' && <Field label={labels.route} name="route" hint="Its name in the server's config." />}
          {use === 'move' && <Field label="Or workers' region" name="region" />}
        </div>
        <details>
          <summary>Steps and guards</summary>
          <div class="stack">
            <Field label={labels.steps} name="steps" placeholder="1, 5, 10, 25, 50, 75, 100" />
            <div class="fields">
              <Field label={labels.rampHours} name="rampHours" type="number" placeholder="1 to 6" />
              <Field label={labels.soakHours} name="soakHours" type="number" placeholder="168" />
              <Field label={labels.p95Ms} name="p95Ms" type="number" placeholder="500" />
              <Field label={labels.errorPercent} name="errorPercent" type="number" placeholder="1" />
            </div>
            <Check label={labels.allowUnsafe} name="allowUnsafe" hint="One faster than Google's guide allows." />
          </div>
        </details>
      </Card>
      <Card title="Preview">
        {plan ? (
          <PlanView plan={plan} />
        ) : (
          <Empty>See the steps and the quota they need. A preview starts nothing.</Empty>
        )}
        {plan && <Advice items={plan.advice} />}
        <Feedback of={action} />
        <div class="row end">
          <Button type="submit" tone={plan ? undefined : 'primary'} busy={action.busy}>
            Preview the rollout
          </Button>
          {plan && (
            <Button tone="primary" busy={action.busy} onClick={() => action.run(() => api.call.startRollout(plan))}>
              Start the rollout
            </Button>
          )}
        </div>
      </Card>
    </Form>
  );
}
