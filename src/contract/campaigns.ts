// A campaign that has been launched: its status, its results and its controls.

import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';
import type { Lane, TargetKind } from './states.js';
import { type CampaignState, type Counts, campaignStates, type Outcome } from './states.js';
import type { Waiting } from './waiting.js';

/** The outcomes and `pending` add up to `total`. */
export interface CampaignStatus extends Counts {
  id: string;
  state: CampaignState;
  /** It is paused because its process was stopped, and not by a person, so running its job again resumes it. */
  interrupted?: boolean;
  /** While it awaits approval: who launched or amended it. Nobody with one of their owners can approve it. */
  approval?: { askedBy: { name: string; owner: string }[] };
  /** Why it halted, or was paused without anyone asking. */
  cause?: string;
  /** Settled recipients who had an attempt with no clear answer, and so may have got it twice, or got it after all. */
  maybeSent: number;
  priority: Lane;
  dryRun: boolean;
  category?: string;
  replaceKey?: string;
  /** For a campaign that `replaceSent` started, the one that it corrects. */
  corrects?: string;
  /** Whether quiet windows hold its bulk rows. */
  quietWindows: boolean;
  /** Its own rate limit, in requests a second. */
  rate?: number;
  /** The rows that were not skipped as the audience was read. An opt-out or a cap may skip them when their turn comes. */
  recipients: number;
  /** All of `skipped`, by reason. */
  skippedBy: Record<string, number>;
  createdAtMs: number;
  startsAtMs: number;
  /** The end that its plan showed at launch. */
  plannedEndMs: number;
  /** Its recipients a second, over the last few. `status` and `campaigns` give this and the next two while it is running. */
  currentRate?: number;
  /** When it is now expected to end, from the other work and the rate in force. Null when that cannot be known. */
  expectedEndMs?: number | null;
  /** Why `expectedEndMs` is null, as a sentence. */
  endUnknown?: string;
  /** Its rows, results and message have been removed, since their time was up. Only this status is kept. */
  rowsRemoved?: boolean;
  /** When something last happened to it. */
  activeAtMs: number;
}

export interface Cancelled extends CampaignStatus {
  /** The corrections that this call stopped too, each with how many it had yet to reach. They keep the old message. */
  stoppedCorrections?: { id: string; uncorrected: number }[];
}

export const cancelOptions = {
  /** Without it, a correction that is on its way is cancelled too. */
  keepCorrections: option('--keep-corrections', kinds.flag, 'let a correction that is on its way finish'),
};

export interface CancelOptions extends OptionsOf<typeof cancelOptions> {}

/** What became of one message to one recipient. */
export interface Delivery {
  outcome: Outcome | 'pending';
  /** FCM's error code, such as `UNREGISTERED`, or why the message was not sent. */
  reason?: string;
  detail?: string;
  messageId?: string;
  attempts: number;
  /** An attempt got no clear answer, so it may have gone out, whatever the outcome. */
  maybeSent: boolean;
  /** The ISO time of the last attempt, to the second. Null if none is recorded. */
  sentAt: string | null;
  /** Why it is pending. It is given when one recipient is looked up. */
  waiting?: Waiting;
}

export interface RecipientResult extends Delivery {
  target: string;
  kind: TargetKind;
  file: string;
  row: number;
  /** The caller's own id for the row, which may be a device's. */
  id?: string;
  /** Whose device it is. */
  userId?: string;
  campaign: string;
  /** The version of the message that it got or may have got: 0 as launched, and one more for each amendment. */
  version?: number;
}

export interface ResultFilter {
  outcomes?: (Outcome | 'pending')[];
  /** Only this token, installation ID, topic, condition or user id. */
  target?: string;
}

const id = kinds.name;

export const campaignOperations = {
  /** The newest first, and 50 of them unless `limit` says otherwise. */
  campaigns: operation<(filter?: { states?: CampaignState[]; limit?: number }) => Promise<CampaignStatus[]>>({
    route: 'GET /api/campaigns',
    summary: 'Campaigns, the newest first',
    scope: ['read', 'campaigns'],
    changes: false,
    options: {
      states: { ...kinds.list(kinds.choice(campaignStates)), queryName: 'state' },
      limit: kinds.wholeNumber(1, 10_000),
    },
  }),
  status: operation<(id: string) => Promise<CampaignStatus>>({
    route: 'GET /api/campaigns/:id',
    summary: "A campaign's state and counts",
    scope: ['read', 'campaigns'],
    changes: false,
    args: { id },
  }),
  /** Requests a second, or null for no limit of its own. Its unfinished corrections get the same. */
  setRate: operation<(id: string, rate: number | null) => Promise<CampaignStatus>>({
    route: 'PATCH /api/campaigns/:id',
    summary: "Change a campaign's own rate limit",
    scope: 'campaigns',
    changes: true,
    args: { id, rate: kinds.orNull(kinds.rate) },
  }),
  /** Only `resume` lifts a pause, unless it is `interrupted`: running the job again lifts that too. */
  pause: operation<(id: string, options?: { interrupted?: boolean }) => Promise<CampaignStatus>>({
    route: 'POST /api/campaigns/:id/pause',
    summary: 'Pause a campaign',
    scope: 'campaigns',
    changes: true,
    args: { id },
    options: {
      interrupted: { ...kinds.flag, help: 'its process is stopping, so running the job again may resume it' },
    },
    inQuery: true,
  }),
  /** With `force`, refusals no longer halt it, and each is recorded as its recipient's own. */
  resume: operation<(id: string, options?: { force?: boolean }) => Promise<CampaignStatus>>({
    route: 'POST /api/campaigns/:id/resume',
    summary: 'Resume a paused or halted campaign',
    scope: 'campaigns',
    changes: true,
    args: { id },
    options: { force: { ...kinds.flag, help: 'refusals no longer halt it' } },
    inQuery: true,
  }),
  /** Rows that a worker holds stay pending until it has let go of them. */
  cancel: operation<(id: string, options?: CancelOptions) => Promise<Cancelled>>({
    route: 'POST /api/campaigns/:id/cancel',
    summary: 'Cancel a campaign',
    scope: 'campaigns',
    changes: true,
    args: { id },
    options: cancelOptions,
    inQuery: true,
  }),
  /** For one that is finished or cancelled. Its rows, results and message go for good, and its id stays taken. */
  deleteCampaign: operation<(id: string) => Promise<void>>({
    route: 'DELETE /api/campaigns/:id',
    summary: 'Delete a campaign that has ended',
    scope: 'admin',
    changes: true,
    args: { id },
    statuses: [204],
  }),
};
