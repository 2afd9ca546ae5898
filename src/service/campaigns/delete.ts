import { PushpaceError } from '../../contract/errors.js';
import { hasEnded } from '../../contract/states.js';
import { listCorrections } from '../../store/campaigns/amendments.js';
import type { CampaignRecord } from '../../store/campaigns/campaigns.js';
import { beginRemoval, finishRemovals, markDeleted } from '../../store/campaigns/removal.js';
import type { Sql } from '../../store/database.js';
import { findDependent } from '../../store/replace/keys.js';
import { type Scope, withLaunchLock } from '../../store/scope.js';
import type { Context } from '../context.js';
import { findCampaign } from './control.js';

const refusal = ({ name }: CampaignRecord, why: string) =>
  new PushpaceError('conflict', `The campaign "${name}" ${why}`, { campaign: name });

/** A campaign that passes never changes again, so this needs no lock on it. */
function checkEnded(campaign: CampaignRecord): void {
  if (!hasEnded(campaign))
    throw refusal(campaign, `is ${campaign.state}, so it cannot be deleted. First end it with \`cancel\``);
  if (campaign.counts.pending > 0) throw refusal(campaign, 'is still being cancelled. Try again in a few seconds');
}

/** Without its rows, an older message with its key could go out after it. */
async function checkNothingToSupersede(trx: Sql, scope: Scope, campaign: CampaignRecord): Promise<void> {
  const older = await findDependent(trx, scope, campaign.id);
  if (older?.kind === 'campaign')
    throw refusal(campaign, `still supersedes rows of "${older.name}". First let that one end, or cancel it`);
  if (older)
    throw refusal(campaign, 'may still supersede a single send with its replace key. Try again once none is waiting');
}

export function deleteOperations(context: Context) {
  const { scope } = context;
  return {
    /** Its corrections go with it. They share its rows, and an amendment needs all of them to know who has which message. */
    async deleteCampaign(id: string): Promise<void> {
      const campaign = await findCampaign(scope, id);
      const { corrects } = campaign.header;
      if (corrects !== undefined) throw refusal(campaign, `is a correction. Delete "${corrects}", which takes it too`);
      // Under this lock no correction can start.
      const family = await withLaunchLock(scope, async (trx) => {
        const members = [campaign, ...(await listCorrections(trx, campaign.id))];
        members.forEach(checkEnded);
        await checkNothingToSupersede(trx, scope, campaign);
        for (const { id, name, state, counts } of members) {
          if (!(await markDeleted(trx, id))) continue;
          await beginRemoval(trx, scope, id);
          await context.audit(trx, {
            action: 'deleteCampaign',
            subject: name,
            details: { state, total: counts.total },
          });
        }
        return members;
      });
      for (const { id } of family) await finishRemovals(scope, () => context.closed, id);
    },
  };
}
