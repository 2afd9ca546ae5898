// Why a campaign's recipients were not reached.
import { operation } from './declare.js';
import * as kinds from './kinds.js';

/** A dead token, a skipped row and a cancelled one are not among these, since nothing went wrong in sending them. */
export const problemOutcomes = ['failed', 'expired', 'unknown'] as const;

export interface Problem {
  outcome: (typeof problemOutcomes)[number];
  /** FCM's error code, or what else ended the last attempt. */
  reason?: string;
  /** That of the first such row. */
  detail?: string;
  count: number;
}

export const problemOperations = {
  /**
   * The commonest first. It reads the campaign's rows only until it has a sample, so the counts may add up to less than
   * those in the status.
   */
  problems: operation<(id: string) => Promise<Problem[]>>({
    route: 'GET /api/campaigns/:id/problems',
    summary: 'Why rows failed, expired or are in doubt, from a sample of them',
    scope: ['read', 'campaigns'],
    changes: false,
    args: { id: kinds.name },
    replyField: 'problems',
  }),
};
