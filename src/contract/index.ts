// Every operation of the service, and the one type through which the interfaces reach it.
import { amendmentOperations } from './amendments.js';
import { approvalOperations } from './approvals.js';
import { audienceOperations } from './audiences.js';
import { auditOperations } from './audit.js';
import { campaignAudienceOperations } from './campaign-audience.js';
import { type CampaignStatus, campaignOperations, type RecipientResult, type ResultFilter } from './campaigns.js';
import { capOperations } from './caps.js';
import { type DeadToken, deadTokenOperations } from './dead-tokens.js';
import type { MethodsOf } from './declare.js';
import { draftOperations } from './drafts.js';
import { erasureOperations } from './erasure.js';
import { keyOperations } from './keys.js';
import { lookupOperations } from './lookup.js';
import { overviewOperations } from './overview.js';
import { problemOperations } from './problems.js';
import { rolloutOperations } from './rollouts.js';
import type { SingleRecord } from './singles.js';
import { type Suppression, type SuppressOptions, suppressionOperations } from './suppressions.js';
import { usageOperations } from './usage.js';

/** A new subject adds its table here. */
export const operations = {
  ...draftOperations,
  ...campaignOperations,
  ...campaignAudienceOperations,
  ...problemOperations,
  ...amendmentOperations,
  ...approvalOperations,
  ...lookupOperations,
  ...suppressionOperations,
  ...capOperations,
  ...erasureOperations,
  ...audienceOperations,
  ...deadTokenOperations,
  ...overviewOperations,
  ...rolloutOperations,
  ...usageOperations,
  ...keyOperations,
  ...auditOperations,
};

export type OperationName = keyof typeof operations;

/** One project's service, whether it is in this thread, in another, or behind a server. */
export interface ServiceClient extends MethodsOf<typeof operations> {
  readonly project: string;
  readonly destination: string;
  /** One record for each recipient, in pages. Over HTTP it is a download. */
  results(id: string, only?: ResultFilter): AsyncGenerator<RecipientResult[]>;
  /** The single sends that have ended, in pages. Over HTTP it is a download. */
  singleResults(only?: { sinceMs?: number }): AsyncGenerator<SingleRecord[]>;
  /** In pages. Over HTTP it is a download. */
  deadTokens(only?: { sinceMs?: number }): AsyncGenerator<DeadToken[]>;
  /** In pages, the newest first. Over HTTP it is a download. */
  allSuppressions(only?: SuppressOptions): AsyncGenerator<Suppression[]>;
  /**
   * Resolves when the campaign has finished, been cancelled, halted or (unless `throughPauses`) been paused. Throws
   * `halted` if all sending halts, and `store-failed` if the store fails for good.
   */
  wait(id: string, options?: { throughPauses?: boolean }): Promise<CampaignStatus>;
  /** What is unsent stays in the store. */
  close(): Promise<void>;
}
