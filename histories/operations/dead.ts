import { eachDevice, type Range } from '../people.js';
import { operation } from './operation.js';

/** With no `who`, it clears the whole list. */
export const clearDead = operation<{ by: number; who?: Range }>({
  name: 'clear dead tokens',
  kind: 'action',
  exercises: ['dead tokens cleared'],
  draw(sketch) {
    sketch.setup.badTokens = true;
    return { by: sketch.process(), who: sketch.dice.chance(0.7) ? { first: 0, count: 8 } : undefined };
  },
  async run(stage, { by, who }) {
    const process = stage.worker(by);
    if (!process) return;
    const targets = who && eachDevice(who, stage.setup).map(({ target }) => target);
    const { call, ended } = process.call((product) => product.clearDeadTokens(targets));
    stage.evidence.clearings.push({ targets, call });
    if ((await ended).answer) stage.exercised.push('dead tokens cleared');
  },
});
