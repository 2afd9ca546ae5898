// Queries on the two indexes that digests.ts describes.
import type { Sql } from '../database.js';
import { findDigests, isIndexed } from '../people/lookup-index.js';
import type { Scope } from '../scope.js';

export async function insertSample(
  trx: Sql,
  campaign: number,
  messageDigest: string,
  sample: readonly number[],
): Promise<void> {
  if (sample.length === 0) return;
  const rows = sample.map((digest) => ({ message_digest: messageDigest, digest, campaign }));
  await trx.insertInto('samples').values(rows).execute();
}

const campaignsPerStep = 100;

/** Removes the samples of campaigns that had ended by `beforeMs`. */
export async function forgetSamples(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  for (let more = true; more && !stopped(); ) {
    const ended = await scope.db.sql
      .selectFrom('progress')
      .select('campaign')
      .where('scope', '=', scope.id)
      .where('state', 'in', ['finished', 'cancelled'])
      .where('active_at', '<', beforeMs)
      .where(({ exists, selectFrom }) =>
        exists(selectFrom('samples').select('digest').whereRef('samples.campaign', '=', 'progress.campaign')),
      )
      .limit(campaignsPerStep)
      .execute();
    const ids = ended.map(({ campaign }) => campaign);
    if (ids.length > 0) await scope.db.tidy((trx) => trx.deleteFrom('samples').where('campaign', 'in', ids).execute());
    more = ids.length === campaignsPerStep;
  }
}

/** False only if the audience is sure to have fewer than `minCount` of these digests. It reads no row. */
export async function mayHaveDigests(
  scope: Scope,
  audience: number,
  digests: readonly number[],
  minCount: number,
): Promise<boolean> {
  if (!(await isIndexed(scope, audience))) return true;
  const matches = await findDigests(scope, digests, audience);
  return new Set(matches.map(({ digest }) => digest)).size >= minCount;
}
