// What the manual says that a project has, in a history whose calls come one at a time.
import type { CampaignOrder, Outcome, Recipient, SingleOrder } from '../judge/orders.js';

/** What FCM does with a request for a device that is in trouble. */
export type Trouble = 'dead' | 'refused' | 'busy' | 'unclear';

export const isRetried = (trouble: Trouble | undefined): boolean => trouble === 'busy' || trouble === 'unclear';

export interface Ending {
  outcome: Outcome;
  reason?: string;
}

/** A row of a list. `number` is its place in the list that first had it, from 1. */
export interface ListedRow {
  recipient: Recipient;
  number: number;
  erased?: boolean;
}

export interface Row extends ListedRow {
  owner: Campaign | Single;
  /** The user ids that the device has in any row of its list. */
  userIds: string[];
  outcome: Outcome | 'pending';
  reason?: string;
  /** What else the manual allows it to have become by now. */
  mayBe?: (Ending | { outcome: 'pending'; reason?: undefined })[];
  /** It was skipped as its list was read, and so stays skipped in a resend. */
  wasLeftOut?: boolean;
  attempts: number;
  maybeSent: boolean;
  /** Its sender died, and nobody has taken it over yet. */
  inDoubt?: boolean;
  /** The version that it got, or may have got. */
  version?: number;
  /** In its zone. */
  startsAtMs: number;
  deadlineMs: number;
  dueAtMs: number;
  firstFailedAtMs?: number;
  lastSentAtMs?: number;
  endedAtMs?: number;
}

export interface Order extends CampaignOrder {
  /** Absent for the message as it was first written. */
  version?: string;
  skipMissing?: boolean;
  includeMaybeSent?: boolean;
}

interface Message {
  rows: Row[];
  /** As the product calls it. */
  id?: string;
  /** Its place in the order of launches. A correction, or a resend of the same message, has that of its original. */
  place: number;
  createdAtMs: number;
  category?: string;
  replaceKey?: string;
}

export interface Campaign extends Message {
  kind: 'campaign';
  /** As the steps call it. */
  name: string;
  order: Order;
  /** Counts up with each campaign. */
  number: number;
  state: 'awaiting-approval' | 'running' | 'paused' | 'cancelled' | 'finished';
  interrupted?: boolean;
  pausedOnApproval?: boolean;
  neverApproved?: boolean;
  /** What its plan showed when an approver read it. */
  planRead?: string;
  versions: (string | undefined)[];
  corrects?: Campaign;
  /** For a correction, or a resend of the same message, the campaign whose place it has. */
  original?: Campaign;
  recipients: number;
  rate?: number;
  /** The rate that its job last asked for. */
  askedRate?: number;
  /** Its first zone's start, and its last zone's deadline. */
  startsAtMs: number;
  deadlineMs: number;
  /** When it was launched, or last resumed by its job. */
  takenUpAtMs: number;
  cancelledAtMs?: number;
  deleted?: boolean;
}

export interface Single extends Message {
  kind: 'single';
  name: string;
  order: SingleOrder;
  /** Its caller no longer listens. */
  aborted?: boolean;
}

export interface Cap {
  category?: string;
  perMs: number;
  max: number;
}

/** A message that a person has got, or may have. */
export interface Use {
  person: string;
  owner: Campaign | Single;
  category: string;
  /** Of its first acceptance or, until it has one, its last attempt. */
  atMs: number;
  /** The latest time from which it may count, if it `isVague`. */
  lastAtMs: number;
  /** It has lost a row, or a crash has left no time for it. */
  isVague?: boolean;
  isAccepted: boolean;
  /** Its row has been deleted or erased, so a cap that is set from now on cannot count it. */
  hasLostItsRow?: boolean;
  mayBeForgotten?: boolean;
}

/** A request that FCM is to get. Requests to one device have the same tag exactly if they have the same `tagName`. */
export interface Sending {
  message: string;
  version: string | undefined;
  target: string;
  dryRun: boolean;
  nickname: string | undefined;
  tagName: string | undefined;
  deadlineMs: number | undefined;
}

export class Model {
  nowMs: number;
  /** Sending is paused for the whole project. */
  paused = false;
  troubles = new Map<string, Trouble>();
  readonly campaigns: Campaign[] = [];
  readonly singles: Single[] = [];
  readonly saved = new Map<string, ListedRow[]>();
  /** Saved audiences that have been replaced or removed, whose rows may still be in the store. */
  readonly retired: ListedRow[][] = [];
  optOuts: { who: string; category?: string; erased?: boolean }[] = [];
  caps: Cap[] = [];
  uses: Use[] = [];
  readonly dead = new Map<string, { atMs: number; userId?: string }>();
  /** The webhook events that have yet to be delivered, each as its type and its subject. */
  readonly events: { type: string; subject: string | Campaign | Single }[] = [];
  /** When the workers were last started. */
  startedAtMs: number;
  lastLaunch: { campaign: Campaign; resumed: boolean } | undefined;
  #places = 0;

  constructor(readonly terms: { startMs: number; workers: number; approveAbove: number | undefined }) {
    this.nowMs = terms.startMs;
    this.startedAtMs = terms.startMs;
  }

  nextPlace(): number {
    return ++this.#places;
  }

  campaign(name: string): Campaign | undefined {
    return this.campaigns.find((one) => one.name === name);
  }

  correctionsOf(campaign: Campaign): Campaign[] {
    return this.campaigns.filter(({ corrects }) => corrects === campaign);
  }

  /** Those that the store still has. */
  get rows(): Row[] {
    return [...this.campaigns.filter(({ deleted }) => !deleted), ...this.singles].flatMap(({ rows }) => rows);
  }
}

export const isPending = ({ outcome }: Pick<Row, 'outcome'>): boolean => outcome === 'pending';
export const pendingIn = ({ rows }: Campaign | Single): number => rows.filter(isPending).length;
export const hasEnded = ({ state }: Campaign): boolean => state === 'finished' || state === 'cancelled';
export const mayHaveArrived = ({ outcome, maybeSent }: Row): boolean => outcome === 'accepted' || maybeSent;
/** Tokens die and come back between two runs of a job, so a row that was skipped for that is still one of its list. */
export const isMember = ({ wasLeftOut, reason }: Pick<Row, 'wasLeftOut' | 'reason'>): boolean =>
  !wasLeftOut || reason === 'known-dead';

/** The call is refused. `reason` is compared only where it is given. */
export class Refusal extends Error {
  constructor(
    readonly code: 'invalid-input' | 'conflict' | 'not-found',
    readonly reason?: string,
  ) {
    super(reason ?? code);
  }
}

/** The manual leaves open what the call does, so it is not made. Nothing may have been changed before it is thrown.
 * Thrown as rows are sent, it ends the history. */
export class Unsure extends Error {}

/** A campaign that a step names. One that was never launched is in a step that a shrunk history has kept. */
export function named(model: Model, name: string): Campaign {
  const campaign = model.campaign(name);
  if (!campaign) throw new Unsure();
  if (campaign.deleted) throw new Refusal('not-found');
  return campaign;
}
