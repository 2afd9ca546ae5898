// From a request to a campaign: its plan, its draft and its launch.
import type { WireMessage } from '../message/types.js';
import type { Forecast } from '../policy/forecast.js';
import { type AudienceInput, type AudienceSource, audienceField, uploadsField } from './audiences.js';
import { type CampaignOptions, campaignOptions } from './campaign-options.js';
import type { CampaignStatus } from './campaigns.js';
import { operation } from './declare.js';
import * as kinds from './kinds.js';

export interface CampaignRequest<Source = AudienceSource> extends CampaignOptions {
  /** Absent when `to` holds whole messages, each with its own target. */
  message?: unknown;
  /** Absent when the message names its own target. */
  to?: AudienceInput<Source>;
}

/** What the messages will look like. */
export interface Preview {
  sample?: WireMessage;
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
  total: number;
  sendable: number;
  /** By reason, with the first few places of each. */
  skipped: Record<string, { count: number; at: string[] }>;
  quotaPerMinute: number;
  ceiling: number;
  /** The campaign's own cap, from its rate or spread. */
  rate?: number;
  /** Whether quiet windows hold it, and how much later they make it end. */
  quietWindows: boolean;
  quietCostMs: number;
  zones?: { count: number; unknownRows: number; defaultZone?: string };
  /** The quota a minute that its deadline or spread would take, when today's is too low and a higher one would do. */
  quotaNeeded?: number;
  /** What will go wrong unless something is changed. */
  warnings: string[];
  advice: string[];
}

/** How a request's audience differs from that of the earlier campaign, whose list stands. A changed row counts in both. */
export interface ListDifference {
  /** Rows that only the request has. They are not sent. */
  added: number;
  /** Rows that only the earlier campaign has. They stay in it. */
  removed: number;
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
  message: { schema: {}, help: "FCM's JSON, or the Node Admin SDK's shape" },
  to: audienceField,
  ...campaignOptions,
  exclude: uploadsField,
};

export const draftOperations = {
  /** What would happen. It reads the audience, stores nothing and uses no network. */
  plan: operation<(request: CampaignRequest) => Promise<CampaignPlan>>({
    route: 'POST /api/plans',
    summary: 'What a campaign would do. Nothing is sent',
    scope: 'admin',
    changes: false,
    options: requestFields,
    large: true,
  }),
  /** Reads the audience whole into the store. Nothing is sent before `launch`. */
  prepare: operation<(request: CampaignRequest) => Promise<Prepared>>({
    route: 'POST /api/drafts',
    summary: 'Store a campaign, to launch or discard',
    scope: 'admin',
    changes: false,
    options: requestFields,
    large: true,
    statuses: [201],
  }),
  /** Hands the campaign to the store, or carries on with the same earlier one. */
  launch: operation<(draft: string) => Promise<Launched>>({
    route: 'POST /api/drafts/:id/launch',
    summary: 'Start a draft',
    scope: 'admin',
    changes: true,
    args: { id: kinds.text },
  }),
  discard: operation<(draft: string) => Promise<void>>({
    route: 'DELETE /api/drafts/:id',
    summary: 'Discard a draft',
    scope: 'admin',
    changes: false,
    args: { id: kinds.text },
    statuses: [204],
  }),
};
