// What the Send page holds, as it was typed, and the request that it stands for.

import { type CampaignOptions, campaignOptions } from '../../src/contract/campaign-options.js';
import { type FilterOperator, writeFilter } from '../../src/contract/filters.js';
import type { CampaignBody } from '../../src/contract/rest/api.js';
import type { Outcome } from '../../src/contract/states.js';
import { FieldError } from '../api.js';
import type { ChosenFile, UploadFiles } from '../audiences/uploads.js';
import { messageFrom } from '../ui/forms.js';
import { labels } from '../ui/words.js';

export interface Filter {
  column: string;
  /** An operator, or `in` or `not in` for several values with commas between. */
  operator: string;
  value: string;
}

const listOperators: Record<string, FilterOperator> = { in: '=', 'not in': '!=' };

export const takesList = ({ operator }: Filter) => operator in listOperators;

function textOf(filter: Filter): string {
  const { column, operator, value } = filter;
  const values = (takesList(filter) ? value.split(',') : [value]).map((text) => text.trim());
  return writeFilter({ column, operator: listOperators[operator] ?? (operator as FilterOperator), values });
}

/** The options that have a field of their own. */
export type OptionName = Exclude<keyof typeof campaignOptions, 'where' | 'exclude' | 'excludeCampaigns'>;

export interface Composition {
  source: 'files' | 'saved' | 'campaign' | 'message';
  files: ChosenFile[];
  saved: string;
  /** An earlier campaign, and the outcomes of the rows to take from it, with commas between. */
  campaign: string;
  outcomes: string;
  includeMaybeSent: boolean;
  filters: Filter[];
  exclude: ChosenFile[];
  excludeCampaigns: string[];
  editor: 'simple' | 'json' | 'rows';
  /** The message. Both editors work on this one text. */
  json: string;
  /** A ticked box is any text. */
  options: Partial<Record<OptionName, string>>;
  /** The day of `atLocal`, if it is not simply the next. */
  localDate: string;
}

export interface Editing {
  composition: Composition;
  change(changes: Partial<Composition>): void;
}

export const blank: Composition = {
  source: 'files',
  files: [],
  saved: '',
  campaign: '',
  outcomes: 'failed,expired',
  includeMaybeSent: false,
  filters: [],
  exclude: [],
  excludeCampaigns: [],
  editor: 'simple',
  json: '',
  options: {},
  localDate: '',
};

const fileOptions: OptionName[] = ['column', 'encoding', 'expectRows'];
const rowOptions: OptionName[] = ['idColumn', 'localeColumn', 'zoneColumn', 'priorityColumn'];

/** An option that means nothing for the audience chosen is neither shown nor sent. */
export function applies(name: OptionName, { source, exclude }: Composition): boolean {
  if (source === 'message') return !fileOptions.includes(name) && !rowOptions.includes(name);
  return source === 'files' || !fileOptions.includes(name) || (name === 'encoding' && exclude.length > 0);
}

/** What a `Field` needs to edit an option. */
export function fieldOf(name: OptionName, { composition: { options }, change }: Editing) {
  const onEdit = (value: string) => change({ options: { ...options, [name]: value } });
  return { name, label: labels[name], value: options[name] ?? '', onEdit };
}

/** The same for a `Check`. */
export function checkOf(name: OptionName, editing: Editing) {
  const { value, onEdit, ...named } = fieldOf(name, editing);
  return { ...named, checked: value !== '', onEdit: (checked: boolean) => onEdit(checked ? 'on' : '') };
}

/** The kind of each option says how its text is read. */
function optionsOf(composition: Composition): CampaignOptions {
  const given = (Object.keys(composition.options) as OptionName[]).flatMap((name): [OptionName, unknown][] => {
    const text = composition.options[name]?.trim();
    if (!text || !applies(name, composition)) return [];
    const { type } = campaignOptions[name].schema;
    return [[name, type === 'boolean' || (type === 'number' ? Number(text) : text)]];
  });
  const options: CampaignOptions = Object.fromEntries(given);
  const { localDate } = composition;
  if (localDate && !options.atLocal) throw new FieldError('Give the time of day for that date.', 'atLocal');
  // The field has no zone, so this takes it as the browser's.
  const at = options.at && new Date(options.at);
  return { ...options, at, atLocal: localDate ? `${localDate}T${options.atLocal}` : options.atLocal };
}

export function messageOf({ editor, json }: Composition): unknown {
  if (editor === 'rows') return undefined;
  if (json.trim() === '') throw new FieldError('Write the message first.', 'message');
  return messageFrom(json);
}

export function hasAudience({ source, files, saved, campaign }: Composition): boolean {
  return Boolean({ files: files.length, saved, campaign, message: true }[source]);
}

async function audienceOf(composition: Composition, upload: UploadFiles): Promise<Partial<CampaignBody>> {
  const { source, files, saved, campaign, outcomes, includeMaybeSent, filters, exclude, excludeCampaigns } =
    composition;
  if (source === 'message') return {};
  const narrowing = {
    where: filters.length > 0 ? filters.map(textOf) : undefined,
    exclude: exclude.length > 0 ? await upload(exclude, 'exclude') : undefined,
    excludeCampaigns: excludeCampaigns.length > 0 ? excludeCampaigns : undefined,
  };
  if (source === 'saved') return { ...narrowing, to: { saved } };
  if (source === 'files') return { ...narrowing, to: { uploads: await upload(files, 'to') } };
  return { ...narrowing, to: { campaign, outcomes: outcomes.split(',') as Outcome[], includeMaybeSent } };
}

export async function requestOf(composition: Composition, upload: UploadFiles): Promise<CampaignBody> {
  if (!hasAudience(composition)) throw new FieldError('Choose who it goes to.', 'to');
  // Mistakes that need no server to find are reported before a long upload.
  const typed = { message: messageOf(composition), ...optionsOf(composition) };
  return { ...typed, ...(await audienceOf(composition, upload)) };
}
