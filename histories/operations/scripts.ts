import { operation } from './operation.js';
import { drawSingles, type SinglesArgs, submitSingles } from './singles.js';

/**
 * A short program that sends a few messages, states no quota, and ends without `close`. With `pushpace/admin` it takes
 * only single sends, and with the library it takes any work meanwhile.
 */
export const script = operation<SinglesArgs & { using: 'admin' | 'library' }>({
  name: 'script',
  kind: 'work',
  exercises: ['admin script ends without close', 'library script ends without close'],
  draw: (sketch) => ({ ...drawSingles(sketch), using: sketch.dice.pick(['admin', 'library']) }),
  async run(stage, { using, ...args }) {
    const process = await stage.openProcess({ takes: using === 'admin' ? 'singles' : 'everything', script: true });
    if (!process || !(await process.start())) return;
    await submitSingles(stage, process, args);
    await process.call((product) => product.untilSinglesEnd()).ended;
    if (await process.endWithoutClose()) stage.exercised.push(`${using} script ends without close`);
  },
});
