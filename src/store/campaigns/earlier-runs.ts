// Finds the campaigns that a request may be repeating.
import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';
import { type CampaignRecord, type CampaignSpec, campaignRecord, readDueTimes, selectCampaigns } from './campaigns.js';

export interface EarlierRun extends CampaignRecord {
  spec: CampaignSpec;
  /** The message that was asked about is a version of its own. */
  hasMessage: boolean;
  /** When FCM last answered for it, give or take a few seconds. 0 if that is not known. */
  answeredAtMs: number;
  /** When the first of the rows that it can still send was or will be due. */
  dueAtMs: number | undefined;
}

/** The campaign with this name, or those with the message that had not finished by that time. The newest first. */
export async function listEarlierRuns(
  sql: Sql,
  scope: Scope,
  query: { messageDigest: string; afterId: number } & ({ name: string } | { sinceMs: number }),
): Promise<EarlierRun[]> {
  const { messageDigest, afterId } = query;
  const amended = sql.selectFrom('amendments').select('campaign as id').where('message_digest', '=', messageDigest);
  const ids = sql.selectFrom('campaigns').select('id').where('scope', '=', scope.id).where('id', '>', afterId);
  const selected = selectCampaigns(sql).select(({ eb }) => [
    'spec',
    eb.or([eb('message_digest', '=', messageDigest), eb('id', 'in', amended)]).as('hasMessage'),
  ]);
  // Only the ids narrow this query, so that no planner prefers to walk through all of the scope's campaigns.
  const found =
    'name' in query
      ? selected.where('id', 'in', ids.where('name', '=', query.name))
      : selected
          .where('id', 'in', ids.where('message_digest', '=', messageDigest).union(amended))
          .where(({ or, eb }) => or([eb('state', '<>', 'finished'), eb('active_at', '>', query.sinceMs)]));
  const rows = (await found.orderBy('id', 'desc').execute()).filter(
    (row) => row.scope === scope.id && row.id > afterId,
  );
  const unfinished = rows.filter(({ pending }) => pending > 0).map(({ id }) => id);
  const dueTimes = await readDueTimes(sql, unfinished, scope.db.now());
  return rows.map((row) => ({
    ...campaignRecord(row),
    spec: JSON.parse(row.spec),
    hasMessage: Boolean(row.hasMessage),
    answeredAtMs: row.mark_at,
    dueAtMs: dueTimes.get(row.id),
  }));
}
