import { formatCount, plain } from '../src/report/format.js';
import { useApi } from './api.js';
import { useAction, usePoll } from './hooks.js';
import { IfAllowed } from './session.js';
import { Confirm } from './ui/confirm.js';
import { DownloadForm } from './ui/download.js';
import { Button, Feedback, Field, Form, instantOf, linesOf } from './ui/forms.js';
import { Card, Figure, Figures, Loaded, Page } from './ui/parts.js';
import { counted } from './ui/words.js';

export function DeadTokensPage() {
  const api = useApi();
  const action = useAction();
  const polled = usePoll((call) => call.countDeadTokens(), 5000);
  async function clearLines(lines: string[]) {
    const cleared = await api.call.clearDeadTokens(lines);
    if (cleared === 0)
      throw new Error(`Nothing was cleared, since none of these is a dead token of ${plain(api.project)}.`);
    const rest =
      cleared < lines.length ? ` That leaves ${counted(lines.length - cleared, 'line')} with no dead token.` : '';
    return `Cleared ${counted(cleared, 'token')}.${rest}`;
  }
  async function clearAll() {
    return `Cleared ${counted(await api.call.clearDeadTokens(undefined, { all: true }), 'token')}.`;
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
        <IfAllowed to="clearDeadTokens">
          <Card title="Clear">
            <p>A cleared token is sent to again the next time it appears in an audience.</p>
            <Form onSubmit={(form) => action.run(() => clearLines(linesOf(form, 'targets') ?? []))}>
              <Field
                label="Tokens, one on each line"
                name="targets"
                rows={4}
                code
                required
                hint="Lines of the export will do."
              />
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
                  onConfirm={() => action.run(clearAll)}
                >
                  Campaigns will spend quota again on {counted(polled.data ?? 0, 'token')}. Export the list first if you
                  have yet to delete them.
                </Confirm>
              </div>
              <Feedback of={action} />
            </Form>
          </Card>
        </IfAllowed>
      </div>
    </Page>
  );
}
