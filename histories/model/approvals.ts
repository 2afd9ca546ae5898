// "Approval", in docs/access.md.
import { type Campaign, hasEnded, type Model, named, Refusal } from './state.js';

/** For a campaign that has just been given a message: its first, or a new one. */
export function holdIfLarge({ terms }: Model, campaign: Campaign): void {
  const { order, recipients } = campaign.corrects ?? campaign;
  if (order.dryRun || recipients <= (terms.approveAbove ?? recipients) || hasEnded(campaign)) return;
  if (campaign.state === 'awaiting-approval') return;
  campaign.pausedOnApproval = campaign.state !== 'running';
  campaign.neverApproved = campaign.versions.length === 1;
  Object.assign(campaign, { state: 'awaiting-approval', interrupted: undefined });
}

const planOf = ({ versions, order, startsAtMs }: Campaign, { nowMs }: Model) =>
  `${versions.length} ${(order.atMs ?? order.atLocalMinute) !== undefined && startsAtMs <= nowMs}`;

export function readPlan(model: Model, name: string): Campaign {
  const campaign = named(model, name);
  if (campaign.state !== 'awaiting-approval') throw new Refusal('conflict');
  campaign.planRead = planOf(campaign, model);
  return campaign;
}

/** It goes by the plan that was read last, and otherwise reads it now. */
export function approve(model: Model, name: string, isByItsAuthor: boolean): void {
  const campaign = named(model, name);
  const { planRead = planOf(campaign, model) } = campaign;
  campaign.planRead = undefined;
  if (campaign.state !== 'awaiting-approval' || isByItsAuthor || planRead !== planOf(campaign, model))
    throw new Refusal('conflict');
  campaign.state = campaign.pausedOnApproval ? 'paused' : 'running';
  campaign.neverApproved = false;
}
