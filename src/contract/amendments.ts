// Reading and correcting the message of a campaign that has been launched.

import type { CampaignStatus } from './campaigns.js';
import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';
import { noIdColumn } from './user-ids.js';
import type { WireMessage } from './wire-message.js';

interface MessageVersion {
  /** As it was given, with its Liquid and its locales. */
  message: unknown;
  /** The ISO time from which it was in force. */
  at: string;
}

export interface CampaignMessage {
  /** The one in force, as it was given. Null when each row has a message of its own. */
  message: unknown;
  /** The number of the one in force: 0 until it is amended. */
  version: number;
  /** By number: the message that it was launched with, and then each amendment. */
  versions: MessageVersion[];
  category?: string;
  /** The campaigns that `replaceSent` has started for it, the oldest first. */
  corrections: string[];
}

export interface AmendmentPlan {
  /** The version in force. As `ifVersion`, it keeps the amendment from undoing one that is made meanwhile. */
  version: number;
  /** The message is the one in force already, so only `replaceSent` has anything to do. */
  unchanged: boolean;
  /** Rows that will get it in place of the old one. */
  unsent: number;
  /** With `replaceSent`, those who got or may have got another version. It grows while the campaign is sending. */
  toReplace: number;
  /** The new message with one row's values. */
  sample?: WireMessage;
  warnings: string[];
}

export interface Amended {
  status: CampaignStatus;
  /** The campaign that takes the new message to those who got the old one. Absent if there are none. */
  correction?: CampaignStatus;
  warnings: string[];
}

// biome-ignore format: one option a line
export const amendOptions = {
  /** Those who got the old message, or may have, get the new one under the same replace key. */
  replaceSent: option('--replace-sent', kinds.flag, 'also send it to those who got the old one, which it replaces on screen'),
  /** The version that the new message was made from. If another is in force, the amendment is refused. */
  ifVersion: option('--if-version <n>', kinds.wholeNumber(0, 1000), 'refuse if the version in force is another; the first is 0'),
  /** With `replaceSent`, for a campaign whose user ids cannot be checked against the opt-outs. */
  idColumn: option('--id-column <none>', kinds.choice([noIdColumn]), 'with --replace-sent: go by targets alone, if its user ids are unknown'),
};

export interface AmendOptions extends OptionsOf<typeof amendOptions> {}

const args = { id: kinds.name, message: kinds.message };

export const amendmentOperations = {
  campaignMessage: operation<(id: string) => Promise<CampaignMessage>>({
    route: 'GET /api/campaigns/:id/message',
    summary: "A campaign's message, and its earlier versions",
    scope: ['read', 'campaigns'],
    changes: false,
    args: { id: kinds.name },
  }),
  /** What `amend` would do. It refuses what that would refuse. */
  planAmendment: operation<(id: string, message: unknown, options?: AmendOptions) => Promise<AmendmentPlan>>({
    route: 'POST /api/campaigns/:id/amend/plan',
    summary: 'What correcting the message would do. Nothing is changed',
    scope: 'campaigns',
    changes: false,
    args,
    options: amendOptions,
    large: true,
  }),
  /** Unsent rows get this message. It is safe to repeat, and it lifts no pause, halt or cancel. */
  amend: operation<(id: string, message: unknown, options?: AmendOptions) => Promise<Amended>>({
    route: 'POST /api/campaigns/:id/amend',
    summary: "Correct a campaign's message",
    scope: 'campaigns',
    changes: true,
    args,
    options: amendOptions,
    large: true,
  }),
};
