import { keyDigest, listUnfinishedWithKey } from '../../store/replace/keys.js';
import type { Scope } from '../../store/scope.js';
import { formatCount } from '../../text/numbers.js';
import type { CheckedRequest } from './request.js';

const maxNamed = 5;

/** Names the campaigns whose unsent rows a launch would take over. A resend may be older than they are. */
export async function supersedingWarnings(scope: Scope, { replaceKey, dryRun, to }: CheckedRequest): Promise<string[]> {
  if (replaceKey === undefined || dryRun || (to && 'campaign' in to)) return [];
  const older = await listUnfinishedWithKey(scope.db.sql, scope, keyDigest(replaceKey));
  return older
    .slice(-maxNamed)
    .map(
      ({ name, pending }) =>
        `"${name}" has this replace key and ${formatCount(pending)} unsent rows. Those for this campaign's devices will be superseded when it starts.`,
    );
}
