import { formatCount } from '../src/report/format.js';
import { useApi } from './api.js';
import { useAction, usePoll } from './hooks.js';
import { Confirm } from './ui/confirm.js';
import { DownloadForm } from './ui/download.js';
import { Button, Feedback, Field, Form, instantOf, linesOf } from './ui/forms.js';
import { Card, Figure, Figures, Loaded, Page } from './ui/parts.js';
import { counted } from './ui/words.js';

export function DeadTokensPage() {
  const api = useApi();
  const action = useAction();
  const polled = usePoll((call) => call.countDeadTokens(), 5000);
  async function clear(targets: string[] | 'all') {
    const cleared = await (targets === 'all'
      ? api.call.clearDeadTokens(undefined, { all: true })
      : api.call.clearDeadTokens(targets));
    return `Cleared ${counted(cleared, 'token')}.`;
  }
  function since(form: FormData) {
    const instant = instantOf(form, 'since');
    return { since: instant && String(Date.parse(instant)) };
  }
  return (
    <Page title="Dead tokens">
      <Loaded from={polled}>
        {(count) => (
          <Figures>
            <Figure
              label="Known to be dead"
              value={formatCount(count)}
              note="FCM said that these are gone or malformed, so pushpace skips them."
            />
          </Figures>
        )}
      </Loaded>
      <div class="columns">
        <Card title="Export">
          <p>
            Delete these tokens from your own database. Each row has the token, your id for it, the reason and the time.
          </p>
          <DownloadForm path="dead-tokens" query={since}>
            <Field label="Found since (optional)" name="since" type="datetime-local" />
          </DownloadForm>
        </Card>
        <Card title="Clear">
          <p>A cleared token is sent to again the next time it appears in an audience.</p>
          <Form onSubmit={(form) => action.run(() => clear(linesOf(form, 'targets') ?? []))}>
            <Field label="Tokens, one on each line" name="targets" rows={4} code required />
            <div class="row">
              <Button type="submit" busy={action.busy}>
                Clear these
              </Button>
              <Confirm
                label="Clear all"
                tone="danger"
                question="Forget every dead token?"
                yes="Forget them all"
                busy={action.busy}
                onConfirm={() => action.run(() => clear('all'))}
              >
                Campaigns will spend quota on them again. Export the list first if you have yet to delete them.
              </Confirm>
            </div>
            <Feedback of={action} />
          </Form>
        </Card>
      </div>
    </Page>
  );
}
