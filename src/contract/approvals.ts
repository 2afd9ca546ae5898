// A large campaign that comes through a server waits until a second person has read its plan and approved it.
import type { CampaignStatus } from './campaigns.js';
import { operation } from './declare.js';
import * as kinds from './kinds.js';
import type { WireMessage } from './wire-message.js';

/** What a waiting campaign would send. It is read from the campaign itself, as it stands in the store. */
export interface ApprovalPlan {
  /** For `approve`. It changes when the message does, and when the start passes. */
  planId: string;
  status: CampaignStatus;
  /** As it was given, with its Liquid and its locales. Null when each row has a message of its own. */
  message: unknown;
  /** If it has been amended, the message before. */
  earlierMessage?: unknown;
  /** What the first few recipients would get. `at` is `file:row`. */
  samples: { at: string; target?: string; message: WireMessage }[];
  /** The files that its audience was read from. */
  files: string[];
  /** Its filters and the options that say when it goes, as a request would give them. */
  options: { where?: string[]; atLocal?: string; nightHours?: string; atMostOnce?: boolean };
  /** When the last of its rows expires, if they do. */
  expiresAtMs?: number;
  warnings: string[];
}

export const approvalOperations = {
  approvalPlan: operation<(id: string) => Promise<ApprovalPlan>>({
    route: 'GET /api/campaigns/:id/approval',
    summary: 'What a campaign that awaits approval would send',
    scope: ['read', 'campaigns'],
    changes: false,
    args: { id: kinds.name },
  }),
  /** Whoever launched or amended it cannot, and nor can a key of their making. To turn it down, cancel it. */
  approve: operation<(id: string, planId: string) => Promise<CampaignStatus>>({
    route: 'POST /api/campaigns/:id/approve',
    summary: 'Approve a campaign, after reading its plan',
    scope: 'campaigns',
    changes: true,
    args: { id: kinds.name, planId: { ...kinds.text, help: 'from GET /api/campaigns/{id}/approval' } },
  }),
};
