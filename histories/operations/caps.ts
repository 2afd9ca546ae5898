// Frequency caps.
import type { CapChange } from '../judge/evidence.js';
import { dayMs, minuteMs } from '../judge/schedule.js';
import { campaign } from './campaigns.js';
import { operation, type Sketch } from './operation.js';
import { singles } from './singles.js';

/** With no `max`, the cap is removed. */
type CapArgs = { by: number } & Omit<CapChange, 'call'>;

/** A cap bites only where messages of its category meet the same people. */
function planRivals(sketch: Sketch, category: string): void {
  const { dice } = sketch;
  for (let left = dice.between(1, 3); left > 0; left--) {
    const work = dice.pick([campaign, campaign, singles]) as typeof campaign;
    const drawn = work.draw(sketch);
    const to = { first: dice.pick([0, 0, 3]), count: dice.between(6, 20) };
    if (drawn)
      sketch.plan(dice.pick([-1, 1, 1]) * sketch.gapMs() + dice.pick([0, 4000]), work, { ...drawn, to, category });
  }
}

export const changeCap = operation<CapArgs>({
  name: 'change cap',
  kind: 'action',
  exercises: ['cap set', 'cap removed'],
  draw(sketch) {
    const { dice } = sketch;
    const category = (sketch.target?.category as string | undefined) ?? 'offers';
    const which = {
      category: dice.chance(0.7) ? category : undefined,
      perMs: dice.pick([15_000, 60 * minuteMs, dayMs]),
    };
    planRivals(sketch, category);
    if (dice.chance(0.3)) sketch.plan(5000 + sketch.faultMs(), changeCap, { by: sketch.process(), ...which });
    return { by: sketch.process(), ...which, max: dice.pick([1, 1, 2]) };
  },
  async run(stage, { by, category, perMs, max }) {
    const process = stage.worker(by);
    if (!process) return;
    const { call, ended } = process.call((product) => product.changeCap({ category, perMs, max }));
    stage.evidence.capChanges.push({ category, perMs, max, call });
    if ((await ended).answer) stage.exercised.push(max === undefined ? 'cap removed' : 'cap set');
  },
});
