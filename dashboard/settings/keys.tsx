import { useRef, useState } from 'preact/hooks';
import type { KeyInfo, KeyOptions, KeyScope, NewKey } from '../../src/contract/keys.js';
import { lanes } from '../../src/contract/states.js';
import { formatDateTime, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction, useCommand, useFocusOnMount, usePoll } from '../hooks.js';
import { useRights } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Check, Feedback, Field, Form, textOf } from '../ui/forms.js';
import { Badge, Card, Empty, Loaded, Notice, Table } from '../ui/parts.js';
import { labels, titled } from '../ui/words.js';

const scopes: Record<KeyScope, string> = {
  send: 'Send single messages',
  campaigns: 'Launch and steer campaigns',
  read: 'Read everything',
  metrics: 'Read the metrics',
  admin: 'Do everything',
};
const laneChoices = { '': 'The usual', ...Object.fromEntries(lanes.map((lane) => [lane, titled(lane)])) };

const lifetimes = { '': 'Never', '1d': 'In a day', '30d': 'In 30 days', '90d': 'In 90 days', '365d': 'In a year' };

/** Keys belong to the whole store, so only an admin key for every project may see them. */
export function Keys() {
  const { scope, projects } = useRights();
  if (scope !== 'admin' || projects) return null;
  return (
    <Card title="API keys" aside={<span class="hint">Keys from a server's variables are not listed</span>}>
      <KeyList />
      <AddKey />
    </Card>
  );
}

function allowanceOf({ scope, priority, denyTopics }: KeyInfo): string {
  return [scopes[scope], priority && `${priority} by default`, denyTopics && 'no topics'].filter(Boolean).join(', ');
}

function Expiry({ atMs }: { atMs: number | undefined }) {
  if (atMs === undefined) return 'Never';
  return atMs <= Date.now() ? <Badge tone="bad">Expired</Badge> : formatDateTime(atMs);
}

function KeyList() {
  const api = useApi();
  const action = useCommand();
  const own = useRights().name;
  const polled = usePoll((call) => call.keys(), 5000);
  const rowOf = (info: KeyInfo) => ({
    key: info.name,
    cells: [
      <b key="name">{info.name}</b>,
      allowanceOf(info),
      plain(info.projects?.join(', ') ?? 'All'),
      `${formatDateTime(info.createdAtMs)}, by ${plain(info.createdBy)}`,
      <Expiry key="expiry" atMs={info.expiresAtMs} />,
      info.lastUsedAtMs === undefined ? 'Not yet' : formatDateTime(info.lastUsedAtMs),
      <Confirm
        key="revoke"
        label="Revoke"
        aria-label={`Revoke ${info.name}`}
        tone="danger"
        question={`Revoke “${info.name}”?`}
        yes="Revoke the key"
        busy={action.busy}
        onConfirm={() => action.run(() => api.call.revokeKey(info.name))}
      >
        Every server on the store refuses it within two seconds, in every project. This cannot be undone.
        {info.name === own && ' You are signed in with it, and will be signed out.'}
      </Confirm>,
    ],
  });
  return (
    <>
      <Loaded from={polled}>
        {(keys) =>
          keys.length === 0 ? (
            <Empty>
              There is no named key. Give each person and program its own, and the audit log says who did what.
            </Empty>
          ) : (
            <Table
              columns={['Name', 'May', 'Projects', 'Made', 'Expires', 'Last used', 'Action']}
              figuresFrom={6}
              rows={keys.map(rowOf)}
            />
          )
        }
      </Loaded>
      <Feedback of={action} />
    </>
  );
}

function AddKey() {
  const api = useApi();
  const action = useAction();
  const [scope, setScope] = useState<KeyScope>('send');
  const [made, setMade] = useState<NewKey>();
  async function add(form: FormData) {
    const options: KeyOptions = {
      scope,
      expires: textOf(form, 'expires'),
      projects: textOf(form, 'projects')
        ?.split(/[\s,]+/)
        .filter(Boolean),
      priority: lanes.find((lane) => lane === form.get('priority')),
      denyTopics: form.has('denyTopics') || undefined,
    };
    setMade(await api.call.addKey(textOf(form, 'keyName') ?? '', options));
    setScope('send');
  }
  if (made) return <MadeKey made={made} onDone={() => setMade(undefined)} />;
  return (
    <Form action={action} onSubmit={(form) => action.run(() => add(form))}>
      <div class="row">
        <Field label="Key name" name="keyName" required />
        <Field label="It may" name="scope" options={scopes} onEdit={(picked) => setScope(picked as KeyScope)} />
        <Field label={labels.projects} name="projects" placeholder="All" />
        <Field label="Expires" name="expires" options={lifetimes} />
        {scope === 'send' && <Field label="Default lane" name="priority" options={laneChoices} />}
        <Button type="submit" busy={action.busy}>
          Make key
        </Button>
      </div>
      {scope === 'send' && (
        <Check label="No topics" name="denyTopics" hint="Refuse its messages to topics and conditions." />
      )}
      <Feedback of={action} />
    </Form>
  );
}

function MadeKey({ made, onDone }: { made: NewKey; onDone(): void }) {
  const action = useAction();
  const secret = useRef<HTMLPreElement>(null);
  async function copy() {
    try {
      await navigator.clipboard.writeText(made.key);
      return 'It is on your clipboard.';
    } catch {
      // Over plain HTTP, a page has no clipboard.
      getSelection()?.selectAllChildren(secret.current as HTMLPreElement);
      throw new Error('The browser does not let this page copy. The key is selected, so copy it with your keyboard.');
    }
  }
  return (
    <div ref={useFocusOnMount<HTMLDivElement>()} tabIndex={-1}>
      <Notice tone="good">
        <div class="stack">
          <p>This is the key “{made.name}”. Copy it now: the store keeps only its hash, so it is never shown again.</p>
          <pre class="secret" ref={secret}>
            {made.key}
          </pre>
          <div class="row">
            <Button tone="primary" onClick={() => action.run(copy)}>
              Copy
            </Button>
            <Button onClick={onDone}>I have copied it</Button>
            <Feedback of={action} />
          </div>
        </div>
      </Notice>
    </div>
  );
}
