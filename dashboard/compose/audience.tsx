import type { AudienceInfo } from '../../src/contract/audiences.js';
import { plain } from '../../src/report/format.js';
import { ColumnField, encodings } from '../audiences/columns.js';
import { FileField } from '../audiences/file-field.js';
import { CampaignLink } from '../campaigns/table.js';
import { type Polled, usePoll } from '../hooks.js';
import { Button, Check, Choice, Field } from '../ui/forms.js';
import { Card } from '../ui/parts.js';
import { counted, labels } from '../ui/words.js';
import { applies, type Editing, type Filter, fieldOf, takesList } from './composition.js';
import { More } from './more.js';

const sources = { files: 'Files', saved: 'Saved', campaign: 'Campaign', message: 'In the message' };
const outcomeChoices = {
  'failed,expired': 'Failed or expired',
  'failed,expired,unknown': 'Failed, expired or unknown',
  cancelled: 'Cancelled',
  accepted: 'Accepted',
};
const maxCampaignsOffered = 200;
const columnOptions = ['column', 'idColumn', 'localeColumn', 'zoneColumn', 'priorityColumn'] as const;
const operators = {
  '=': 'is',
  '!=': 'is not',
  in: 'is one of',
  'not in': 'is none of',
  '>': 'is above',
  '>=': 'is at least',
  '<': 'is below',
  '<=': 'is at most',
};

/** One that was chosen earlier stays in the list even if it has gone, since it is still what would be asked for. */
function choicesOf(chosen: string, choices: [string, string][]): [string, string][] {
  const isListed = chosen === '' || choices.some(([value]) => value === chosen);
  return [['', 'Choose one'], ...choices, ...(isListed ? [] : [[chosen, plain(chosen)] as [string, string]])];
}

interface AudienceProps extends Editing {
  audiences: Polled<AudienceInfo[]>;
  columns: string[];
}

export function AudienceCard({ audiences, columns, ...editing }: AudienceProps) {
  const { composition, change } = editing;
  const { source, files, saved } = composition;
  const known = (audiences.data ?? []).map(({ name, sendable }): [string, string] => [
    name,
    `${plain(name)} (${counted(sendable, 'recipient')})`,
  ]);
  return (
    <Card
      title="1. Audience"
      aside={
        <Choice
          label="Audience from"
          value={source}
          options={sources}
          onPick={(picked) => change({ source: picked })}
        />
      }
    >
      {source === 'files' && (
        <FileField
          label="Audience files"
          name="to"
          files={files}
          onEdit={(chosen) => change({ files: chosen })}
          hint="CSV, Excel, JSON, Parquet or one token on each line. Duplicates and known dead tokens are skipped."
        />
      )}
      {source === 'saved' && (
        <Field
          label="Saved audience"
          name="to"
          value={saved}
          options={choicesOf(saved, known)}
          onEdit={(name) => change({ saved: name })}
          hint={audiences.error ?? (known.length === 0 ? 'None is saved yet. Save one under Audiences.' : undefined)}
        />
      )}
      {source === 'campaign' && <EarlierCampaign {...editing} />}
      {source === 'message' ? (
        <p>Write the message as JSON, with its own token, fid, topic or condition.</p>
      ) : (
        <Narrowing {...editing} columns={columns} />
      )}
    </Card>
  );
}

function useRecentCampaigns() {
  const { data = [], error } = usePoll((call) => call.campaigns({ limit: maxCampaignsOffered }), 30_000);
  return { known: data.map(({ id }): [string, string] => [id, plain(id)]), error };
}

function LeftOutCampaigns({ chosen, onEdit }: { chosen: string[]; onEdit(chosen: string[]): void }) {
  const { known, error } = useRecentCampaigns();
  return (
    <div>
      <Field
        label={labels.excludeCampaigns}
        name="excludeCampaigns"
        value=""
        options={[['', 'Add a campaign'], ...known.filter(([id]) => !chosen.includes(id))]}
        onEdit={(id) => id && onEdit([...chosen, id])}
        hint={error ?? 'Everyone whom they have reached or still will, on any of their devices.'}
      />
      <ul class="files">
        {chosen.map((id) => (
          <li key={id}>
            <CampaignLink id={id} />
            <Button
              tone="quiet"
              aria-label={`Remove ${plain(id)}`}
              onClick={() => onEdit(chosen.filter((other) => other !== id))}
            >
              Remove
            </Button>
          </li>
        ))}
      </ul>
    </div>
  );
}

