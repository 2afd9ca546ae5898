import { useRef, useState } from 'preact/hooks';
import type { AmendmentPlan, AmendOptions } from '../../src/contract/amendments.js';
import { noIdColumn } from '../../src/contract/user-ids.js';
import { formatCount } from '../../src/report/format.js';
import { FieldError, useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { Button, Check, Feedback, Field, Form, messageFrom, textOf } from '../ui/forms.js';
import { Notification } from '../ui/notification.js';
import { Figure, Figures, Notice, Warnings } from '../ui/parts.js';
import { labels } from '../ui/words.js';
import { useAudienceOf, whomOf } from './audience.js';

interface Previewed {
  message: unknown;
  options: AmendOptions;
  plan: AmendmentPlan;
}

const changesAnything = ({ plan, options }: Previewed) =>
  (!plan.unchanged && plan.unsent > 0) || (options.replaceSent && plan.toReplace > 0);

/** What is applied is what was previewed, since any edit drops the preview. `current` is the message's JSON. */
export function Amend({ id, current, version }: { id: string; current: string; version: number }) {
  const api = useApi();
  const action = useAction();
  const [previewed, setPreviewed] = useState<Previewed>();
  const [lacksUserIds, setLacksUserIds] = useState(false);
  const audience = useAudienceOf(id);
  const edits = useRef(0);
  // The text is that of the version at which the form opened, and must not undo a colleague's later one.
  const [opened, setOpened] = useState({ json: current, version });
  function dropPreview() {
    edits.current++;
    setPreviewed(undefined);
  }
  async function preview(form: FormData) {
    const before = edits.current;
    const message = messageFrom(textOf(form, 'message') ?? '');
    const options = {
      replaceSent: form.has('replaceSent'),
      ifVersion: opened.version,
      idColumn: form.has('idColumn') ? noIdColumn : undefined,
    } as const;
    const plan = await api.call.planAmendment(id, message, options).catch((error: unknown) => {
      if (error instanceof FieldError && error.field === 'idColumn') setLacksUserIds(true);
      throw error;
    });
    if (before === edits.current) setPreviewed({ message, options, plan });
  }
  async function apply({ message, options, plan }: Previewed) {
    const { status, correction } = await api.call.amend(id, message, options);
    dropPreview();
    setOpened({ ...opened, version: plan.version + (plan.unchanged ? 0 : 1) });
    if (status.approval || correction?.approval) return 'The correction goes out once a second person has approved it.';
    return `The message is corrected${correction ? `, and is going to ${whomOf(audience, correction.total)} who had the old one` : ''}.`;
  }
  return (
    <Form action={action} onSubmit={(form) => action.run(() => preview(form))} onInput={dropPreview}>
      <Field label="Corrected message, as JSON" name="message" rows={9} code required defaultValue={opened.json} />
      <Check
        label={labels.replaceSent}
        name="replaceSent"
        hint="Those who got the old message get this one too, in its place on screen. Their phones may sound again."
      />
      {lacksUserIds && (
        <Check
          label="Go by targets alone"
          name="idColumn"
          hint="Someone who opted out by user id may get the correction."
        />
      )}
      {previewed && <Preview of={previewed} isBroadcast={Boolean(audience?.broadcast)} />}
      <Feedback of={action} />
      <div class="row end">
        <Button type="submit" tone={previewed ? undefined : 'primary'} busy={action.busy}>
          Preview the correction
        </Button>
        {previewed && changesAnything(previewed) && (
          <Button tone="primary" busy={action.busy} onClick={() => action.run(() => apply(previewed))}>
            Apply the correction
          </Button>
        )}
      </div>
    </Form>
  );
}

function Preview({ of, isBroadcast }: { of: Previewed; isBroadcast: boolean }) {
  const { plan, options } = of;
  const howMany = (rows: number) => (isBroadcast && rows > 0 ? 'Everyone' : formatCount(rows));
  return (
    <>
      {!changesAnything(of) && (
        <Notice tone="warn">
          {plan.unchanged ? 'This is the message in force already.' : 'No one is left to send to.'} Nothing would
          change.
        </Notice>
      )}
      <Warnings of={plan.warnings} />
      <Figures>
        <Figure label="Yet to be sent" value={howMany(plan.unsent)} note="will get the new one" />
        <Figure
          label="Sent again"
          value={howMany(options.replaceSent ? plan.toReplace : 0)}
          note="to replace the old one"
        />
      </Figures>
      {plan.sample && <Notification message={plan.sample} />}
    </>
  );
}
