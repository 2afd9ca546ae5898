import { useState } from 'preact/hooks';
import type { RecipientResult } from '../../src/contract/campaigns.js';
import { plain } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import { campaignPath } from '../api.js';
import { never, usePoll } from '../hooks.js';
import { deliveryFacts, OutcomeKey } from '../people/delivery.js';
import { DownloadForm } from '../ui/download.js';
import { Button, Field, Form, textOf } from '../ui/forms.js';
import { Card, Facts, Loaded } from '../ui/parts.js';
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
  const [target, setTarget] = useState<string>();
  return (
    <Card title="Look up one recipient">
      <Form class="row" onSubmit={(form) => setTarget(textOf(form, 'target'))} onInput={() => setTarget(undefined)}>
        <Field label="Token or user id" name="target" code required />
        <Button type="submit">Look up</Button>
      </Form>
      <div class="said stack" role="status">
        {target && <Found key={target} id={id} target={target} />}
      </div>
    </Card>
  );
}

/** Only a pending row can change, and a search may read the whole campaign. */
const recheckMs = (found: RecipientResult[] | undefined) =>
  found?.every(({ outcome }) => outcome !== 'pending') ? never : 5000;

function Found({ id, target }: { id: string; target: string }) {
  return (
    <Loaded from={usePoll<RecipientResult[]>((call) => call.recipient(id, target), recheckMs)}>
      {(found) => (
        <>
          {found.length === 0 && <p>No row of this campaign has that token or user id.</p>}
          {found.slice(0, maxRowsShown).map((result) => (
            <Facts
              key={`${result.file}:${result.row}`}
              of={{
                Outcome: <OutcomeKey outcome={result.outcome} />,
                ...deliveryFacts(result),
                Target: result.target !== target && <code>{plain(result.target)}</code>,
                'User id': plain(result.userId ?? ''),
                'Row id': result.id !== result.userId && plain(result.id ?? ''),
                From: `${plain(result.file)}, row ${result.row}`,
              }}
            />
          ))}
          {found.length > maxRowsShown && <p>And {found.length - maxRowsShown} more rows.</p>}
          <a href={linkTo('person', { who: target })}>Every message to them</a>
        </>
      )}
    </Loaded>
  );
}
