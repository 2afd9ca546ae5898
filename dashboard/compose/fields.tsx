import { useState } from 'preact/hooks';
import { plain } from '../../src/report/format.js';
import { usePoll } from '../hooks.js';
import { Check, Choice, Field } from '../ui/forms.js';
import { Card } from '../ui/parts.js';
import { counted, localZone } from '../ui/words.js';

const sources = { files: 'Upload', saved: 'Saved', message: 'In the message' };

export function AudienceFields() {
  const [source, setSource] = useState<keyof typeof sources>('files');
  const audiences = usePoll((call) => call.audiences(), 30_000);
  const saved = audiences.data ?? [];
  return (
    <Card
      title="1. Audience"
      aside={<Choice label="Audience from" value={source} options={sources} onPick={setSource} />}
    >
      {source === 'files' && (
        <Field
          label="Audience files"
          name="files"
          type="file"
          multiple
          required
          hint="CSV, Excel, JSON or one token on each line. Duplicates and known dead tokens are skipped."
        />
      )}
      {source === 'saved' && (
        <Field
          label="Saved audience"
          name="saved"
          required
          options={Object.fromEntries(
            saved.map(({ name, sendable }) => [name, `${plain(name)} (${counted(sendable, 'recipient')})`]),
          )}
          hint={
            audiences.error ?? (saved.length === 0 ? 'None is saved yet. The CLI and the API can save one.' : undefined)
          }
        />
      )}
      {source === 'message' && <p>Write the message as JSON, with its own token, fid, topic or condition.</p>}
      <details>
        <summary>Columns, filters and exclusions</summary>
        <div class="fields">
          <Field label="Target column" name="column" placeholder="found by itself" />
          <Field label="Your id column" name="idColumn" />
          <Field label="Locale column" name="localeColumn" />
          <Field label="Zone column" name="zoneColumn" />
          <Field
            label="Only rows where"
            name="where"
            rows={2}
            code
            placeholder="plan=pro"
            hint="One filter on each line."
          />
          <Field label="Leave out the targets in" name="exclude" type="file" multiple />
        </div>
      </details>
    </Card>
  );
}

const forms = { simple: 'Simple', json: 'JSON', rows: 'In the audience' };
const example = JSON.stringify({ notification: { title: 'Hello', body: '…' }, data: { screen: 'offers' } }, null, 2);

export function MessageFields() {
  const [form, setForm] = useState<keyof typeof forms>('simple');
  // The form not in use is disabled rather than removed, so that its text is there on coming back.
  const shownFor = (mine: typeof form) => ({ class: 'stack', hidden: form !== mine, disabled: form !== mine });
  return (
    <Card title="2. Message" aside={<Choice label="Message as" value={form} options={forms} onPick={setForm} />}>
      <fieldset {...shownFor('simple')}>
        <Field label="Title" name="title" required />
        <Field label="Body" name="body" rows={3} hint="Write {{ name }} for a row's value in the column “name”." />
      </fieldset>
      <fieldset {...shownFor('json')}>
        <Field
          label="Message JSON"
          name="json"
          rows={9}
          code
          required
          placeholder={example}
          hint="FCM's own JSON, or the Admin SDK's shape."
        />
      </fieldset>
      {form === 'rows' && <p>Each record of the uploaded JSON is a whole message, with its own target.</p>}
    </Card>
  );
}

export function OptionFields() {
  return (
    <Card title="3. Options">
      <div class="fields">
        <Field label="Campaign name" name="id" placeholder="made up if empty" hint="A name is sent once, for good." />
        <Field
          label="Priority"
          name="priority"
          options={{ '': 'Usual (bulk for an audience)', bulk: 'Bulk', normal: 'Normal', urgent: 'Urgent' }}
        />
        <Field label="Start at" name="at" type="datetime-local" hint={`In ${localZone}. Empty means now.`} />
        <Field label="Expires after" name="expires" placeholder="such as 2h" />
        <Field label="Spread over" name="spread" placeholder="such as 5m" />
        <Field label="Or at most, a second" name="rate" type="number" />
      </div>
      <Check label="Dry run" name="dryRun" hint="FCM checks each message and delivers none." />
      <details>
        <summary>Local time and repeats</summary>
        <div class="stack">
          <div class="fields">
            <Field label="Local time of day" name="atLocal" type="time" hint="In each recipient's zone." />
            <Field label="Night hours" name="nightHours" placeholder="such as 22:00-08:00" />
            <Field label="Zone for rows with none" name="defaultZone" placeholder="such as Europe/Paris" />
          </div>
          <Check label="At most once" name="atMostOnce" hint="Never resend after an unclear answer." />
          <Check label="Skip incomplete rows" name="skipMissing" hint="Those that lack a value the message needs." />
          <Check label="Send again" name="again" hint="Even if the same campaign is recent or unfinished." />
        </div>
      </details>
    </Card>
  );
}
