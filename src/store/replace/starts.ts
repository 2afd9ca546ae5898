// When a campaign starts for each of its devices, which is when its replace key begins to supersede there.
import { listBlocks } from '../audiences/read-blocks.js';
import { readSpec } from '../campaigns/campaigns.js';
import type { Scope } from '../scope.js';

export interface Starts {
  firstMs: number;
  /** Blocks that are not here start at `firstMs`. */
  byBlock: Map<number, number>;
}

/** One that was not scheduled has started for all of them, though night hours may hold some back. */
export async function readStarts(scope: Scope, campaign: number, audience: number): Promise<Starts> {
  // One whose rows have been removed has no cohorts.
  const { at, local, cohorts = [] } = await readSpec(scope, campaign);
  const times = at === undefined && !local ? [] : cohorts.map(({ startMs = 0 }) => startMs);
  if (times.length === 0) return { firstMs: 0, byBlock: new Map() };
  const blocks = await listBlocks(scope.db.sql, [audience], 'sendable');
  return { firstMs: Math.min(...times), byBlock: new Map(blocks.map(({ id, cohort }) => [id, times[cohort] ?? 0])) };
}
