import { campaign } from './campaigns.js';
import { operation } from './operation.js';
import { drawSingles, type SinglesArgs, submitSingles } from './singles.js';

/**
 * A short program that sends a few messages, states no quota, and ends without `close`. With `pushpace/admin` it takes
 * only single sends, and with the library it takes any work meanwhile.
 */
export const script = operation<SinglesArgs & { using: 'admin' | 'library'; lastsMs?: number }>({
  name: 'script',
  kind: 'work',
  exercises: ['admin script ends without close', 'library script ends without close'],
  draw(sketch) {
    const { dice, setup } = sketch;
    const using = dice.pick(['admin', 'library']);
    if (!sketch.sometimes('campaign beside a script', true, 0.4)) return { ...drawSingles(sketch), using };
    // A campaign that no worker has noticed yet is there for the script to claim, and to be sending when it ends.
    const to = { first: 0, count: 30 };
    sketch.plan(0, campaign, { by: 'detach', message: sketch.newName('campaign'), displayed: true, to, rate: 5 });
    return { ...drawSingles(sketch), using, lastsMs: dice.between(300, 1500) * setup.slowdown };
  },
  async run(stage, { using, lastsMs = 0, ...args }) {
    const launches = stage.evidence.launches.length;
    for (let left = lastsMs > 0 ? 100 : 0; left > 0 && !stage.evidence.launches[launches]?.call.answer; left--)
      await stage.wait(10);
    const process = await stage.openProcess({ takes: using === 'admin' ? 'singles' : 'everything', script: true });
    if (!process || !(await process.start())) return;
    await submitSingles(stage, process, args);
    await process.call((product) => product.untilSinglesEnd()).ended;
    await new Promise<void>((end) => process.clock.after(lastsMs, end));
    if (await process.endWithoutClose()) stage.exercised.push(`${using} script ends without close`);
  },
});
