import { useState } from 'preact/hooks';
import type { CampaignMessage } from '../../src/contract/amendments.js';
import { formatDateTime } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import { usePoll } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Button } from '../ui/forms.js';
import { Notification } from '../ui/notification.js';
import { Card, Facts, Loaded } from '../ui/parts.js';
import { Amend } from './amend.js';
import { CampaignLink } from './table.js';

const asJson = (message: unknown) => JSON.stringify(message, null, 2);

export function MessageCard({ id }: { id: string }) {
  const polled = usePoll((call) => call.campaignMessage(id), 5000, [id]);
  const [amending, setAmending] = useState(false);
  const controls = (
    <div class="row">
      <a class="button" href={linkTo('send', { like: id })}>
        Send one like this
      </a>
      <Button onClick={() => setAmending(!amending)}>{amending ? 'Close the correction' : 'Correct it'}</Button>
    </div>
  );
  return (
    <Card title="Message" aside={<IfAllowed to="amend">{Boolean(polled.data?.message) && controls}</IfAllowed>}>
      <Loaded from={polled}>
        {(data) => (
          <>
            <Message of={data} />
            {amending && <Amend id={id} current={asJson(data.message)} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Message({ of: { message, versions, corrections } }: { of: CampaignMessage }) {
  if (message === null) return <p>Each row has a message of its own.</p>;
  return (
    <>
      <Notification message={message} isTemplate />
      <details>
        <summary>As JSON</summary>
        <pre>{asJson(message)}</pre>
      </details>
      {versions
        .slice(0, -1)
        .toReversed()
        .map((version) => (
          <details key={version.at}>
            <summary>The earlier version of {formatDateTime(Date.parse(version.at), { seconds: true })}</summary>
            <pre>{asJson(version.message)}</pre>
          </details>
        ))}
      <Facts
        of={{
          'Corrections sent':
            corrections.length > 0 &&
            corrections.map((id) => (
              <p key={id}>
                <CampaignLink id={id} />
              </p>
            )),
        }}
      />
    </>
  );
}
