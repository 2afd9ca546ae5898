// One person's messages, across campaigns and single sends.

import type { Delivery } from './campaigns.js';
import type { Allowance } from './caps.js';
import type { DeadToken } from './dead-tokens.js';
import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';
import type { Target, TargetKind } from './states.js';
import type { Suppression } from './suppressions.js';
import type { WireMessage } from './wire-message.js';

export interface FoundMessage extends Delivery {
  /** Null for a single send. */
  campaign: string | null;
  /** A single send's own id. */
  id?: string;
  /** Null for a single send whose target is not recorded. */
  target: string | null;
  kind?: TargetKind;
  userId: string | null;
  category?: string;
  /** The ISO time at which its campaign was launched, or the single send was taken. Null if that is not known. */
  createdAt: string | null;
  /** A campaign's message with this row's values: the one that it got, or else would get. A single send's is not kept. */
  message?: WireMessage;
  /** The campaign that this one corrects. */
  corrects?: string;
  dryRun?: boolean;
  file?: string;
  row?: number;
}

export interface SavedRow extends Target {
  audience: string;
  userId: string | null;
  file: string;
  row: number;
  /** By column. */
  values: Record<string, unknown>;
}

export interface Lookup {
  /** The newest first, by `sentAt` or else by `createdAt`. */
  messages: FoundMessage[];
  /** There are older messages, or further saved rows, than `limit` had room for. */
  more: boolean;
  /** Their rows in saved audiences, up to `limit`. */
  savedRows: SavedRow[];
  /** These two are for whoever was asked about, and for the targets and user ids in the lists above. */
  suppressions: Suppression[];
  deadTokens: DeadToken[];
  /** For the same people, each frequency cap that they have used some of. */
  allowances: Allowance[];
}

export const lookupOptions = {
  /** How far back to look, such as `7d`. Messages that are still pending are always included. */
  since: option('--since <duration>', kinds.span, 'look only this far back, such as 7d'),
  /** 200, unless given. */
  limit: option('--limit <n>', kinds.wholeNumber(1, 10_000), 'most messages (default: 200)'),
};

export interface LookupOptions extends OptionsOf<typeof lookupOptions> {}

export const lookupOperations = {
  /** `who` is a token, an installation ID, a user id or a single send's key. */
  lookup: operation<(who: string, options?: LookupOptions) => Promise<Lookup>>({
    route: 'GET /api/lookup',
    summary: "One person's messages, the newest first",
    scope: 'read',
    changes: false,
    recordedAs: 'lookup',
    args: { who: kinds.who },
    options: lookupOptions,
  }),
};
