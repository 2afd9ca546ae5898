import type { FoundMessage, Lookup } from '../../src/contract/lookup.js';
import { formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { linkTo, setParams } from '../address.js';
import { CampaignLink } from '../campaigns/table.js';
import { usePoll } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Button } from '../ui/forms.js';
import { Badge, Card, Empty, Facts, Loaded, Page } from '../ui/parts.js';
import { localZone } from '../ui/words.js';
import { Allowances } from './caps.js';
import { deliveryFacts, OutcomeKey } from './delivery.js';
import { AlsoHeld } from './erase.js';
import { AddOptOuts, OptOutTable } from './opt-outs.js';

const firstShown = 50;
const maxShown = 1000;

export function PersonSearch({ who }: { who: string | undefined }) {
  function search(event: SubmitEvent & { currentTarget: HTMLFormElement }) {
    event.preventDefault();
    location.hash = linkTo('person', { who: String(new FormData(event.currentTarget).get('who')).trim() });
  }
  return (
    <search>
      <form key={who} onSubmit={search}>
        <input
          type="search"
          name="who"
          aria-label="Find a person"
          placeholder="Find a person by user id, token or key"
          autocomplete="off"
          spellcheck={false}
          required
          defaultValue={who}
        />
      </form>
    </search>
  );
}

export function PersonPage({ params }: { params: URLSearchParams }) {
  const who = params.get('who');
  const limit = Math.min(maxShown, Number(params.get('limit')) || firstShown);
  return (
    <Page title="One person" aside={who && <code>{plain(who)}</code>}>
      {who ? (
        <Person key={who} who={who} limit={limit} />
      ) : (
        <Empty>Type a user id, a token or a single send's key in the box at the top.</Empty>
      )}
    </Page>
  );
}

const recheckMs = (found: Lookup | undefined) =>
  found?.messages.some(({ outcome }) => outcome === 'pending') ? 3000 : 15_000;

function Person({ who, limit }: { who: string; limit: number }) {
  return (
    <Loaded from={usePoll<Lookup>((call) => call.lookup(who, { limit }), recheckMs, [limit])}>
      {({ messages, more, suppressions, allowances, savedRows, deadTokens }) => (
        <div class="columns">
          <Card title="Messages, the newest first" aside={<span class="hint">Times are in {localZone}</span>}>
            {messages.length === 0 ? (
              <Empty>
                No message to them is kept. The id must match exactly, and results go when their time is up.
              </Empty>
            ) : (
              <ol class="timeline">
                {messages.map((found) => (
                  <Message key={`${found.campaign} ${found.id} ${found.file} ${found.row}`} found={found} />
                ))}
              </ol>
            )}
            {more && limit < maxShown && (
              <Button onClick={() => setParams({ limit: String(limit * 4) })}>Show older ones</Button>
            )}
            {more && limit === maxShown && <p class="hint">Only the newest {formatCount(maxShown)} are listed.</p>}
          </Card>
          <Card title="Opt-outs">
            {suppressions.length === 0 ? (
              <p>They have opted out of nothing.</p>
            ) : (
              <OptOutTable suppressions={suppressions} />
            )}
            <IfAllowed to="suppress">
              <AddOptOuts who={who} />
            </IfAllowed>
          </Card>
          {allowances.length > 0 && <Allowances allowances={allowances} />}
          <AlsoHeld who={who} savedRows={savedRows} deadTokens={deadTokens} />
        </div>
      )}
    </Loaded>
  );
}

function Message({ found }: { found: FoundMessage }) {
  const { campaign, message, corrects, dryRun, file, row } = found;
  const time = found.sentAt ?? found.createdAt;
  const { Reason: reason, ...facts } = deliveryFacts(found);
  const { title, body } = message?.notification ?? {};
  return (
    <li>
      <p>
        <OutcomeKey outcome={found.outcome} /> {campaign ? <CampaignLink id={campaign} /> : 'A single send'}{' '}
        {dryRun && <Badge tone="muted">Dry run</Badge>} {corrects && <Badge tone="info">Correction</Badge>}{' '}
        <span class="hint">{time && formatDateTime(Date.parse(time), { seconds: true })}</span>
      </p>
      {reason && <p>{reason}</p>}
      {(title || body) && (
        <p dir="auto">
          <b>{plain(title ?? '')}</b> {plain(body ?? '')}
        </p>
      )}
      <details>
        <summary>Details</summary>
        <Facts
          of={{
            ...facts,
            Target: plain(found.target ?? ''),
            'User id': plain(found.userId ?? ''),
            Category: plain(found.category ?? ''),
            'Its id': found.id,
            From: file && `${plain(file)}, row ${row}`,
          }}
        />
        {message && <pre>{JSON.stringify(message, null, 2)}</pre>}
      </details>
    </li>
  );
}
