// What people do to a campaign that has been launched.
import { type Amendment, amend as amendModel, planAmendment } from '../../model/amending.js';
import * as approvals from '../../model/approvals.js';
import { type Campaign, hasEnded, Unsure } from '../../model/state.js';
import * as steering from '../../model/steering.js';
import { statusOf } from '../../model/views.js';
import { messageOf } from '../../orders.js';
import { type Desk, type Drawing, step } from '../step.js';

interface Args {
  campaign: string;
}

const draw = ({ focus }: Drawing) => focus && { campaign: focus.name };

export const pause = step<Args>({
  name: 'pause',
  suitsTakeover: true,
  draw,
  expect: (model, { campaign }) => ({ state: steering.pause(model, campaign).state }),
  call: ({ calls, idOf }, { campaign }) => calls.pause(idOf(campaign)),
});

export const interrupt = step<Args>({
  name: 'interrupt',
  suitsTakeover: true,
  draw,
  expect: (model, { campaign }) => ({ state: steering.interrupt(model, campaign).state }),
  call: async ({ stage, idOf }, { campaign }) =>
    (await stage.observer()).calls.pause(idOf(campaign), { interrupted: true }),
});

export const resume = step<Args>({
  name: 'resume',
  draw,
  expect: (model, { campaign }) => ({ id: steering.resume(model, campaign).id }),
  call: ({ calls, idOf }, { campaign }) => calls.resume(idOf(campaign)),
});

export const cancel = step<Args & { keepCorrections?: boolean }>({
  name: 'cancel',
  suitsTakeover: true,
  draw: (drawing) => drawing.focus && { campaign: drawing.focus.name, keepCorrections: drawing.maybe(0.3, true) },
  expect: (model, { campaign, keepCorrections }) => ({
    stoppedCorrections: steering.cancel(model, campaign, keepCorrections),
  }),
  call: ({ calls, idOf }, { campaign, keepCorrections }) => calls.cancel(idOf(campaign), { keepCorrections }),
});

export const setRate = step<Args & { rate: number | null }>({
  name: 'rate',
  draw: ({ focus, dice }) => focus && { campaign: focus.name, rate: dice.pick([null, 600, 700]) },
  expect: (model, { campaign, rate }) => ({ rate: steering.setRate(model, campaign, rate).rate }),
  call: ({ calls, idOf }, { campaign, rate }) => calls.setRate(idOf(campaign), rate),
});

export const deleteCampaign = step<Args>({
  name: 'delete',
  draw,
  expect: (model, { campaign }) => steering.deleteCampaign(model, campaign),
  call: ({ calls, idOf }, { campaign }) => calls.deleteCampaign(idOf(campaign)),
});

export const pauseAll = step<{ paused: boolean }>({
  name: 'pause all',
  suitsTakeover: true,
  draw: () => ({ paused: false }),
  expect: (model, { paused }) => void Object.assign(model, { paused }),
  call: ({ calls }, { paused }) => calls.setControls({ paused }),
});

function drawAmendment(drawing: Drawing): Amendment | undefined {
  const { dice } = drawing;
  const campaign = drawing.focus;
  if (!campaign) return undefined;
  const { name, versions } = campaign;
  const fresh = `v${versions.length}`;
  return {
    campaign: name,
    version: dice.pick([fresh, fresh, fresh, versions.at(-1), dice.pick(versions)]),
    replaceSent: drawing.maybe(hasEnded(campaign) ? 0.9 : 0.6, true),
    ifVersion: drawing.maybe(0.3, dice.pick([versions.length - 1, versions.length - 1, 0])),
  };
}

function amendmentArguments({ model, idOf }: Desk, { campaign, version, replaceSent, ifVersion }: Amendment) {
  const { order } = model.campaign(campaign) as Campaign;
  return [idOf(campaign), messageOf(order, version), { replaceSent, ifVersion }] as const;
}

export const amend = step<Amendment>({
  name: 'amend',
  suitsTakeover: true,
  draw: drawAmendment,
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

function drawAwaiting({ model, dice }: Drawing): Args | undefined {
  const awaiting = model.campaigns.filter(({ state }) => state === 'awaiting-approval');
  return awaiting.length > 0 ? { campaign: dice.pick(awaiting.slice(-2)).name } : undefined;
}

export const readForApproval = step<Args>({
  name: 'read for approval',
  isQuestion: true,
  draw: drawAwaiting,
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
    const args = drawAwaiting(drawing);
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
