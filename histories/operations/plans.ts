// Asking what a campaign would do.
import { type CampaignArgs, campaign, orderOf } from './campaigns.js';
import { operation } from './operation.js';

export const plan = operation<Omit<CampaignArgs, 'by'> & { by: number }>({
  name: 'plan',
  kind: 'action',
  exercises: ['plan', 'plan of a saved audience', 'plan with opt-outs', 'plan with dead tokens'],
  draw(sketch) {
    const earlier = sketch.someEarlier(campaign);
    // With an earlier campaign's message or id, it would be the plan of a repeat.
    return earlier && { ...earlier, by: sketch.process(), message: sketch.newName('plan'), id: undefined };
  },
  async run(stage, { by, ...args }) {
    const process = stage.worker(by);
    if (!process) return;
    const order = orderOf(stage, args);
    const { call, ended } = process.call((product) => product.plan(order));
    stage.evidence.plans.push({ order, call });
    const { answer } = await ended;
    if (answer) stage.exercised.push('saved' in order.to ? 'plan of a saved audience' : 'plan');
    if (answer?.skipped.suppressed) stage.exercised.push('plan with opt-outs');
    if (answer?.skipped['known-dead']) stage.exercised.push('plan with dead tokens');
  },
});
