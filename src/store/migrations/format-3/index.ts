import type { Dialect, Sql } from '../../drivers/dialect.js';
import { upgradeAccess } from './access.js';
import { upgradeBlocks } from './blocks.js';
import { addCaps } from './caps.js';
import { upgradeDigests } from './digests.js';
import { addErasure } from './erasure.js';
import { completeFormat1Records } from './left-by-format-1.js';
import { addMoves } from './moves.js';
import { renameRateLimits } from './rate-limits.js';
import { addReplaceKeys } from './replace-keys.js';
import { upgradeReruns } from './reruns.js';
import { clearAbortedGrowth, raiseUsageQuotas } from './rollouts-and-usage.js';
import { addUploadsDraftsAndTickets } from './shared-by-servers.js';
import { splitKeys } from './single-keys.js';
import { addSkipCounts } from './skip-counts.js';
import { upgradeUserIds } from './user-ids.js';

/** One for each subject, in the order in which they run. Each must suit both SQLite and PostgreSQL. */
const steps: ((trx: Sql, dialect: Dialect) => Promise<void>)[] = [
  completeFormat1Records,
  upgradeUserIds,
  upgradeBlocks,
  upgradeDigests,
  upgradeReruns,
  addUploadsDraftsAndTickets,
  clearAbortedGrowth,
  raiseUsageQuotas,
  upgradeAccess,
  splitKeys,
  addReplaceKeys,
  addCaps,
  addSkipCounts,
  renameRateLimits,
  addErasure,
  addMoves,
];

/** Runs in one transaction, on new stores too. */
export async function upgradeToFormat3(trx: Sql, dialect: Dialect): Promise<void> {
  for (const step of steps) await step(trx, dialect);
}
