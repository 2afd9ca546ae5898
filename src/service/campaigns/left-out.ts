// Whom a request leaves out on purpose, although an earlier run of the same job has yet to send to them.
import { isDeepStrictEqual } from 'node:util';
import { DigestSet } from '../../audience/index.js';
import { readWholeAudience } from '../../store/audiences/audiences.js';
import { type CampaignRecord, readSpec } from '../../store/campaigns/campaigns.js';
import type { Scope } from '../../store/scope.js';
import type { LoadedAudience } from '../audiences/load.js';
import type { CheckedRequest } from './request.js';
import { withResults } from './results.js';

/** It may read both audiences whole, so hold no lock. */
export async function countLeftOut(
  scope: Scope,
  { where }: CheckedRequest,
  { audience, summary }: LoadedAudience,
  earlier: CampaignRecord,
): Promise<number> {
  // Under the same filters, a row that no longer passes is only a changed row of a live table.
  const hasSameFilters = isDeepStrictEqual(where?.expressions, (await readSpec(scope, earlier.id)).where);
  const reasons = hasSameFilters ? ['excluded'] : ['excluded', 'filtered'];
  if (!reasons.some((reason) => summary.skipped[reason])) return 0;

  const leftOut = new DigestSet();
  // One recipient may have two rows, of which only one is left out.
  const kept = new DigestSet();
  let count = 0;
  try {
    for await (const page of readWholeAudience(scope, audience)) {
      for (const row of page.flatMap(({ rows }) => rows)) {
        if (row.skip === undefined) kept.add(row.target);
        else if (reasons.includes(row.skip)) leftOut.add(row.target);
      }
    }
    for await (const page of withResults(scope, earlier))
      for (const [{ target }, { outcome }] of page)
        if (outcome === 'pending' && leftOut.has(target) && !kept.has(target)) count++;
    return count;
  } finally {
    leftOut.release();
    kept.release();
  }
}
