import { type AuditEntry, auditKeptDays } from '../src/contract/audit.js';
import { formatDateTime, formatDuration, plain } from '../src/report/format.js';
import { linkTo } from './address.js';
import { usePoll } from './hooks.js';
import { Button, Field, Form, textOf } from './ui/forms.js';
import { Card, Empty, Loaded, Page, Table } from './ui/parts.js';
import { localZone } from './ui/words.js';

const pageSize = 100;
const recentCount = 5;
const timeName = /^(from|to|.*At)Ms$/;

const actions = new Map(
  Object.entries({
    launch: 'Launched',
    approve: 'Approved',
    pause: 'Paused',
    resume: 'Resumed',
    cancel: 'Cancelled',
    setRate: 'Changed the rate',
    amend: 'Corrected the message',
    deleteCampaign: 'Deleted a campaign',
    addAudience: 'Saved an audience',
    removeAudience: 'Removed an audience',
    suppress: 'Added opt-outs',
    unsuppress: 'Removed opt-outs',
    erase: 'Erased people',
    setCap: 'Set a frequency cap',
    removeCaps: 'Removed a frequency cap',
    clearDeadTokens: 'Cleared dead tokens',
    setControls: 'Changed settings',
    startRollout: 'Started a rollout',
    steerRollout: 'Steered the rollout',
    clearRollout: 'Cleared the rollout',
    keepResults: 'Changed how long results are kept',
    addKey: 'Made a key',
    revokeKey: 'Revoked a key',
    copyStore: 'Moved the store here',
    cancelStoreCopy: 'Gave up moving the store',
    markStoreRestored: 'Restored a backup',
    lookup: 'Looked someone up',
    export: 'Exported',
    failedSignIn: 'Failed to sign in',
  }),
);

function actionOf({ action, details: { paused } }: AuditEntry): string {
  if (action === 'setControls' && paused !== undefined) return paused ? 'Paused everything' : 'Resumed everything';
  return actions.get(action) ?? plain(action);
}

const timeOf = ({ at }: AuditEntry) => formatDateTime(Date.parse(at), { seconds: true });

/** `denyTopics` → `deny topics`, and `fromMs` → `from` */
const nameInWords = (name: string) => name.replace(/Ms$/, '').replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** Details differ by action, so they are shown by their own names. A name such as `fromMs` holds a time, and any other in `Ms` a span. */
function inWords(value: unknown, name = ''): string {
  if (Array.isArray(value)) return value.map((item) => inWords(item)).join('; ') || 'none';
  if (value === null) return 'none';
  if (typeof value === 'object')
    return (
      Object.entries(value)
        // A draft's id is for the server to find a launch by.
        .filter(([key]) => key !== 'draft')
        .map(([key, item]) => `${nameInWords(key)}: ${inWords(item, key)}`)
        .join(', ')
    );
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (typeof value !== 'number') return plain(String(value));
  if (timeName.test(name)) return formatDateTime(value);
  return name.endsWith('Ms') ? formatDuration(value) : value.toLocaleString('en-US');
}

export function AuditPage({ params }: { params: URLSearchParams }) {
  const given = (name: string) => params.get(name) ?? undefined;
  const filter = { actor: given('actor'), action: given('action'), subject: given('subject') };
  const before = Number(given('before')) || undefined;
  const polled = usePoll((call) => call.audit({ ...filter, before, limit: pageSize }), 5000, [String(params)]);
  const oldest = polled.data?.[pageSize - 1];
  function apply(form: FormData) {
    location.hash = linkTo('audit', {
      actor: textOf(form, 'actor'),
      action: textOf(form, 'action'),
      subject: textOf(form, 'subject'),
    });
  }
  return (
    <Page
      title="Audit log"
      aside={
        <span class="hint">
          Kept for {auditKeptDays} days. Times are in {localZone}
        </span>
      }
    >
      <Card title="Who did what" aside={String(params) && <a href="#/audit">Show the newest of all</a>}>
        <Form key={String(params)} class="row" onSubmit={apply}>
          <Field label="By" name="actor" defaultValue={filter.actor} placeholder="A key, a person, or user@host" />
          <Field
            label="Action"
            name="action"
            defaultValue={filter.action}
            options={{ '': 'Any', ...Object.fromEntries(actions) }}
          />
          <Field
            label="Subject"
            name="subject"
            defaultValue={filter.subject}
            placeholder="A campaign, audience or key"
          />
          <Button type="submit">Filter</Button>
        </Form>
        <Loaded from={polled}>
          {(entries) =>
            entries.length === 0 ? (
              <Empty>No such change is recorded.</Empty>
            ) : (
              <Table
                columns={['Action', 'Subject', 'By', 'When', 'Details']}
                rows={entries.map((entry) => ({
                  key: entry.id,
                  cells: [
                    <b key="action" class="unbroken">
                      {actionOf(entry)}
                    </b>,
                    <a key="subject" href={linkTo('audit', { subject: entry.subject })}>
                      {plain(entry.subject)}
                    </a>,
                    <span key="by" class="name">
                      {plain(entry.actor)}
                    </span>,
                    timeOf(entry),
                    <p key="details" class="hint long">
                      {inWords(entry.details) || '-'}
                    </p>,
                  ],
                }))}
              />
            )
          }
        </Loaded>
        {oldest && <a href={linkTo('audit', { ...filter, before: String(oldest.id) })}>Older changes</a>}
      </Card>
    </Page>
  );
}

/** The latest changes to one campaign. */
export function RecentChanges({ subject }: { subject: string }) {
  const entries = usePoll((call) => call.audit({ subject, limit: recentCount }), 5000, [subject]).data;
  if (!entries?.length) return null;
  return (
    <Card title="Latest changes" aside={<a href={linkTo('audit', { subject })}>All its changes</a>}>
      <ol class="timeline">
        {entries.map((entry) => (
          <li key={entry.id}>
            <b>{actionOf(entry)}</b>{' '}
            <span class="hint">
              {timeOf(entry)}, by {plain(entry.actor)}
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}
