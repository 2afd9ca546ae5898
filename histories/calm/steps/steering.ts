// What people do to a campaign that has been launched.
import { type Amendment, amend as amendModel, planAmendment } from '../../model/amending.js';
import * as approvals from '../../model/approvals.js';
import { type Campaign, hasEnded, type Model, Unsure } from '../../model/state.js';
import * as steering from '../../model/steering.js';
import { statusOf } from '../../model/views.js';
import { messageOf } from '../../orders.js';
import { type Desk, type Drawing, step } from '../step.js';

interface Args {
  campaign: string;
}

const about = (test: (campaign: Campaign, model: Model) => unknown) => (drawing: Drawing) => {
  const campaign = drawing.campaign((one) => test(one, drawing.model));
  return campaign && { campaign: campaign.name };
};

const drawUnfinished = about((one, model) => [one, ...model.correctionsOf(one)].some((member) => !hasEnded(member)));

export const pause = step<Args>({
  name: 'pause',
  suitsTakeover: true,
  draw(drawing) {
    drawing.followUps.push(drawing.dice.pick(['rerun', 'amend', 'wait', 'wait']));
    return drawUnfinished(drawing);
  },
  expect: (model, { campaign }) => ({ state: steering.pause(model, campaign).state }),
  call: ({ calls, idOf }, { campaign }) => calls.pause(idOf(campaign)),
});

export const interrupt = step<Args>({
  name: 'interrupt',
  suitsTakeover: true,
  draw(drawing) {
    drawing.followUps.push(drawing.dice.pick(['rerun', 'rerun', 'amend', 'pause']));
    return about(({ state }) => state === 'running')(drawing);
  },
  expect: (model, { campaign }) => ({ state: steering.interrupt(model, campaign).state }),
  call: async ({ stage, idOf }, { campaign }) =>
    (await stage.observer()).calls.pause(idOf(campaign), { interrupted: true }),
});

export const resume = step<Args>({
  name: 'resume',
  draw: about((one, model) => [one, ...model.correctionsOf(one)].some(({ state }) => state === 'paused')),
  expect: (model, { campaign }) => ({ id: steering.resume(model, campaign).id }),
  call: ({ calls, idOf }, { campaign }) => calls.resume(idOf(campaign)),
});

export const cancel = step<Args & { keepCorrections?: boolean }>({
  name: 'cancel',
  suitsTakeover: true,
  draw(drawing) {
    const args = drawUnfinished(drawing);
    drawing.followUps.push(drawing.dice.pick(['resend', 'amend', 'wait', 'rerun']));
    return args && { ...args, keepCorrections: drawing.maybe(0.25, true) };
  },
  expect: (model, { campaign, keepCorrections }) => ({
    stoppedCorrections: steering.cancel(model, campaign, keepCorrections),
  }),
  call: ({ calls, idOf }, { campaign, keepCorrections }) => calls.cancel(idOf(campaign), { keepCorrections }),
});

export const setRate = step<Args & { rate: number | null }>({
  name: 'rate',
  draw(drawing) {
    const args = drawUnfinished(drawing);
    drawing.followUps.push(drawing.dice.pick(['rerun', 'amend']));
    return args && { ...args, rate: drawing.dice.pick([null, 600, 700]) };
  },
  expect: (model, { campaign, rate }) => ({ rate: steering.setRate(model, campaign, rate).rate }),
  call: ({ calls, idOf }, { campaign, rate }) => calls.setRate(idOf(campaign), rate),
});

export const deleteCampaign = step<Args>({
  name: 'delete',
  draw(drawing) {
    drawing.followUps.push(drawing.dice.pick(['rerun', 'lookup', 'wait']));
    return about((one) => hasEnded(one) && !one.corrects)(drawing);
  },
  expect: (model, { campaign }) => steering.deleteCampaign(model, campaign),
  call: ({ calls, idOf }, { campaign }) => calls.deleteCampaign(idOf(campaign)),
});

