// What the product says when it is asked.
import type { Outcome } from './orders.js';

export interface Plan {
  total: number;
  toSend: number;
  /** By reason. */
  skipped: Record<string, number>;
}

export interface Receipt {
  id: string;
  repeat: boolean;
}

export interface Result {
  outcome: Outcome | 'pending';
  reason?: string;
  messageId?: string;
  attempts: number;
  maybeSent: boolean;
  /** An ISO time. */
  sentAt?: string | null;
  /** The product no longer says whose row it is. */
  erased?: boolean;
}

/** A campaign's row. Its target is empty if it was erased before it was first read. */
export interface RowResult extends Result {
  target: string;
  userId?: string;
  campaign: string;
  version?: number;
}

/** A single send in an export. */
export interface SingleRecord extends Result {
  id: string;
  target?: string;
  userId?: string;
  category?: string;
  endedAt: string;
}

export interface CampaignStatus extends Record<Outcome | 'total' | 'pending' | 'maybeSent', number> {
  id: string;
  state: string;
  corrects?: string;
  priority: string;
  dryRun: boolean;
  category?: string;
  replaceKey?: string;
  rate?: number;
  createdAtMs: number;
  rowsRemoved?: boolean;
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
  userId: string | null;
  /** A campaign's, as it was rendered for the row. */
  message?: { data?: Record<string, string> };
}

interface OptOut {
  who: string;
  category: string | null;
}

interface Cap {
  category: string | null;
  max: number;
  perMs: number;
}

export interface Lookup {
  messages: Found[];
  savedRows: { target: string }[];
  suppressions: OptOut[];
  deadTokens: { target: string }[];
  allowances: { who: string; cap: Cap; usedBy: { campaign: string | null; id?: string }[] }[];
}

/** The project's lists. One that nothing has changed is not asked for. */
export interface Lists {
  optOuts?: OptOut[];
  categories?: string[];
  caps?: Cap[];
  audiences?: { name: string; total: number }[];
}

export type Usage = Record<'requests' | 'throttled' | 'clientErrors', number>;

export interface AuditEntry {
  atMs: number;
  action: string;
  subject: string;
}

export interface WebhookEvent {
  type: string;
  /** The campaign, token or single send that it is about. */
  subject?: string;
}

/** The fleet's settings in force. */
export type Pace = Record<'quotaPerMinute' | 'rampMs' | 'ceiling', number>;

/** What a process tells its listeners about its sending. */
export type Notice =
  | { type: 'throttled'; cause: string; ratePerSecond: number }
  | { type: 'setting-changed'; setting: string; value: number }
  | { type: 'halted' | 'recovered' };

export type RolloutStep = Record<'percent' | 'rampHours' | 'soakHours', number>;

/** Once it has been cleared, it has no plan. */
export interface RolloutState {
  phase: string;
  percent: number;
  ceilingRps: number | null;
  /** Counted from 1. */
  step: number;
  remainingMs: number | null;
  previews?: Record<string, { phase: string; step: number }>;
  plan?: { use: string; fromRps?: number; targetRps: number; steps: RolloutStep[]; route?: { region?: string } };
}

export const noRollout: RolloutState = { phase: 'cleared', percent: 0, ceilingRps: null, step: 0, remainingMs: null };
