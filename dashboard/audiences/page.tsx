import { useState } from 'preact/hooks';
import type { AudienceInfo } from '../../src/contract/audiences.js';
import { skipReasonWords } from '../../src/contract/skip-reasons.js';
import { userIdWords } from '../../src/contract/user-ids.js';
import { formatCount, formatDateTime, plain } from '../../src/report/format.js';
import { linkTo } from '../address.js';
import { FieldError, useApi } from '../api.js';
import { useAction, useCommand, usePoll } from '../hooks.js';
import { useKept } from '../kept.js';
import { IfAllowed } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Button, Check, Feedback, Field, Form } from '../ui/forms.js';
import { Card, Empty, Loaded, Page, Table } from '../ui/parts.js';
import { counted, labels } from '../ui/words.js';
import { ColumnField, encodings, useFileColumns } from './columns.js';
import { FileField } from './file-field.js';
import { type ChosenFile, withUploads } from './uploads.js';

export const useAudiences = () => usePoll((call) => call.audiences(), 10_000);

export function AudiencesPage() {
  const polled = useAudiences();
  return (
    <Page title="Audiences" aside={<span class="hint">A campaign to a saved audience needs no upload</span>}>
      <Card title="Saved audiences">
        <Loaded from={polled}>
          {(audiences) =>
            audiences.length === 0 ? <Empty>None is saved yet.</Empty> : <AudienceTable audiences={audiences} />
          }
        </Loaded>
      </Card>
      <IfAllowed to="addAudience">
        <SaveAudience saved={polled.data ?? []} />
      </IfAllowed>
    </Page>
  );
}

function AudienceTable({ audiences }: { audiences: AudienceInfo[] }) {
  const api = useApi();
  const action = useCommand();
  const rowOf = ({ name, savedAtMs, sendable, skipped, columns, userIds }: AudienceInfo) => ({
    key: name,
    cells: [
      <b key="name">{plain(name)}</b>,
      <>
        {formatCount(sendable)}
        {Object.entries(skipped).map(([reason, count]) => (
          <p key={reason} class="hint">
            without {formatCount(count)} {skipReasonWords(reason)}
          </p>
        ))}
      </>,
      <>
        <p class="clamp">{plain(columns.join(', ')) || 'Only targets'}</p>
        <p class="hint">User ids: {plain(userIdWords(userIds))}</p>
      </>,
      formatDateTime(savedAtMs),
      <IfAllowed to="removeAudience" key="actions">
        <div class="row end">
          <a class="button" href={linkTo('send', { saved: name })} aria-label={`Send to ${plain(name)}`}>
            Send
          </a>
          <Confirm
            label="Remove"
            aria-label={`Remove ${plain(name)}`}
            tone="danger"
            question={`Remove “${plain(name)}”?`}
            yes="Remove the audience"
            busy={action.busy}
            onConfirm={() => action.run(() => api.call.removeAudience(name))}
          >
            Campaigns that have started keep their rows. A job that sends to it by name will fail.
          </Confirm>
        </div>
      </IfAllowed>,
    ],
  });
  return (
    <>
      <Table
        columns={['Name', 'Recipients', 'Columns', 'Saved', 'Action']}
        figuresFrom={4}
        rows={audiences.map(rowOf)}
      />
      <Feedback of={action} />
    </>
  );
}

const columnOptions = ['column', 'idColumn', 'localeColumn', 'zoneColumn'] as const;
const blank = {
  name: '',
  files: [] as ChosenFile[],
  force: false,
  options: {} as Partial<Record<(typeof columnOptions)[number] | 'encoding', string>>,
};

function SaveAudience({ saved }: { saved: AudienceInfo[] }) {
  const api = useApi();
  const action = useAction();
  const [doing, say] = useState('');
  const [{ name, files, force, options }, change] = useKept('audience', blank);
  const columns = useFileColumns(files, options.encoding);
  const replaced = saved.find((audience) => audience.name === name.trim());
  const fieldFor = (option: keyof typeof options) => ({
    name: option,
    label: labels[option],
    value: options[option] ?? '',
    onEdit: (value: string) => change({ options: { ...options, [option]: value || undefined } }),
  });
  async function save() {
    if (files.length === 0) throw new FieldError('Choose the files to save.', 'files');
    const made = await withUploads(
      api,
      async (upload) =>
        api.call.addAudience(name.trim(), { uploads: await upload(files, 'files') }, { ...options, force }),
      say,
    ).finally(() => say(''));
    change(blank);
    return `Saved “${plain(made.name)}”, with ${counted(made.sendable, 'recipient')}.`;
  }
  return (
    <Card title="Save an audience">
      <Form action={action} onSubmit={() => action.run(save)}>
        <div class="columns">
          <FileField
            label="Audience files"
            name="files"
            files={files}
            onEdit={(chosen) => change({ files: chosen })}
            hint="Every column is kept, for whatever message comes later."
          />
          <div class="stack">
            <Field
              label="Name"
              name="name"
              required
              value={name}
              onEdit={(typed) => change({ name: typed, force: false })}
              hint={
                replaced && `This replaces the one of that name, which has ${counted(replaced.sendable, 'recipient')}.`
              }
            />
            {replaced && (
              <Check
                label={labels.force}
                name="force"
                hint="Under half its size is taken for a failed export."
                checked={force}
                onEdit={(checked) => change({ force: checked })}
              />
            )}
          </div>
        </div>
        <details>
          <summary>Columns</summary>
          <div class="fields">
            {columnOptions.map((option) => (
              <ColumnField key={option} {...fieldFor(option)} columns={columns} placeholder="Found by itself" />
            ))}
            <Field {...fieldFor('encoding')} options={encodings} />
          </div>
        </details>
        <Feedback of={action} />
        <div class="row end">
          <span class="hint">{doing}</span>
          <Button type="submit" tone="primary" busy={action.busy}>
            {replaced ? 'Replace the audience' : 'Save the audience'}
          </Button>
        </div>
      </Form>
    </Card>
  );
}
