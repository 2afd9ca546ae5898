// Calls that the manual says are refused. They are made while the fleet is at rest, so that nothing can excuse one.
import type { CampaignStatus } from '../judge/readings.js';
import { hourMs } from '../judge/schedule.js';
import { peopleIn } from '../people.js';
import type { Product } from '../product.js';
import type { Stage } from '../stage.js';

/** Gives the call, or nothing if the history has no occasion for it. */
type Mistake = (stage: Stage, campaigns: CampaignStatus[]) => ((product: Product) => Promise<unknown>) | undefined;

const strangers = ({ setup }: Stage, count: number) => ({ people: peopleIn({ first: 7001, count }, setup) });
const newOrder = (stage: Stage) => ({ message: 'mistake', displayed: true, to: strangers(stage, 3) });
const isRecent = (stage: Stage, atMs: number) => stage.now() - atMs < 23 * hourMs;

/** A recent campaign that passes the test, with the order that launched it. */
function launched(stage: Stage, campaigns: CampaignStatus[], test = (_: CampaignStatus) => true) {
  for (const status of campaigns.filter((one) => test(one) && isRecent(stage, one.createdAtMs))) {
    const launch = stage.evidence.launches.findLast(({ call }) => call.answer?.id === status.id);
    if (launch) return { id: status.id, order: launch.order };
  }
  return undefined;
}

function keyedSend(stage: Stage) {
  const { submissions } = stage.evidence;
  const first = submissions.find(({ order, call }) => order.key && call.answer?.repeat === false);
  return first && isRecent(stage, first.call.fromMs) ? { ...first.order, origin: undefined } : undefined;
}

const whileAwaitingApproval =
  (call: (product: Product, campaign: string, planId: string) => Promise<unknown>): Mistake =>
  (_, campaigns) => {
    if (!campaigns.some(({ state }) => state === 'awaiting-approval')) return undefined;
    return async (product) => {
      const [plan] = await product.approvalPlans();
      return plan && call(product, plan.campaign, plan.planId);
    };
  };

const mistakes: Record<string, Mistake> = {
  'a key with another message'(stage) {
    const order = keyedSend(stage);
    return order && ((product) => product.submit({ ...order, message: 'mistake' }));
  },
  'a key with another target'(stage) {
    const order = keyedSend(stage);
    return order && ((product) => product.submit({ ...order, target: 'stranger' }));
  },
  'an id with another message'(stage, campaigns) {
    const { id, order } = launched(stage, campaigns, ({ dryRun }) => !dryRun) ?? {};
    return order && ((product) => product.launch({ ...order, id, message: 'mistake' }));
  },
  'an id with another audience'(stage, campaigns) {
    const { id, order } = launched(stage, campaigns, ({ dryRun }) => !dryRun) ?? {};
    const others = { to: strangers(stage, 12), exclude: undefined };
    return order && ((product) => product.launch({ ...order, id, ...others }));
  },
  'an unfinished campaign with another lane'(stage, campaigns) {
    const { id, order } = launched(stage, campaigns, ({ pending, dryRun }) => pending > 0 && !dryRun) ?? {};
    const priority = order?.priority === 'urgent' ? 'normal' : 'urgent';
    return order && ((product) => product.launch({ ...order, id, priority }));
  },
  'an amendment of another version'(stage, campaigns) {
    const { id = '', order } = launched(stage, campaigns) ?? {};
    const isAmended = stage.evidence.amendments.some(({ campaign }) => campaign === id);
    const isInDoubt = stage.evidence.amendments.some(({ call }) => !call.answer);
    const ifVersion = isInDoubt ? 99 : isAmended ? 0 : 1;
    return order && ((product) => product.amend(id, order, 'mistake', { ifVersion }));
  },
  'deleting an unfinished campaign'(_, campaigns) {
    const unfinished = campaigns.find(({ pending, corrects }) => pending > 0 && !corrects);
    return unfinished && ((product) => product.deleteCampaign(unfinished.id));
  },
  'approving your own campaign': whileAwaitingApproval((product, id, plan) => product.approve(id, plan, 'its author')),
  'approving another plan': whileAwaitingApproval((product, id) => product.approve(id, '0', 'a second person')),
  'resuming in place of an approval': whileAwaitingApproval((product, id) => product.resume(id, true)),
  'halving a saved audience'(stage) {
    const { savedAudiences, otherChanges, erasures } = stage.evidence;
    const mayBeSmall = erasures.length > 0 || otherChanges.some(({ action }) => action === 'removeAudience');
    const saved = savedAudiences.find(({ call }) => call.answer);
    if (!saved || mayBeSmall || savedAudiences.some(({ people }) => people.length < 16)) return undefined;
    return (product) => product.saveAudience(saved.name, strangers(stage, 3), false);
  },
  'a start that has passed': (stage) => (product) =>
    product.launch({ ...newOrder(stage), atMs: stage.now() - hourMs / 3 }),
  'too few rows': (stage) => (product) => product.launch({ ...newOrder(stage), expectRows: '10..' }),
  'a missing value'(stage) {
    const { to, ...order } = newOrder(stage);
    const people = to.people.map((row, index) => (index === 1 ? { ...row, nickname: '' } : row));
    return (product) => product.launch({ ...order, personal: true, to: { people } });
  },
};

export const mistakeExercises = Object.keys(mistakes).map((name) => `mistake: ${name}`);

/** At a rest with nothing unfinished, which is the usual kind. */
const shareOfRests = 0.2;

/** Makes each mistake that there is an occasion for. */
export async function makeMistakes(stage: Stage, campaigns: CampaignStatus[]): Promise<void> {
  const process = stage.worker(0);
  if (!process || stage.evidence.forgotten.length > 0 || stage.openCalls.size + stage.approvers > 0) return;
  if (campaigns.every(({ pending }) => pending === 0) && !stage.dice.chance(shareOfRests)) return;
  for (const [name, mistake] of Object.entries(mistakes)) {
    const work = mistake(stage, campaigns);
    if (!work) continue;
    stage.note(`a mistake is made: ${name}`);
    stage.evidence.mistakes.push({ name, call: await process.call(work).ended });
    stage.exercised.push(`mistake: ${name}`);
  }
}
