import { useState } from 'preact/hooks';
import type { CampaignMessage } from '../../src/contract/amendments.js';
import { formatDateTime } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import type { Polled } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Button } from '../ui/forms.js';
import { Notification } from '../ui/notification.js';
import { Card, Loaded } from '../ui/parts.js';
import { Amend } from './amend.js';
import type { Corrected } from './corrections.js';

const asJson = (message: unknown) => JSON.stringify(message, null, 2);

export function MessageCard({ id, polled }: { id: string; polled: Polled<Corrected> }) {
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
    <Card title="Message" aside={<IfAllowed to="amend">{Boolean(polled.data?.message.message) && controls}</IfAllowed>}>
      <Loaded from={polled}>
        {({ message }) => (
          <>
            <Message of={message} />
            {amending && <Amend id={id} current={asJson(message.message)} version={message.version} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Message({ of: { message, versions } }: { of: CampaignMessage }) {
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
    </>
  );
}
