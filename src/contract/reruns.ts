// What becomes of a request that repeats an earlier campaign.
import type { campaignOptions } from './campaign-options.js';
import type { CheckedOptionsOf } from './declare.js';
import type { RerunReason } from './errors.js';

/** The options that say when and how a campaign goes. A request that resumes it must not give other values. */
export const termNames = [
  'priority',
  'priorityColumn',
  'spread',
  'atLocal',
  'nightHours',
  'defaultZone',
  'zoneColumn',
  'offsetMinutes',
  'expires',
  'category',
  'replaceKey',
] as const;

export type Terms = Partial<Pick<CheckedOptionsOf<typeof campaignOptions>, (typeof termNames)[number]>>;

/** How a request's audience differs from that of the earlier campaign, whose list stands. A changed row counts in both. */
export interface ListDifference {
  /** Rows that only the request has. They are not sent. */
  added: number;
  /** Rows that only the earlier campaign has. They stay in it. */
  removed: number;
}

/** An unfinished campaign with the same message as a new one. */
export interface Standing {
  campaign: string;
  startsAtMs: number;
  /** How many are in both. */
  devices: number;
}

export interface Repeat {
  campaign: string;
  /** `resume` carries on with that campaign, `leave` only reports it, and with `refuse` sending is an error. */
  action: 'resume' | 'leave' | 'refuse';
  /** Absent for a refusal, and when the campaign's rows have been removed. */
  difference?: ListDifference;
  /** For a refusal, as in its error. */
  reason?: RerunReason;
  devices?: number;
  /** The same in a sentence or two. */
  words: string;
}
