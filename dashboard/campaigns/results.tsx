import { useState } from 'preact/hooks';
import type { RecipientResult } from '../../src/contract/campaigns.js';
import { plain } from '../../src/report/format.js';
import { campaignPath, useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { DownloadForm } from '../ui/download.js';
import { Button, Feedback, Field, Form, textOf } from '../ui/forms.js';
import { Card, Facts } from '../ui/parts.js';
import { titled } from '../ui/words.js';
import { outcomeLooks } from './progress.js';

const selections = {
  '': 'Every recipient',
  'failed,expired,unknown': 'Failed, expired or unknown',
  ...Object.fromEntries(Object.keys(outcomeLooks).map((outcome) => [outcome, titled(outcome)])),
};
const maxRowsShown = 20;

export function Downloads({ id }: { id: string }) {
  return (
    <Card title="Results">
      <DownloadForm path={`${campaignPath(id)}/results`} query={(form) => ({ outcome: textOf(form, 'outcome') })}>
        <Field label="Outcome" name="outcome" options={selections} />
      </DownloadForm>
    </Card>
  );
}

export function Lookup({ id }: { id: string }) {
  const api = useApi();
  const action = useAction();
  const [found, setFound] = useState<RecipientResult[]>();
  async function lookUp(target = '') {
    setFound(undefined);
    setFound(await api.call.recipient(id, target));
  }
  return (
    <Card title="Look up one recipient">
      <Form class="row" onSubmit={(form) => action.run(() => lookUp(textOf(form, 'target')))}>
        <Field label="Token or other target" name="target" code required />
        <Button type="submit" busy={action.busy}>
          Look up
        </Button>
        <Feedback of={action} />
      </Form>
      <div class="said stack" role="status">
        {found?.length === 0 && <p>That target is not in this campaign.</p>}
        {found?.slice(0, maxRowsShown).map((result) => (
          <Facts
            key={`${result.file}:${result.row}`}
            of={{
              Outcome: <b class={`key dot ${outcomeLooks[result.outcome][0]}`}>{titled(result.outcome)}</b>,
              Reason: plain(result.reason ?? ''),
              Detail: plain(result.detail ?? ''),
              Attempts: `${result.attempts}${result.maybeSent ? ', one with no clear answer' : ''}`,
              'Message id': plain(result.messageId ?? ''),
              'Your id': plain(result.id ?? ''),
              From: `${plain(result.file)}, row ${result.row}`,
            }}
          />
        ))}
        {found && found.length > maxRowsShown && <p>And {found.length - maxRowsShown} more rows.</p>}
      </div>
    </Card>
  );
}
