// What follows from a row's end.
import { findInDoubt } from './caps.js';
import { type Ending, hasEnded, type Model, pendingIn, type Row } from './state.js';

export function end(model: Model, row: Row, { outcome, reason }: Ending): void {
  findInDoubt(model, row);
  Object.assign(row, { outcome, reason, inDoubt: undefined, endedAtMs: model.nowMs });
  const { owner } = row;
  if (owner.kind === 'single' && outcome !== 'accepted')
    model.events.push({ type: `message.${outcome}`, subject: owner });
}

export function finishCampaigns(model: Model): void {
  for (const campaign of model.campaigns.filter((one) => !hasEnded(one) && pendingIn(one) === 0)) {
    Object.assign(campaign, { state: 'finished', interrupted: undefined });
    model.events.push({ type: 'campaign.finished', subject: campaign });
  }
}
