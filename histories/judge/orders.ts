// What users ask of the product.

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
  locale?: string;
  /** Its cell in the column `lane`, which may be blank. */
  lane?: Priority | '';
  /** Its zone is blank, and the default zone must give its offset. */
  lacksZone?: boolean;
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
  /** It is a template, which has each recipient's nickname, and another text in German. */
  personal?: boolean;
  /** Its message states an Android tag and an APNs collapse id, which are the same in every such message. */
  tagged?: boolean;
  replaceKey?: string;
  to: Audience;
  id?: string;
  again?: boolean;
  priority?: Priority;
  priorityColumn?: 'lane';
  defaultZone?: string;
  rate?: number;
  spreadMs?: number;
  atMs?: number;
  /** Minutes after local midnight. */
  atLocalMinute?: number;
  /** The local date for `atLocalMinute`, in days since 1970. */
  atLocalDay?: number;
  night?: { fromMinute: number; toMinute: number };
  expiresMs?: number;
  /** The lifetime that its message states for Android. */
  ttlMs?: number;
  keepResultsMs?: number;
  atMostOnce?: boolean;
  dryRun?: boolean;
  onlyPlan?: Recipient['plan'];
  exclude?: Names;
  excludeCampaigns?: string[];
  category?: string;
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
  displayed?: boolean;
  expiresMs?: number;
  ttlMs?: number;
  atMostOnce?: boolean;
  dryRun?: boolean;
  /** The route that it takes to a server, if that is not the usual one. */
  via?: 'batch' | 'tokens' | 'FCM-compatible';
  /** A thin client's number for it. */
  origin?: { client: string; number: number };
}

export interface Blackout {
  fromMs: number;
  toMs: number;
  share: number;
}

export interface Controls {
  paused?: boolean;
  quotaPerMinute?: number | null;
  blackouts?: Blackout[];
}
