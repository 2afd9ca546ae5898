import { type AudienceSource, compileWhere, type Where } from '../audience/index.js';
import type { Duration } from '../contract/duration.js';
import { invalid } from '../contract/errors.js';
import { readLane, readName, readRate, readSpanMs } from '../contract/readers.js';
import { checkKeys, flag, instantMs, minuteOfDay, optional, text } from '../contract/values.js';
import { loadTemplate, type Template } from '../message/template.js';
import { bulkLane, type Lane, normalLane } from '../policy/lanes.js';
import type { Night } from '../policy/local-time.js';
import type { Outcome } from '../store/schema.js';

export type AudienceInput =
  | AudienceSource
  | { saved: string }
  /** An earlier campaign's rows. Those that may have been sent are left out of any outcome but `accepted`, unless asked for. */
  | { campaign: string; outcomes: Outcome[]; includeMaybeSent?: boolean };

export interface CampaignOptions {
  /** With an id, a campaign is sent once, for good. */
  id?: string;
  /** Start a new campaign even though the same one is recent or unfinished. */
  again?: boolean;
  priority?: Lane;
  /** The most requests a second. */
  rate?: number;
  spread?: Duration;
  at?: string | Date;
  /** A time of day such as `09:00`, in each recipient's zone. */
  atLocal?: string;
  /** Local hours in which nothing goes out, such as `22:00-08:00`. */
  nightHours?: string;
  /** For rows with no known zone. Without it they follow the audience's most common zone. */
  defaultZone?: string;
  expires?: Duration;
  atMostOnce?: boolean;
  dryRun?: boolean;
  column?: string;
  idColumn?: string;
  localeColumn?: string;
  zoneColumn?: string;
  priorityColumn?: string;
  /** Filters such as `plan=pro`, all of which must hold. */
  where?: string[];
  /** Files of targets to leave out. */
  exclude?: string[];
  /** Skip rows that lack a value which the message needs. Without it, such a row stops the campaign from starting. */
  skipMissing?: boolean;
}

export interface CampaignRequest extends CampaignOptions {
  /** Absent when `to` holds whole messages, each with its own target. */
  message?: unknown;
  /** Absent when the message names its own target. */
  to?: AudienceInput;
}

function night(value: unknown): Night {
  const [from, to, extra] = String(value).split(/[-–]/);
  if (to === undefined || extra !== undefined) throw invalid('write it like 22:00-08:00');
  return { fromMinute: minuteOfDay(from), toMinute: minuteOfDay(to) };
}

const texts = (value: unknown) => (Array.isArray(value) ? value : [value]).map(text);

const readers = {
  id: readName,
  again: flag,
  priority: readLane,
  rate: readRate,
  spread: readSpanMs,
  at: instantMs,
  atLocal: minuteOfDay,
  nightHours: night,
  defaultZone: text,
  expires: readSpanMs,
  atMostOnce: flag,
  dryRun: flag,
  column: text,
  idColumn: text,
  localeColumn: text,
  zoneColumn: text,
  priorityColumn: text,
  where: (value: unknown) => compileWhere(texts(value)),
  exclude: texts,
  skipMissing: flag,
} satisfies Record<keyof CampaignOptions, unknown>;

/** A request that has been checked. Times and spans are milliseconds, and `priority` is a lane's index. */
export type CheckedRequest = { [Key in keyof typeof readers]?: ReturnType<(typeof readers)[Key]> } & {
  priority: number;
  dryRun: boolean;
  where?: Where;
  template: Template | undefined;
  to: AudienceInput | undefined;
  /** The options given that say when and how it goes, by flag. */
  terms: Record<string, string>;
  /** Loaded only for a campaign that goes by local time. */
  zones: typeof import('../policy/local-time.js') | undefined;
};

const flagOf = (key: string) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
const termKeys = [
  'priority',
  'priorityColumn',
  'spread',
  'atLocal',
  'nightHours',
  'defaultZone',
  'zoneColumn',
  'expires',
] as const;

export async function checkRequest({ message, to, ...options }: CampaignRequest): Promise<CheckedRequest> {
  checkKeys('an option of a campaign', options, Object.keys(readers));
  const read: Partial<CheckedRequest> = Object.fromEntries(
    Object.entries(readers).map(([key, reader]) => [
      key,
      optional<unknown>(flagOf(key), options[key as keyof CampaignOptions], reader),
    ]),
  );
  const template = message === undefined ? undefined : await loadTemplate(message);
  if (template?.target && to)
    throw invalid(
      `The message names its own ${template.target.kind}, and an audience was given too. Remove one of them`,
    );
  if (!template?.target && !to)
    throw invalid('There is no one to send to: give an audience, or a token, fid, topic or condition in the message');
  if (read.rate !== undefined && read.spread !== undefined) throw invalid('Give a rate or a spread, not both');
  if (read.id !== undefined && read.again)
    throw invalid('A campaign with an id is sent once. To send it again, give a new id');

  if (to && ('saved' in to || 'campaign' in to) && (read.column ?? read.idColumn) !== undefined)
    throw invalid(
      '--column and --id-column are for reading files. These rows keep the ones that they were stored with',
    );

  const zones = read.atLocal !== undefined || read.nightHours ? await import('../policy/local-time.js') : undefined;
  if (!zones && (read.zoneColumn ?? read.defaultZone))
    throw invalid('A zone only matters with --at-local or --night-hours');
  const defaultZone = read.defaultZone && zones?.parseZone(read.defaultZone);
  if (read.defaultZone && !defaultZone)
    throw invalid(`default-zone: "${read.defaultZone}" is not a zone such as Europe/Paris or +05:30`);
  const priority = read.priority ?? (to ? bulkLane : normalLane);
  return {
    ...read,
    defaultZone,
    priority,
    dryRun: read.dryRun === true || template?.validateOnly === true,
    template,
    to,
    terms: Object.fromEntries(
      termKeys.flatMap((key) => (read[key] === undefined ? [] : [[flagOf(key), JSON.stringify(read[key])]])),
    ),
    zones,
  };
}