function EarlierCampaign({ composition: { campaign, outcomes, includeMaybeSent }, change }: Editing) {
  const { known, error } = useRecentCampaigns();
  return (
    <>
      <div class="fields">
        <Field
          label="Earlier campaign"
          name="to"
          value={campaign}
          options={choicesOf(campaign, known)}
          onEdit={(id) => change({ campaign: id })}
          hint={error}
        />
        <Field
          label="Its rows that ended as"
          name="outcomes"
          value={outcomes}
          options={outcomeChoices}
          onEdit={(picked) => change({ outcomes: picked })}
        />
      </div>
      <Check
        label={labels.includeMaybeSent}
        name="includeMaybeSent"
        hint="They may see it twice."
        checked={includeMaybeSent}
        onEdit={(checked) => change({ includeMaybeSent: checked })}
      />
    </>
  );
}

function Narrowing({ columns, ...editing }: Editing & { columns: string[] }) {
  const { composition, change } = editing;
  const { filters, exclude, excludeCampaigns, options } = composition;
  const reading = [...columnOptions, 'encoding', 'expectRows'] as const;
  const shown = reading.filter((name) => applies(name, composition));
  return (
    <>
      <More title="Filters and exclusions" values={[...filters, ...exclude, ...excludeCampaigns]}>
        <Filters filters={filters} columns={columns} onEdit={(edited) => change({ filters: edited })} />
        <FileField
          label={labels.exclude}
          name="exclude"
          files={exclude}
          onEdit={(chosen) => change({ exclude: chosen })}
          hint="Files of tokens, or of your own ids."
        />
        <LeftOutCampaigns chosen={excludeCampaigns} onEdit={(chosen) => change({ excludeCampaigns: chosen })} />
      </More>
      <More title="Columns" values={shown.map((name) => options[name])}>
        <div class="fields">
          {shown.map((name) => {
            const field = fieldOf(name, editing);
            if (name === 'encoding') return <Field key={name} {...field} options={encodings} />;
            if (name === 'expectRows') return <Field key={name} {...field} placeholder="such as 90000..110000" />;
            const unset = name === 'priorityColumn' ? 'None' : 'Found by itself';
            return <ColumnField key={name} {...field} columns={columns} placeholder={unset} />;
          })}
        </div>
      </More>
    </>
  );
}

function Filters({ filters, columns, onEdit }: { filters: Filter[]; columns: string[]; onEdit(all: Filter[]): void }) {
  function rowOf(filter: Filter, at: number) {
    const part = (key: keyof Filter) => ({
      value: filter[key],
      onEdit: (value: string) => onEdit(filters.with(at, { ...filter, [key]: value })),
    });
    return (
      <div key={at} class="row">
        <ColumnField
          {...part('column')}
          label={at === 0 ? labels.where : 'And'}
          name="whereColumn"
          required
          columns={columns}
          placeholder="A column"
        />
        <Field {...part('operator')} label="Test" name="whereOperator" options={operators} />
        <Field
          {...part('value')}
          label="Value"
          name={at === 0 ? 'where' : 'whereValue'}
          placeholder={takesList(filter) ? 'such as pro, team' : 'One value'}
        />
        <Button tone="quiet" aria-label={`Remove filter ${at + 1}`} onClick={() => onEdit(filters.toSpliced(at, 1))}>
          Remove
        </Button>
      </div>
    );
  }
  return (
    <>
      {filters.map(rowOf)}
      <div class="row">
        <Button onClick={() => onEdit([...filters, { column: '', operator: '=', value: '' }])}>Add a filter</Button>
      </div>
    </>
  );
}
