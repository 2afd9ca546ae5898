import type { Step } from '../history.js';
import { dayMs, hourMs, minuteMs } from '../judge/schedule.js';
import { skipTime } from '../rest.js';
import type { Stage } from '../stage.js';
import type { CampaignArgs } from './campaigns.js';
import { campaign, rerun } from './campaigns.js';
import { operation } from './operation.js';
import { type SinglesArgs, singles } from './singles.js';

/** On either side of the rules for reruns, and of what retention keeps. */
const spans = {
  '11 minutes': 11 * minuteMs,
  '2 hours': 2 * hourMs,
  '11 hours': 11 * hourMs,
  '23 hours': 23 * hourMs,
  '25 hours': 25 * hourMs,
  '29 days': 29 * dayMs,
  '31 days': 31 * dayMs,
};
export type Sleep = keyof typeof spans;
const names: Sleep[] = ['11 minutes', '2 hours', '25 hours', '31 days'];
export const laterSleeps: Sleep[] = ['11 hours', '23 hours', '25 hours', '29 days', '31 days'];

/** Every process is frozen meanwhile, as on a machine that sleeps. */
export const sleep = operation<{ for: Sleep }>({
  name: 'sleep',
  kind: 'fault',
  exercises: names.map((name) => `sleep for ${name}`),
  blocking: true,
  draw(sketch) {
    const earlier = sketch.someEarlier(campaign);
    if (earlier && sketch.dice.chance(0.5))
      sketch.plan(sketch.gapMs() + 1, rerun, { by: sketch.process(), message: earlier.message, audience: 'same' });
    return { for: sketch.dice.pick([...names, '31 days']) };
  },
  async run(stage, args) {
    await skipTime(stage, spans[args.for]);
    stage.exercised.push(`sleep for ${args.for}`);
  },
});

/** Gives the first small campaign and the first single sends again, much later. What was to last is then put to use. */
export async function repeatLater(stage: Stage, steps: Step[], span: Sleep): Promise<void> {
  await skipTime(stage, spans[span]);
  await stage.wait(stage.evidence.terms.renewMs);
  const firstOf = <Args>(name: string) => steps.find((step) => step.do === name) as (Step & Args) | undefined;
  const job = firstOf<CampaignArgs>(campaign.name);
  if (job && ('saved' in job.to || job.to.count <= 50))
    await rerun.run(stage, { by: 0, message: job.message, audience: 'same' });
  const { atMs: _, do: __, ...sends } = firstOf<SinglesArgs>(singles.name) ?? {};
  if ('to' in sends) await singles.run(stage, sends as SinglesArgs);
}
