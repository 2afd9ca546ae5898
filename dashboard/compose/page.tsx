import { useFileColumns } from '../audiences/columns.js';
import { useAudiences } from '../audiences/page.js';
import { CampaignLink } from '../campaigns/table.js';
import { useKept } from '../kept.js';
import { mayCall, useRights } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Form } from '../ui/forms.js';
import { Empty, Notice, Page } from '../ui/parts.js';
import { AudienceCard } from './audience.js';
import { blank } from './composition.js';
import { useDraft } from './draft.js';
import { MessageCard } from './message.js';
import { OptionsCard } from './options.js';
import { PhoneCard } from './phone.js';
import { PlanCard } from './plan.js';
import { usePreset } from './presets.js';

const title = 'Send a campaign';
const formId = 'composition';

interface ComposeProps {
  params: URLSearchParams;
  nowMs: number;
}

export function ComposePage(props: ComposeProps) {
  if (mayCall(useRights(), 'launch')) return <Composer {...props} />;
  return (
    <Page title={title}>
      <Empty>You may only read. Sending needs the scope “campaigns” or “admin”.</Empty>
    </Page>
  );
}

function Composer({ params, nowMs }: ComposeProps) {
  const [composition, change] = useKept('composition', blank);
  const editing = { composition, change };
  const { source, files, saved, options } = composition;
  const preset = usePreset(params, editing);
  const draft = useDraft(editing);
  const audiences = useAudiences();
  const fileColumns = useFileColumns(files, options.encoding);
  const savedColumns = audiences.data?.find(({ name }) => name === saved)?.columns;
  const columns = { files: fileColumns, saved: savedColumns, campaign: [], message: [] }[source] ?? [];
  // Unless the name must change, the ways on from a repeat are buttons under the plan.
  const isAtField = !draft.refusal || draft.refusal.option === 'id';
  const clear = (
    <Confirm label="Clear the form" question="Clear the form?" yes="Clear it" onConfirm={() => change(blank)}>
      The audience, the message and the options here are forgotten. No campaign is changed.
    </Confirm>
  );
  return (
    <Page title={title} aside={clear}>
      {preset.error && <Notice tone="bad">{preset.error}</Notice>}
      {preset.replaced && (
        <Notice tone="info">
          <div class="heading">
            {preset.replaced.like ? (
              <p>
                The message, priority, category and replace key are those of <CampaignLink id={preset.replaced.like} />.
              </p>
            ) : (
              <p>The form has been emptied for a new campaign.</p>
            )}
            <Button onClick={preset.undo}>Bring back what was here</Button>
          </div>
        </Notice>
      )}
      <div class="composer">
        <Form id={formId} action={isAtField ? draft.action : undefined} onSubmit={draft.preview}>
          <AudienceCard {...editing} audiences={audiences} columns={columns} />
          <MessageCard {...editing} columns={columns} />
          <OptionsCard {...editing} />
        </Form>
        <div class="beside">
          <PhoneCard composition={composition} plan={draft.prepared?.plan} />
        </div>
        <PlanCard draft={draft} composition={composition} form={formId} nowMs={nowMs} />
      </div>
    </Page>
  );
}
