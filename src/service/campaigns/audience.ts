// Whom a campaign is for. Its plan and its page say so from the same record.
import type { AudienceOrigin, CampaignAudience } from '../../contract/campaign-audience.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import { type CampaignSpec, readSpec } from '../../store/campaigns/campaigns.js';
import type { Context } from '../context.js';
import { findCampaign } from './control.js';
import type { CheckedRequest } from './request.js';
import { rowsRemoved } from './results.js';
import { totalOf } from './schedule.js';

/** All but the files and the filters, which a campaign's spec has anyway. */
export function originOf(
  request: CheckedRequest,
  { cohorts }: AudienceSummary,
): Omit<AudienceOrigin, 'files' | 'where'> {
  const { to, template, exclude, excludeCampaigns } = request;
  const broadcasts = totalOf(cohorts.filter(({ fanout }) => fanout));
  return {
    saved: to && 'saved' in to ? to.saved : undefined,
    resendOf: to && 'campaign' in to ? { campaign: to.campaign, outcomes: to.outcomes } : undefined,
    broadcast: broadcasts > 0 ? template?.target : undefined,
    broadcasts,
    exclusionLists: exclude?.length,
    excludeCampaigns,
  };
}

const clock = (minutes: number) => new Date(minutes * 60_000).toISOString().slice(11, 16);

export const localOptionsOf = ({ local, night }: CampaignSpec) => ({
  atLocal: local && [local.date, clock(local.minuteOfDay)].filter(Boolean).join('T'),
  nightHours: night && `${clock(night.fromMinute)}-${clock(night.toMinute)}`,
});

export function campaignAudienceOperations({ scope }: Context) {
  return {
    async campaignAudience(id: string): Promise<CampaignAudience> {
      const campaign = await findCampaign(scope, id);
      const spec = await readSpec(scope, campaign.id);
      // They go from the spec when its rows are removed.
      if (!spec.files) throw rowsRemoved(campaign);
      return { files: spec.files, where: spec.where ?? [], ...spec.origin, ...localOptionsOf(spec), zones: spec.zones };
    },
  };
}
