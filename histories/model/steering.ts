// Pausing, resuming, cancelling and deleting a campaign, and changing its rate.
import { forgetRowsOf } from './caps.js';
import { end } from './endings.js';
import { type Campaign, hasEnded, isPending, type Model, named, pendingIn, Refusal, Unsure } from './state.js';

const familyOf = (model: Model, campaign: Campaign) => [campaign, ...model.correctionsOf(campaign)];

export function pause(model: Model, name: string): Campaign {
  const campaign = named(model, name);
  for (const one of familyOf(model, campaign).filter((member) => !hasEnded(member))) {
    if (one.state === 'awaiting-approval') one.pausedOnApproval = true;
    else Object.assign(one, { state: 'paused', interrupted: undefined });
  }
  return campaign;
}

/** As Ctrl-C does to a `send`. */
export function interrupt(model: Model, name: string): Campaign {
  const campaign = named(model, name);
  if (campaign.state === 'running') Object.assign(campaign, { state: 'paused', interrupted: true });
  return campaign;
}

export function resume(model: Model, name: string): Campaign {
  const campaign = named(model, name);
  if (campaign.state === 'awaiting-approval') throw new Refusal('conflict');
  for (const one of hasEnded(campaign) ? [] : familyOf(model, campaign))
    if (one.state === 'paused') Object.assign(one, { state: 'running', interrupted: undefined });
  return campaign;
}

/** Returns the corrections that it stopped too. */
export function cancel(model: Model, name: string, keepCorrections = false) {
  const campaign = named(model, name);
  const unfinished = (keepCorrections ? [campaign] : familyOf(model, campaign)).filter((one) => !hasEnded(one));
  const stopped = unfinished.flatMap((one) =>
    one.corrects === campaign ? { id: one.id, uncorrected: pendingIn(one) } : [],
  );
  for (const one of unfinished) {
    Object.assign(one, { state: 'cancelled', interrupted: undefined, cancelledAtMs: model.nowMs });
    for (const row of one.rows.filter(isPending)) end(model, row, { outcome: 'cancelled' });
    model.events.push({ type: 'campaign.cancelled', subject: one });
  }
  return stopped.length > 0 ? stopped : undefined;
}

export function setRate(model: Model, name: string, rate: number | null): Campaign {
  const campaign = named(model, name);
  for (const one of familyOf(model, campaign)) if (one === campaign || !hasEnded(one)) one.rate = rate ?? undefined;
  return campaign;
}

export function deleteCampaign(model: Model, name: string): void {
  const campaign = named(model, name);
  const family = familyOf(model, campaign);
  if (campaign.corrects || !family.every(hasEnded)) throw new Refusal('conflict');
  const { replaceKey, order, place } = campaign;
  const waiting = [...model.campaigns, ...model.singles].filter((one) => pendingIn(one) > 0);
  const rivals = order.dryRun || replaceKey === undefined ? [] : waiting.filter((one) => one.replaceKey === replaceKey);
  if (rivals.some((one) => one.place < place && !one.order.dryRun)) throw new Refusal('conflict');
  if (rivals.some((one) => one.kind === 'single' || campaign.original || one.original)) throw new Unsure();
  for (const one of family) one.deleted = true;
  forgetRowsOf(model, (owner) => owner === campaign);
}
