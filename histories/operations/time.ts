import { skipTime } from '../rest.js';
import { campaign, rerun } from './campaigns.js';
import { operation } from './operation.js';

/** On either side of the rules for reruns, and of what retention keeps. */
const spans = { '11 minutes': 660_000, '2 hours': 7_200_000, '25 hours': 90_000_000, '31 days': 2_678_400_000 };
const names = Object.keys(spans) as (keyof typeof spans)[];

/** Every process is frozen meanwhile, as on a machine that sleeps. */
export const sleep = operation<{ for: keyof typeof spans }>({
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
