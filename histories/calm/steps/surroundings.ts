// What happens around the product: FCM's answers change, and time passes.
import { dayMs } from '../../judge/schedule.js';
import { type Trouble, Unsure } from '../../model/state.js';
import { device } from '../../people.js';
import { skipTime } from '../../rest.js';
import { step } from '../step.js';
import { roundStartMs, roundsBetweenZones } from '../time.js';

export const fcmChanges = step<{ troubles: [device: number, Trouble][] }>({
  name: 'FCM changes',
  isQuestion: true,
  draw({ dice, setup }) {
    const troubles = dice.pick<Trouble[]>([
      ['busy', 'busy', 'busy', 'unclear', 'unclear', 'refused'],
      ['busy', 'busy', 'busy', 'busy', 'unclear'],
      ['busy', 'busy', 'unclear', 'unclear', 'unclear'],
    ]);
    // If any could die, few would be left by the end.
    const dying: [number, Trouble][] = dice.chance(0.6) ? [[2 + (setup.seed % 7), 'dead']] : [];
    return { troubles: [...troubles.map((trouble): [number, Trouble] => [dice.between(0, 7), trouble]), ...dying] };
  },
  expect(model, { troubles }, setup) {
    model.troubles = new Map(troubles.map(([number, trouble]) => [device(number, setup).target, trouble]));
  },
  async call() {},
});

export const wait = step<{ rounds: number }>({
  name: 'wait',
  draw: () => ({ rounds: 1 }),
  expect(model, { rounds }) {
    // A webhook's subscription lasts for three days.
    const isTooLate = rounds > roundsBetweenZones && model.nowMs - model.terms.startMs > 1.5 * dayMs;
    // Other zones' and days' nights do not keep clear of the rounds.
    const hasNights = model.campaigns.some(({ order }) => order.night);
    if (isTooLate || (hasNights && rounds > 1)) throw new Unsure();
    model.nowMs = roundStartMs(model, rounds);
  },
  call: ({ stage, model }) => skipTime(stage, model.nowMs - stage.now()),
});
