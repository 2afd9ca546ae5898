// Whom a campaign is for, as its plan shows it and as the campaign keeps it.
import { operation } from './declare.js';
import * as kinds from './kinds.js';
import type { Outcome, Target } from './states.js';

/** Where a campaign's rows came from, as far as that is recorded. */
export interface AudienceOrigin {
  /** The files that its rows were first read from. */
  files: string[];
  /** The saved audience that it goes to. */
  saved?: string;
  /** The earlier campaign whose rows it takes. */
  resendOf?: { campaign: string; outcomes: Outcome[] };
  /** The topic or condition that the message itself names. */
  broadcast?: Target;
  /** How many of the rows to send are topics or conditions. Only FCM knows how many devices those reach. */
  broadcasts?: number;
  where: string[];
  /** How many files `exclude` named. */
  exclusionLists?: number;
  excludeCampaigns?: string[];
}

export interface ZoneStart {
  zone: string;
  count: number;
  startMs: number;
  /** The start on the zone's own clocks, such as `2027-03-01T09:00`. */
  localStart: string;
  /** The date and time asked for have passed there, so its rows are not sent and end as `expired`. */
  missed?: boolean;
}

export interface ZonesRead {
  count: number;
  /** Rows that follow `defaultZone`, because they have no zone or one that cannot be read. */
  unknownRows: number;
  defaultZone?: string;
  /** Each zone, the first to start first. The default zone's count includes `unknownRows`. */
  starts: ZoneStart[];
}

export interface CampaignAudience extends AudienceOrigin {
  /** These two are as a request would give them. */
  atLocal?: string;
  nightHours?: string;
  /** As they were at its launch. */
  zones?: ZonesRead;
}

export const campaignAudienceOperations = {
  campaignAudience: operation<(id: string) => Promise<CampaignAudience>>({
    route: 'GET /api/campaigns/:id/audience',
    summary: "Where a campaign's rows came from, its filters, and when each zone starts",
    scope: ['read', 'campaigns'],
    changes: false,
    args: { id: kinds.name },
  }),
};
