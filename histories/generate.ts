import type { Rule, Work } from './aims/aim.js';
import { canMeet, type Pair, pairs } from './aims/pairs.js';
import { quietFromMs, rules } from './aims/rules.js';
import { failSomeAttempts } from './aims/states.js';
import { drawCalm } from './calm/draw.js';
import { Dice } from './dice.js';
import type { History, Setup, Step } from './history.js';
import { planApprovals } from './operations/approvals.js';
import { campaign } from './operations/campaigns.js';
import { operations } from './operations/index.js';
import { type Operation, Sketch } from './operations/operation.js';
import { singles } from './operations/singles.js';
import { laterSleeps } from './operations/time.js';
import { populations } from './people.js';
import { scenarios } from './scenarios/index.js';
import { plainSetup, type Scenario } from './scenarios/scenario.js';

/** A mixed history uses only some operations, so that those few meet often (Groce et al., "Swarm Testing", 2012). */
const shareOfOperations = 0.25;
/** In these histories nothing troubles the whole fleet, so any delay shows. */
const shareWithOnlyLocalFaults = 0.2;
/** In the other aimed histories, nothing ends the rows before a broken rule has had time to show. */
const shareOfRoughAims = 0.35;
const shareThroughInterfaces = 0.35;
const shareRepeatedLater = 0.2;
/** What the even seeds are, in turn. */
const evenKinds = [
  'calm',
  'scenario',
  'calm',
  'mixed',
  'scenario',
  'calm',
  'mixed',
  'calm',
  'scenario',
  'mixed',
] as const;

/**
 * Odd seeds are aimed, each at the next pair of a rule and a state. An even one is calm and has the next theme, or plays
 * the next scenario, or is mixed and stresses the next operation. So a run of seeds leaves nothing to luck that can be
 * listed.
 */
export function generate(seed: number): History {
  const dice = new Dice(seed);
  const setup = drawSetup(seed, dice);
  const [kind, turn] = kindOf(seed);
  if (kind === 'calm') return drawCalm(dice, setup, turn);
  const next = <T>(all: T[]) => all[turn % all.length] as T;
  let sketch: Sketch;
  if (kind === 'aimed') sketch = aimed(dice, setup, next(pairs));
  else if (kind === 'scenario') sketch = staged(dice, setup, next(scenarios));
  else sketch = mixed(dice, setup, next(operations));
  return { setup, steps: sketch.steps.sort((a, b) => a.atMs - b.atMs) };
}

/** With how many lower seeds are of that kind. */
function kindOf(seed: number): [kind: 'aimed' | (typeof evenKinds)[number], turn: number] {
  if (seed % 2 === 1) return ['aimed', (seed - 1) / 2];
  const [rounds, place] = [Math.floor((seed / 2 - 1) / evenKinds.length), (seed / 2 - 1) % evenKinds.length];
  const kind = evenKinds[place] as (typeof evenKinds)[number];
  const countIn = (kinds: readonly string[]) => kinds.filter((one) => one === kind).length;
  return [kind, rounds * countIn(evenKinds) + countIn(evenKinds.slice(0, place))];
}

function staged(dice: Dice, setup: Setup, scenario: Scenario): Sketch {
  const sketch = new Sketch(dice, Object.assign(setup, plainSetup, scenario.setup), scenario.features);
  scenario.draw(sketch);
  return sketch;
}

function mixed(dice: Dice, setup: Setup, stressed: Operation): Sketch {
  const sketch = new Sketch(dice, setup);
  const onlyLocalFaults = dice.chance(shareWithOnlyLocalFaults);
  const work = operations.filter(({ kind }) => kind === 'work');
  const chosen = operations.filter(
    ({ kind }) => !(onlyLocalFaults && kind === 'fault') && dice.chance(shareOfOperations),
  );
  const first = dice.pick(work);
  const menu = [first, ...chosen];

  sketch.add(first);
  for (let left = dice.between(6, 13); left > 0; left--) {
    sketch.atMs += sketch.gapMs();
    sketch.add(left % 4 === 1 ? stressed : dice.pick(menu));
  }
  planApprovals(sketch);
  return sketch;
}

