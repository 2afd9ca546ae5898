// Whom earlier campaigns have reached or still will, for `excludeCampaigns`.

import { readAudienceDigests } from '../../../store/audiences/read-blocks.js';
import type { CampaignRecord } from '../../../store/campaigns/campaigns.js';
import { hasRows } from '../../../store/campaigns/removal.js';
import { pickRowDigests, type RowDigests, rowsIn } from '../../../store/people/row-digests.js';
import { allSlots } from '../../../store/rows/pack.js';
import type { Scope } from '../../../store/scope.js';
import { findCampaign } from '../../campaigns/control.js';
import { resultsOfBlocks, rowsRemoved } from '../../campaigns/results.js';

async function* reachedBy(scope: Scope, campaign: CampaignRecord): AsyncGenerator<RowDigests> {
  if (campaign.audience === null) throw rowsRemoved(campaign);
  for await (const page of readAudienceDigests(scope, campaign.audience, 'sendable')) {
    for (const { id, digests } of page) {
      const rows = allSlots(rowsIn(digests)).map((slot) => ({ slot, skip: undefined }));
      const reached = (await resultsOfBlocks(scope, campaign, [{ id, rows }])).flatMap(
        ([{ slot }, { outcome, maybeSent }]) =>
          outcome === 'accepted' || outcome === 'pending' || maybeSent ? slot : [],
      );
      yield pickRowDigests(digests, reached);
    }
  }
  if (!(await hasRows(scope, campaign.id))) throw rowsRemoved(campaign);
}

/** A block at a time. One that may have got its message counts as reached, and a dry run reaches nobody. */
export async function* readReached(scope: Scope, names: readonly string[]): AsyncGenerator<RowDigests> {
  for (const name of new Set(names)) {
    const campaign = await findCampaign(scope, name);
    if (!campaign.header.dryRun) yield* reachedBy(scope, campaign);
  }
}
