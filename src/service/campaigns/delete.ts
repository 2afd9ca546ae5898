import { PushpaceError } from '../../contract/errors.js';
import { beginRemoval, finishRemovals, markDeleted } from '../../store/campaign-removal.js';
import type { Context } from '../context.js';
import { findCampaign } from './control.js';
import { hasEnded } from './rerun-rule.js';

export function deleteOperations(context: Context) {
  const { scope } = context;
  return {
    async deleteCampaign(id: string): Promise<void> {
      const campaign = await findCampaign(scope, id);
      const { name, state, counts } = campaign;
      const refuse = (why: string) =>
        new PushpaceError('conflict', `The campaign "${name}" ${why}`, { campaign: name });
      // A campaign that has ended with nothing pending never changes again, so these checks need no lock.
      if (!hasEnded(campaign)) throw refuse(`is ${state}, so it cannot be deleted. First end it with \`cancel\``);
      if (counts.pending > 0) throw refuse('is still being cancelled. Try again in a few seconds');
      await scope.db.write(async (trx) => {
        if (!(await markDeleted(trx, campaign.id))) return;
        await beginRemoval(trx, scope, campaign.id);
        await context.audit(trx, { action: 'deleteCampaign', subject: name, details: { state, total: counts.total } });
      });
      await finishRemovals(scope, () => context.closed, campaign.id);
    },
  };
}