function aimed(dice: Dice, setup: Setup, { rule, state }: Pair): Sketch {
  const kind = rule.only ?? state.only ?? dice.pick(['campaign', 'campaign', 'singles']);
  const isRough = !rule.isCostly && dice.chance(shareOfRoughAims);
  const suits = (other: Rule) =>
    (other.only ?? kind) === kind &&
    !other.isCostly &&
    (isRough || !other.disturbs) &&
    (!other.prepare || canMeet(other, state));
  const suitable = rules.filter(suits);
  const companions = new Set(rule.isCostly ? [] : [dice.pick(suitable), dice.pick(suitable)]);
  companions.delete(rule);
  const features = [...companions, rule].flatMap((one) => one.features ?? []);
  // A ramp would keep rows from reaching their state. Half of the histories stay awake until the retries have gone.
  Object.assign(setup, { rampMs: 0 }, dice.chance(0.5) && { calmAfterMs: 16_000 });
  const sketch = new Sketch(dice, setup, features);
  const work = drawWork(sketch, kind === 'campaign' ? campaign : singles);
  for (const { prepare } of [...companions, rule]) prepare?.(sketch, work);
  const { fromMs, toMs } = state.arrange(sketch, work);
  // Whatever the state, rules then meet some retries too.
  if (sketch.stresses('retries') || (!rule.isCostly && dice.chance(0.3))) failSomeAttempts(sketch, work);
  const workAtMs = sketch.atMs;
  Object.assign(work, { atMs: workAtMs });

  const bring = ({ schedule, operations = [] }: Pick<Rule, 'schedule' | 'operations'>, afterMs: number) => {
    sketch.atMs = workAtMs;
    schedule?.(sketch, work, afterMs);
    sketch.atMs += afterMs;
    for (const operation of operations) {
      sketch.add(operation);
      sketch.atMs += 100;
    }
  };
  const meetMs = dice.between(fromMs, toMs);
  // What takes rows out of their state comes after the rule, and often after the rule has had time to be broken.
  const laterMs = () => meetMs + dice.between(1, dice.pick([1000, 25_000, 25_000]));
  for (const other of companions) bring(other, other.disturbs ? laterMs() : dice.between(fromMs, toMs));
  for (let left = isRough ? dice.between(1, 3) : 0; left > 0; left--)
    bring({ operations: [dice.pick(operations)] }, laterMs());
  bring(rule, meetMs);
  planApprovals(sketch);
  return sketch;
}

/** The work starts at once, and goes to the first few dozen people, whom the other operations favour. */
function drawWork(sketch: Sketch, operation: Operation): Work {
  const drawn = operation.draw(sketch);
  const to = { first: 0, count: sketch.dice.between(8, operation === singles ? 16 : 45) };
  const atOnce = { startsInMs: undefined, localStartInMinutes: undefined, dated: undefined, expiresMs: undefined };
  const byDay = !sketch.stresses('night') && { nightMinutes: undefined };
  sketch.plan(0, operation, { ...drawn, ...atOnce, ...byDay, to });
  sketch.target = sketch.steps.at(-1);
  return sketch.target as Step & Work;
}

function drawSetup(seed: number, dice: Dice): Setup {
  const startMs = quietFromMs - dice.between(500, 12_000);
  const through = dice.chance(shareThroughInterfaces) ? dice.pick(['library', 'cli', 'cli', 'servers']) : undefined;
  return {
    seed,
    through,
    start: new Date(startMs).toISOString(),
    processes: through === 'servers' ? 2 : dice.pick([1, 1, 1, 1, 2, 2, 2, 2, 3, 4]),
    slowdown: dice.chance(0.15) ? 1 : 4,
    quotaPerMinute: dice.pick([1200, 6000, 6000, 60_000, 600_000]),
    rampMs: dice.pick([0, 0, 0, 5000, 20_000]),
    maxFcmLatencyMs: dice.pick([5, 80, 400]),
    maxStoreLatencyMs: dice.pick([0, 2, 10]),
    badTokens: dice.chance(0.4),
    population: dice.chance(0.5) ? dice.pick(populations) : undefined,
    approveAbove: !through && seed % 7 === 0 ? 5 : undefined,
    webhooks: dice.chance(0.6),
    calmAfterMs: dice.pick([300, 300, 1500, 3000, 12_000]),
    patienceMs: dice.chance(0.01) ? 70_000 : 0,
    later: dice.chance(shareRepeatedLater) ? dice.pick(laterSleeps) : undefined,
  };
}
