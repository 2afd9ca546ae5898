// All that the judge knows: the calls that were made and their answers, the faults that were caused, and FCM's ledger.
// Times are true Unix milliseconds.

import type { Blackout, CampaignOrder, Controls, Names, Outcome, Recipient, SingleOrder } from './orders.js';
import type {
  CampaignStatus,
  Lists,
  Lookup,
  Notice,
  Pace,
  Plan,
  Reading,
  Receipt,
  Report,
  RolloutState,
  RolloutStep,
  RowResult,
  SingleRecord,
  Usage,
  WebhookEvent,
} from './readings.js';

export interface Span {
  fromMs: number;
  /** Infinity while it has not ended. */
  toMs: number;
}

/** It has neither an answer nor an error if its process crashed first. */
export interface Call<Answer = unknown> extends Span {
  process: number;
  answer?: Answer;
  /** The error's code. */
  error?: string;
}

/** The figures in the manual, as this history's setup scales them. */
export interface Terms {
  approveAbove?: number;
  quotaPerMinute: number;
  rampMs: number;
  timeoutMs: number;
  renewMs: number;
  leaseMs: number;
  maxUnrecordedMs: number;
  usageWriteMs: number;
  /** The longest that a call takes to reach the store and come back. */
  storeTripMs: number;
}

export interface Planning {
  order: CampaignOrder;
  call: Call<Plan>;
}

export interface Launch {
  order: CampaignOrder;
  /** `plan` is what was shown before a new campaign began. */
  call: Call<{ id: string; resumed: boolean; plan?: Plan }>;
}

/** How a `pushpace send` ended that had launched or resumed a campaign. */
export interface Exit {
  atMs: number;
  campaign: string;
  code: number;
  /** What it printed. */
  told: { state?: string };
  hasError: boolean;
  /** It had no `--detach`. */
  attends: boolean;
}

export interface Steering {
  campaign: string;
  action: 'pause' | 'resume' | 'cancel' | 'rate';
  rate?: number | null;
  keepCorrections?: boolean;
  call: Call<{ state: string; rate?: number }>;
}

export interface Approval {
  campaign: string;
  /** That of the message in the plan that was read. Absent for the first. */
  version: string | undefined;
  call: Call<{ state: string }>;
}

export interface Amendment {
  campaign: string;
  /** The amended message has its campaign's name, and this beside it. */
  version: string;
  replaceSent: boolean;
  call: Call<{ correction?: string }>;
}

/** A call that adds suppressions for these people, or removes them. */
export interface SuppressionChange extends Names {
  category?: string;
  suppressed: boolean;
  call: Call<{ changed: number }>;
}

export interface Erasure extends Names {
  call: Call<{ pending: number }>;
}

/** A call that sets a frequency cap or, with no `max`, removes it. */
export interface CapChange {
  category?: string;
  perMs: number;
  max?: number;
  call: Call;
}

export interface Submission {
  order: SingleOrder;
  call: Call<Receipt>;
  /** For a thin client: the calls to servers that `call` is made of. */
  offers?: Call<Receipt>[];
}

export interface Abort {
  submission: Submission;
  /** `stopped` is the product's word that the message has not gone out, and never will. */
  call: Call<{ stopped: boolean }>;
}

export interface RolloutCall {
  command: string;
  use?: 'grow' | 'move' | 'adopt';
  steps?: RolloutStep[];
  fromRps?: number;
  region?: string;
  fromStep?: number;
  toStep?: number;
  call: Call<RolloutState>;
}

/** A process, from when it was started until it had crashed or closed. */
export interface Life extends Span {
  process: number;
  takes: 'everything' | 'one campaign' | 'singles';
  /** Absent if it states none. */
  quotaPerMinute?: number;
  rampMs?: number;
  region?: string;
  fanoutsPerSecond?: number;
  quietWindows?: false;
  /** Those in its own settings. */
  blackouts?: Blackout[];
  /** From when its start was answered until it was told to stop, or crashed. */
  working: Span;
}

/** A time in which a process, or every process, could not use the store. A crash never ends. */
export interface Silence extends Span {
  process?: number;
}

