import { Dice } from './dice.js';
import type { History, Setup } from './history.js';
import { operations } from './operations/index.js';
import { Sketch } from './operations/operation.js';

/** Each history uses only some operations, so that those few meet often (Groce et al., "Swarm Testing", 2012). */
const shareOfOperations = 0.25;
/** In these histories nothing troubles the whole fleet, so any delay shows. */
const shareWithOnlyLocalFaults = 0.2;

export function generate(seed: number): History {
  const dice = new Dice(seed);
  const sketch = new Sketch(dice, drawSetup(seed, dice));
  const onlyLocalFaults = dice.chance(shareWithOnlyLocalFaults);
  const work = operations.filter(({ kind }) => kind === 'work');
  const chosen = operations.filter(
    ({ kind }) => !(onlyLocalFaults && kind === 'fault') && dice.chance(shareOfOperations),
  );
  const first = dice.pick(work);
  const menu = [first, ...chosen];

  sketch.add(first);
  for (let left = dice.between(4, 11); left > 0; left--) {
    sketch.atMs += sketch.gapMs();
    sketch.add(dice.pick(menu));
  }
  return { setup: sketch.setup, steps: sketch.steps.sort((a, b) => a.atMs - b.atMs) };
}

function drawSetup(seed: number, dice: Dice): Setup {
  // A quiet window begins at 10:13, and night hours begin on a minute.
  const startMs = Date.parse('2027-03-01T10:13:00Z') - dice.between(500, 12_000);
  return {
    seed,
    start: new Date(startMs).toISOString(),
    processes: dice.pick([1, 1, 1, 1, 2, 2, 2, 2, 3, 4]),
    slowdown: dice.chance(0.15) ? 1 : 4,
    quotaPerMinute: dice.pick([1200, 6000, 6000, 60_000, 600_000]),
    rampMs: dice.pick([0, 0, 0, 5000, 20_000]),
    maxFcmLatencyMs: dice.pick([5, 80, 400]),
    maxStoreLatencyMs: dice.pick([0, 2, 10]),
    badTokens: dice.chance(0.4),
    webhooks: dice.chance(0.6),
    calmAfterMs: dice.pick([300, 300, 1500, 3000, 12_000]),
    patienceMs: dice.chance(0.02) ? 70_000 : 0,
  };
}
