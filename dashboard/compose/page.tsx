import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Prepared } from '../../src/contract/drafts.js';
import { campaignPath, isUnanswered, RequestFailed, useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { Button, Feedback, Form } from '../ui/forms.js';
import { Card, Empty, Page } from '../ui/parts.js';
import { AudienceFields, MessageFields, OptionFields } from './fields.js';
import { PlanPreview, sendLabel } from './plan.js';
import { requestOf, Uploads } from './request.js';

/**
 * Previewing makes a draft on the server, and sending launches that draft. A draft launches once and any edit drops
 * it, so what goes out is what was shown, and a second click cannot send it twice.
 */
export function ComposePage() {
  const api = useApi();
  const action = useAction();
  const [doing, say] = useState('');
  const [prepared, setPrepared] = useState<Prepared>();
  const uploads = useMemo(() => new Uploads(api, say), [api]);
  const held = useRef<{ edits: number; draft?: string }>({ edits: 0 }).current;

  // A draft that cannot be deleted now expires on the server.
  const discard = (draft: string) => api.call.discard(draft).catch(() => {});
  function dropPlan() {
    held.edits++;
    if (held.draft) void discard(held.draft);
    held.draft = undefined;
    setPrepared(undefined);
  }
  useEffect(
    () => () => {
      dropPlan();
      uploads.discard();
    },
    [],
  );

  async function preview(form: FormData) {
    dropPlan();
    const { edits } = held;
    const request = await requestOf(form, uploads);
    say('Reading the audience…');
    const made = await api.call.prepare(request).catch((error: unknown) => {
      // An upload has expired, or the server has restarted: the next preview uploads afresh.
      if (error instanceof RequestFailed && error.status === 404) uploads.discard();
      throw error;
    });
    if (edits !== held.edits) {
      await discard(made.draft);
      throw new Error('The form changed while the plan was being made. Preview it again.');
    }
    held.draft = made.draft;
    setPrepared(made);
  }

  async function send() {
    const { draft } = held;
    if (!draft) return;
    held.draft = undefined;
    say('Starting…');
    try {
      const { status } = await api.call.launch(draft);
      location.hash = `#/${campaignPath(status.id)}`;
    } catch (error) {
      setPrepared(undefined);
      if (!isUnanswered(error)) throw error;
      throw new Error('The server did not answer, so the campaign may have started. Look under Campaigns first.');
    }
  }

  const empty = prepared?.plan.sendable === 0;
  return (
    <Page title="Send a campaign">
      <Form class="columns" onSubmit={(form) => action.run(() => preview(form))} onInput={dropPlan}>
        <div class="stack">
          <AudienceFields />
          <MessageFields />
          <OptionFields />
        </div>
        <div class="sticky">
          <Card title="4. Plan">
            {prepared ? (
              <PlanPreview prepared={prepared} />
            ) : (
              <Empty>
                {action.busy ? doing : 'See who would get it, how fast and when it would end. A preview sends nothing.'}
              </Empty>
            )}
            <Feedback of={{ error: action.error }} />
            <div class="row end">
              <Button type="submit" tone={prepared ? undefined : 'primary'} busy={action.busy}>
                Preview the plan
              </Button>
              {prepared && !empty && (
                <Button tone="primary" busy={action.busy} onClick={() => action.run(send)}>
                  {sendLabel(prepared)}
                </Button>
              )}
            </div>
          </Card>
        </div>
      </Form>
    </Page>
  );
}
