// All that the judge knows: the calls that were made and their answers, the faults that were caused, and FCM's ledger.
// Times are true Unix milliseconds.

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

export type Priority = 'urgent' | 'normal' | 'bulk';
export type Outcome = 'accepted' | 'dead' | 'failed' | 'expired' | 'unknown' | 'skipped' | 'cancelled';

/** A row of a list: one device, and whose it is. */
export interface Recipient {
  /** A token or an installation ID. */
  target: string;
  userId?: string;
  /** Minutes east of UTC. */
  offsetMinutes: number;
  plan: 'free' | 'pro';
  nickname?: string;
}

export interface List {
  people: Recipient[];
  /** Why no row has one: the file lacks them, or the caller also said so. */
  userIds?: 'absent' | 'none';
}

export type Audience = List | { saved: string } | { campaign: string; outcomes: Outcome[] };

/** Those who opt out, or are excluded. */
export interface Names {
  by: 'user id' | 'token' | 'installation ID';
  names: string[];
}

export interface CampaignOrder {
  /** Each message has a name, which it carries to FCM in its data. */
  message: string;
  displayed: boolean;
  /** It is a template, which has each recipient's nickname. */
  personal?: boolean;
  /** Its message states an Android tag and an APNs collapse id, which are the same in every such message. */
  tagged?: boolean;
  replaceKey?: string;
  to: Audience;
  id?: string;
  again?: boolean;
  priority?: Priority;
  rate?: number;
  spreadMs?: number;
  atMs?: number;
  /** Minutes after local midnight. */
  atLocalMinute?: number;
  /** The local date for `atLocalMinute`, in days since 1970. */
  atLocalDay?: number;
  night?: { fromMinute: number; toMinute: number };
  expiresMs?: number;
  atMostOnce?: boolean;
  dryRun?: boolean;
  onlyPlan?: Recipient['plan'];
  exclude?: Names;
  excludeCampaigns?: string[];
  category?: string;
}

export interface Plan {
  total: number;
  toSend: number;
  /** By reason. */
  skipped: Record<string, number>;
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
  call: Call<{ state: string }>;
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
  call: Call;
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

export interface SingleOrder {
  message: string;
  /** A token, an installation ID or `topic:NAME`. */
  target: string;
  userId?: string;
  priority: Priority;
  key?: string;
  replaceKey?: string;
  category?: string;
  expiresMs?: number;
  atMostOnce?: boolean;
  /** A thin client's number for it. */
  origin?: { client: string; number: number };
}

export interface Receipt {
  id: string;
  repeat: boolean;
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

interface Blackout extends Span {
  share: number;
}

export interface Controls {
  paused?: boolean;
  quotaPerMinute?: number | null;
  blackouts?: Blackout[];
}

export interface RolloutCall {
  command: string;
  use?: 'grow' | 'move' | 'adopt';
  /** The most that a `grow` allows. */
  targetRps?: number;
  region?: string;
  call: Call;
}

/** A process, from when it was started until it had crashed or closed. */
export interface Life extends Span {
  process: number;
  takes: 'everything' | 'one campaign' | 'singles';
  /** Absent if it states none. */
  quotaPerMinute?: number;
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

export interface Result {
  outcome: Outcome | 'pending';
  reason?: string;
  messageId?: string;
  attempts: number;
  maybeSent: boolean;
  /** The product no longer says whose row it is. */
  erased?: boolean;
}

/** A campaign's row. Its target is empty if it was erased before it was first read. */
export interface RowResult extends Result {
  target: string;
  userId?: string;
}

export interface CampaignStatus extends Record<Outcome | 'total' | 'pending' | 'maybeSent', number> {
  id: string;
  state: string;
  corrects?: string;
  createdAtMs: number;
  activeAtMs: number;
}

/** What a sender told its listeners of a row that had ended. */
export interface Report {
  atMs: number;
  process: number;
  /** A campaign's id, or a single send's. */
  id: string;
  /** Absent for a single send. */
  target?: string;
  result: Result;
}

/** The store's contents, read through the product by a process that has no faults. */
export interface Reading {
  atMs: number;
  /** `results` is absent where the product says that they are gone. One that is `deleted` is as it was just before. */
  campaigns: { status: CampaignStatus; results?: RowResult[]; deleted?: true }[];
  singles: Map<string, Result | undefined>;
  pendingSingles: number;
  deadTokens: string[];
  keys: string[];
  /** The newest first. */
  audit: AuditEntry[];
}

/** A message in a lookup. A single send has no campaign, and an id of its own. */
export interface Found extends Result {
  campaign: string | null;
  id?: string;
  target: string | null;
}

export type Usage = Record<'requests' | 'throttled' | 'clientErrors', number>;

export interface AuditEntry {
  atMs: number;
  action: string;
  subject: string;
}

/** With the campaign as it was just before. */
export interface Deletion {
  status: CampaignStatus;
  results: RowResult[];
  call: Call;
}

export interface WebhookEvent {
  type: string;
  /** The campaign, token or single send that it is about. */
  subject?: string;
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
  /** Calls that ask a process for the result of a single send that any process may have taken. */
  readonly follows: { id: string; call: Call }[] = [];
  /** Changes that no promise about sending rests on, by their names in the audit log. */
  readonly otherChanges: { action: string; subject: string; call: Call }[] = [];
  readonly lookups: { who: string; call: Call<Found[]> }[] = [];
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

  readonly requests: Request[] = [];
  /** The times of the probes on the usual route that FCM did not accept. */
  readonly failedProbesAtMs: number[] = [];
  readonly reports: Report[] = [];
  /** The last is from when all work should have ended. */
  readonly readings: Reading[] = [];
  /** The campaigns' states whenever the fleet had come to rest. */
  readonly rests: { atMs: number; campaigns: CampaignStatus[] }[] = [];
  /** What a webhook's receiver has got. Absent if there is no webhook. */
  webhookEvents: WebhookEvent[] | undefined;

  constructor(readonly terms: Terms) {}
}
