// From a request to a campaign: its plan, its draft and its launch.

import { type AudienceInput, type AudienceSource, audienceField, uploadsField } from './audiences.js';
import type { AudienceOrigin, ZonesRead } from './campaign-audience.js';
import { type CampaignOptions, campaignOptions } from './campaign-options.js';
import type { CampaignStatus } from './campaigns.js';
import { operation } from './declare.js';
import * as kinds from './kinds.js';
import type { ListDifference, Repeat, Standing } from './reruns.js';
import type { UserIds } from './user-ids.js';
import type { WireMessage } from './wire-message.js';

export interface Forecast {
  startMs: number;
  /** When 50%, 90% and all of what can be sent in time will have gone. */
  halfMs: number;
  mostMs: number;
  endMs: number;
  peakRate: number;
  /** Recipients whose deadline would come first. */
  expiring: number;
  /** The rate from each time on, as [time, requests a second]. */
  curve: [number, number][];
}

export interface CampaignRequest<Source = AudienceSource> extends CampaignOptions {
  /** Absent when `to` holds whole messages, each with its own target. */
  message?: unknown;
  /** Absent when the message names its own target. */
  to?: AudienceInput<Source>;
}

/** The audience's columns, and what each is read for. A role with several takes each row's value from one of them. */
export interface AudienceColumns {
  /** Every column, or every dotted path in JSON records. Any of them can be given to an option that names a column. */
  all: string[];
  target: string[];
  /** The rows' own ids, which results repeat. User ids are decided apart. */
  id: string[];
  locale: string[];
  zone: string[];
  priority: string[];
}

export interface ColumnsRead extends AudienceColumns {
  /** Those whose values the message uses. */
  message: string[];
  filter: string[];
}

/** The row that the sample was rendered from. The same values and locale beside another token make a test send. */
export interface SampleRow {
  /** As `file:row`. */
  at: string;
  /** What the message uses, by the names that it uses. */
  values: Record<string, unknown>;
  locale?: string;
}

export interface LocaleCount {
  locale: string;
  count: number;
}

export interface LocalesRead {
  /** Each of the message's locales, the commonest first, with any that no row matches. */
  matched: LocaleCount[];
  /** How many rows get the default text. */
  fallbackRows: number;
  /** The commonest locales among those rows, as the audience spells them. Rows with no locale are under `""`. */
  unmatched: LocaleCount[];
}

/** What the messages will look like. */
export interface Preview {
  sample?: WireMessage;
  sampleRow?: SampleRow;
  largest?: { bytes: number; at: string };
  /**
   * How many rows lack each value that the message needs, and the first of them. If the audience has no such column
   * at all, `columns` lists those that it has.
   */
  missing: Record<string, { count: number; at: string; columns?: string[] }>;
}

export interface CampaignPlan extends Preview, Forecast {
  project: string;
  destination: string;
  dryRun: boolean;
  audience: AudienceOrigin;
  total: number;
  /** The rows that are not skipped. */
  sendable: number;
  /** How many would really be sent: `sendable` without any zone that has missed its time or, for a repeat, what is left. */
  toSend: number;
  /** Once it is launched, it waits for a second person, so it starts no sooner than they approve it. */
  needsApproval?: boolean;
  /**
   * About how many of `toSend` would be over a frequency cap at the start, going by what has been sent so far. It is
   * counted for up to 4,000 rows, and estimated from a sample for more. Absent if no cap covers the campaign.
   */
  capped?: number;
  /** When present, the times and the rate are those that a new campaign would have had. */
  repeat?: Repeat;
  /** Absent when the message names its own target. */
  columns?: ColumnsRead;
  /** Where the user ids come from, by which opt-outs, exclusions and lookups find people. */
  userIds: UserIds;
  /** By reason, with the first few places of each. `words` follows a count, as in "3 repeated". */
  skipped: Record<string, { count: number; at: string[]; words: string }>;
  quotaPerMinute: number;
  ceiling: number;
  /** The campaign's own rate limit, from its rate or spread. */
  rate?: number;
  /** Whether quiet windows hold it, and how much later they make it end. */
  quietWindows: boolean;
  quietCostMs: number;
  zones?: ZonesRead;
  /** Present if the message has `locales`. */
  locales?: LocalesRead;
  /** The quota a minute that its deadline or spread would take, when today's is too low and a higher one would do. */
  quotaNeeded?: number;
  /** What will go wrong unless something is changed. */
  warnings: string[];
  advice: string[];
}

export interface Prepared {
  /** For `launch` or `discard`, one of which must follow. */
  draft: string;
  plan: CampaignPlan;
  /**
   * The campaign that launching would carry on with, in place of a new one.
   * One that has ended, or that a person has paused, is left as it is.
   */
  earlier?: CampaignStatus;
  difference?: ListDifference;
}

export interface Launched {
  status: CampaignStatus;
  /** It is an earlier campaign, and no new one was made. */
  resumed: boolean;
  difference?: ListDifference;
}

export const requestFields = {
  message: kinds.message,
  to: audienceField,
  ...campaignOptions,
  exclude: uploadsField,
};

export const draftOperations = {
  /** What would happen. It reads the audience, leaves nothing in the store and sends nothing to FCM. */
  plan: operation<(request: CampaignRequest) => Promise<CampaignPlan>>({
    route: 'POST /api/plans',
    summary: 'What a campaign would do. Nothing is sent',
    scope: 'campaigns',
    changes: false,
    options: requestFields,
    large: true,
  }),
  /** Reads the audience whole into the store. Nothing is sent before `launch`. */
  prepare: operation<(request: CampaignRequest) => Promise<Prepared>>({
    route: 'POST /api/drafts',
    summary: 'Store a campaign, to launch or discard',
    scope: 'campaigns',
    changes: false,
    options: requestFields,
    large: true,
    statuses: [201],
  }),
  /** Launching the draft leaves these as they are, so whoever is in both gets the message twice. */
  standingBeside: operation<(draft: string) => Promise<Standing[]>>({
    route: 'GET /api/drafts/:id/standing',
    summary: "The unfinished campaigns that have a draft's message for some of its devices",
    scope: 'campaigns',
    changes: false,
    args: { id: kinds.text },
    replyField: 'standing',
  }),
  /** Hands the campaign to the store, or carries on with the same earlier one. */
  launch: operation<(draft: string) => Promise<Launched>>({
    route: 'POST /api/drafts/:id/launch',
    summary: 'Start a draft',
    scope: 'campaigns',
    changes: true,
    args: { id: kinds.text },
  }),
  /** For a draft that was launched, by any process, the `not-found` error has its `campaign`. So has that of `launch`. */
  discard: operation<(draft: string) => Promise<void>>({
    route: 'DELETE /api/drafts/:id',
    summary: 'Discard a draft',
    scope: 'campaigns',
    changes: false,
    args: { id: kinds.text },
    statuses: [204],
  }),
};