export const pauseAll = step<{ paused: boolean }>({
  name: 'pause all',
  draw: ({ model }) => ({ paused: !model.paused }),
  expect: (model, { paused }) => void Object.assign(model, { paused }),
  call: ({ calls }, { paused }) => calls.setControls({ paused }),
});

function drawAmendment(drawing: Drawing): Amendment | undefined {
  const { dice } = drawing;
  const campaign = drawing.campaign((one) => !one.corrects && !one.order.dryRun);
  if (!campaign) return undefined;
  const { name, versions } = campaign;
  const fresh = `v${versions.length}`;
  return {
    campaign: name,
    version: dice.pick([fresh, fresh, fresh, versions.at(-1), dice.pick(versions)]),
    replaceSent: drawing.maybe(hasEnded(campaign) ? 0.9 : 0.6, true),
    ifVersion: drawing.maybe(0.3, dice.pick([versions.length - 1, versions.length - 1, versions.length, 0])),
  };
}

function amendmentArguments({ model, idOf }: Desk, { campaign, version, replaceSent, ifVersion }: Amendment) {
  const { order } = model.campaign(campaign) as Campaign;
  return [idOf(campaign), messageOf(order, version), { replaceSent, ifVersion }] as const;
}

export const amend = step<Amendment>({
  name: 'amend',
  suitsTakeover: true,
  draw(drawing) {
    const next = ['amend', 'pause', 'cancel', 'resume', 'rate', 'wait', 'lookup', 'resend', 'rerun', 'interrupt'];
    drawing.followUps.push(drawing.dice.pick(next));
    return drawAmendment(drawing);
  },
  expect(model, amendment) {
    const correction = amendModel(model, amendment);
    return { correction: correction && { id: () => correction.id, total: correction.rows.length } };
  },
  call: (desk, amendment) => desk.calls.amend(...amendmentArguments(desk, amendment)),
});

export const previewAmendment = step<Amendment>({
  name: 'plan an amendment',
  isQuestion: true,
  draw: drawAmendment,
  expect: (model, amendment) => planAmendment(model, amendment).plan,
  call: (desk, amendment) => desk.calls.planAmendment(...amendmentArguments(desk, amendment)),
});

const drawAwaiting = about(({ state }) => state === 'awaiting-approval');

export const readForApproval = step<Args>({
  name: 'read for approval',
  isQuestion: true,
  draw(drawing) {
    drawing.followUps.push(drawing.dice.pick(['amend', 'wait', 'pause']), 'approve');
    return drawing.setup.approveAbove === undefined ? undefined : drawAwaiting(drawing);
  },
  expect(model, { campaign: name }) {
    const campaign = approvals.readPlan(model, name);
    return { status: statusOf(campaign), message: { data: { version: campaign.versions.at(-1) } } };
  },
  async call({ calls, idOf, planIds }, { campaign }) {
    const plan = await calls.approvalPlan(idOf(campaign));
    planIds.set(campaign, plan.planId);
    return plan;
  },
});

/** With a plan that was read earlier, if there is one. */
export const approve = step<Args & { by: 'its author' | 'a second person' }>({
  name: 'approve',
  draw(drawing) {
    const args = drawing.setup.approveAbove === undefined ? undefined : drawAwaiting(drawing);
    return args && { ...args, by: drawing.maybe(0.1, 'its author') ?? 'a second person' };
  },
  expect(model, { campaign, by }, { through }) {
    // What comes through a server is its key's, and the checker approves as the store's own user.
    if (by === 'its author' && through === 'servers') throw new Unsure();
    approvals.approve(model, campaign, by === 'its author');
  },
  async call({ calls, product, idOf, planIds }, { campaign, by }) {
    const planId = planIds.get(campaign) ?? (await calls.approvalPlan(idOf(campaign))).planId;
    planIds.delete(campaign);
    await product.approve(idOf(campaign), planId, by);
  },
});