export interface Request {
  atMs: number;
  process: number;
  /** When the store last took a commit from that process. */
  lastCommitAtMs: number;
  route: 'old' | 'new';
  message: string;
  /** Absent unless the message is an amended one. */
  version?: string;
  target: string;
  dryRun: boolean;
  /** What makes it replace an earlier notification on screen. */
  tag?: string;
  nickname?: string;
  /** How long FCM may keep it. */
  lifetimeMs?: number;
  delivered: boolean;
  /** 0 when the sender got no whole answer in time. */
  status: number;
  /** FCM refused the stream, which proves that it did nothing. */
  unprocessed: boolean;
  body: string;
  retryAfterMs?: number;
  answeredAtMs: number;
}

/** With the campaign as it was just before. */
export interface Deletion {
  status: CampaignStatus;
  results: RowResult[];
  call: Call;
}

/** A request to a server with a named key, long enough after any change to that key. */
export interface KeyUse {
  scope: string;
  standing: 'good' | 'revoked' | 'expired';
  route: string;
  status: number;
}

export class Evidence {
  readonly launches: Launch[] = [];
  readonly plans: Planning[] = [];
  readonly exits: Exit[] = [];
  readonly steerings: Steering[] = [];
  readonly savedAudiences: { name: string; people: Recipient[]; call: Call }[] = [];
  readonly deletions: Deletion[] = [];
  readonly approvals: Approval[] = [];
  readonly amendments: Amendment[] = [];
  readonly suppressions: SuppressionChange[] = [];
  readonly erasures: Erasure[] = [];
  readonly capChanges: CapChange[] = [];
  readonly submissions: Submission[] = [];
  readonly aborts: Abort[] = [];
  readonly controls: { change: Controls; call: Call }[] = [];
  readonly rollouts: RolloutCall[] = [];
  /** Its status, and for each of the same keys whether it is on the new path. */
  readonly rolloutReadings: Call<RolloutState & { onNewPath: boolean[] }>[] = [];
  readonly paces: Call<Pace>[] = [];
  readonly notices: (Notice & { atMs: number; process: number })[] = [];
  /** Calls that ask a process for the result of a single send that any process may have taken. */
  readonly follows: { id: string; call: Call }[] = [];
  /** Changes that no promise about sending rests on, by their names in the audit log. */
  readonly otherChanges: { action: string; subject: string; call: Call }[] = [];
  readonly lookups: { who: string; call: Call<Lookup> }[] = [];
  readonly listings: Call<Lists>[] = [];
  readonly singleExports: { sinceMs?: number; call: Call<SingleRecord[]> }[] = [];
  readonly optOutPlans: (Names & { category?: string; call: Call<{ unreachable: string[] }> })[] = [];
  /** With no `targets`, the whole dead list is cleared. */
  readonly clearings: { targets?: string[]; call: Call }[] = [];
  /** Calls that the manual says are refused, made when nothing else can change that. */
  readonly mistakes: { name: string; call: Call }[] = [];
  readonly keyUses: KeyUse[] = [];
  /** What the FCM-compatible endpoint said of each message that it took. */
  readonly relayed: { status: number; outcome: string; id: string }[] = [];
  readonly exports: { campaign: string; outcomes?: Outcome[]; call: Call<RowResult[]> }[] = [];
  readonly usages: Call<Usage>[] = [];

  readonly lives: Life[] = [];
  readonly silences: Silence[] = [];
  /** The store forgot what was committed in these. */
  readonly forgotten: Span[] = [];
  /** Those of them that run from a backup to its restoring, with the campaigns that this said it paused. */
  readonly restores: (Span & { paused: string[] })[] = [];
  /** No connection to FCM could be made. */
  readonly unreachable: Span[] = [];
  readonly newRouteUnreachable: Span[] = [];

  readonly requests: Request[] = [];
  /** The times of the probes on the usual route that FCM did not accept. */
  readonly failedProbesAtMs: number[] = [];
  readonly acceptedProbesAtMs: number[] = [];
  readonly reports: Report[] = [];
  /** The events that the library's listeners have had, each as its name and its subject. */
  readonly heard = new Set<string>();
  /** The last is from when all work should have ended. */
  readonly readings: Reading[] = [];
  /** The campaigns' states whenever the fleet had come to rest. */
  readonly rests: { atMs: number; campaigns: CampaignStatus[] }[] = [];
  /** After the faults had stopped, the workers were awake in these and sent nothing. */
  readonly idles: Span[] = [];
  /** What a webhook's receiver has got. Absent if there is no webhook. */
  webhookEvents: WebhookEvent[] | undefined;

  constructor(readonly terms: Terms) {}
}
