// Removing a campaign's rows and results, for `deleteCampaign` and for retention. Its own row always stays, with its
// totals and its message's digest, so that its id is never sent again and a rerun of its job is still recognised.
import { dropUnnamedAudience } from '../audiences/audiences.js';
import type { Sql } from '../database.js';
import { forgetCampaignKeys, forgetLaterSingles } from '../replace/keys.js';
import type { Scope } from '../scope.js';
import { readSpec } from './campaigns.js';

/**
 * For a campaign that has ended. From this commit on nothing reads its rows, so none can be seen without its result.
 * `finishRemovals` then frees the room.
 */
export async function beginRemoval(trx: Sql, scope: Scope, campaign: number): Promise<void> {
  // The rule for reruns goes by these two.
  const { at, terms } = await readSpec(scope, campaign, trx);
  await trx
    .updateTable('campaigns')
    .set(({ ref }) => ({ removing: ref('audience'), audience: null, spec: JSON.stringify({ at, terms }) }))
    .where('id', '=', campaign)
    .where('audience', 'is not', null)
    .execute();
  await forgetCampaignKeys(trx, campaign);
}

export async function hasRows(scope: Scope, campaign: number): Promise<boolean> {
  const stored = await scope.db.sql
    .selectFrom('campaigns')
    .select('audience')
    .where('id', '=', campaign)
    .executeTakeFirst();
  // A failover may have lost the campaign itself.
  return stored !== undefined && stored.audience !== null;
}

/** Hides it from lists and from `status`. False if it was hidden already. */
export async function markDeleted(trx: Sql, campaign: number): Promise<boolean> {
  const marked = await trx
    .updateTable('campaigns')
    .set({ deleted: 1 })
    .where('id', '=', campaign)
    .where('deleted', '=', 0)
    .returning('id')
    .executeTakeFirst();
  return marked !== undefined;
}

/** Works in short steps, and any process can take over from one that stopped. */
export async function finishRemovals(scope: Scope, stopped: () => boolean, only?: number): Promise<void> {
  const { db } = scope;
  let query = db.sql
    .selectFrom('campaigns')
    .select(['id', 'removing'])
    .where('scope', '=', scope.id)
    .where('removing', 'is not', null)
    .$narrowType<{ removing: number }>();
  if (only !== undefined) query = query.where('id', '=', only);
  for (const { id, removing } of await query.execute()) {
    await db.deleteInSteps('results', (results) => results.where('campaign', '=', id), stopped);
    await forgetLaterSingles(scope, id, stopped);
    await dropUnnamedAudience(scope, removing, stopped);
    if (stopped()) return;
    await db.write(async (trx) => {
      await trx.deleteFrom('correction_blocks').where('campaign', '=', id).execute();
      await trx.updateTable('campaigns').set({ removing: null }).where('id', '=', id).execute();
    });
  }
}
