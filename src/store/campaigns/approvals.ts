// Into and out of the state `awaiting-approval`. Call each of these with the campaign locked.
import type { CampaignState } from '../../contract/states.js';
import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';
import type { CampaignRecord, PendingApproval } from './campaigns.js';

async function write(
  trx: Sql,
  scope: Scope,
  { id, header }: CampaignRecord,
  state: CampaignState,
  approval?: PendingApproval,
) {
  await trx
    .updateTable('campaigns')
    .set({ header: JSON.stringify({ ...header, approval }) })
    .where('id', '=', id)
    .execute();
  await trx
    .updateTable('progress')
    .set({ state, interrupted: 0, cause: null, active_at: scope.db.now() })
    .where('campaign', '=', id)
    .execute();
}

export const awaitApproval = (trx: Sql, scope: Scope, campaign: CampaignRecord, approval: PendingApproval) =>
  write(trx, scope, campaign, 'awaiting-approval', approval);

export const grantApproval = (trx: Sql, scope: Scope, campaign: CampaignRecord) =>
  write(trx, scope, campaign, campaign.header.approval?.isPaused ? 'paused' : 'running');
