// A campaign for those whom an earlier one does not reach: another story, or the same one for a wider list.
import { campaign } from './campaigns.js';
import { operation } from './operation.js';

export const followUp = operation<object>({
  name: 'follow-up',
  kind: 'action',
  exercises: [],
  draw(sketch) {
    const { dice } = sketch;
    const earlier = sketch.someEarlier(campaign);
    const args = earlier && campaign.draw(sketch);
    if (!earlier || !args) return undefined;
    const { message, displayed, tagged, personal, ttlMs } = dice.chance(0.3) ? earlier : args;
    // It begins inside the earlier list, often part-way through someone's devices.
    const { first, count } = 'saved' in earlier.to ? { first: 0, count: 20 } : earlier.to;
    const to = { first: first + dice.between(0, Math.min(count, 100)), count: dice.between(5, 40) };
    const own = { message, displayed, tagged, personal, ttlMs, to: 'saved' in args.to ? args.to : to };
    sketch.plan(0, campaign, { ...args, ...own, excludeCampaignOf: earlier.message });
    return undefined;
  },
  run() {},
});
