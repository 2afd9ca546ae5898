import type { History, Setup, Step } from './history.js';

const plainSetup: Partial<Setup> = {
  through: undefined,
  processes: 1,
  webhooks: false,
  badTokens: false,
  population: undefined,
  rampMs: 0,
  maxStoreLatencyMs: 0,
  patienceMs: 0,
};
/** Arguments that a step can do without. */
const optional =
  /^(id|rate|spreadMs|startsInMs|localStartInMinutes|nightMinutes|expiresMs|atMostOnce|dryRun|onlyPlan|duplicateRow|keyed|replaceKey|retryAfter|latencyMs|deliver|share|again|followAfterMs|lastsMs|file|exclude|personal|excludeCampaignOf)$/;

/** The smallest history that can be reached, one change at a time, for which `stillFails` holds. */
export async function shrink(history: History, stillFails: (history: History) => Promise<boolean>): Promise<History> {
  let smallest = history;
  for (let improved = true; improved; ) {
    improved = false;
    for (let index = 0; ; ) {
      const candidate = [...simplifications(smallest)][index];
      if (!candidate) break;
      if (await stillFails(candidate)) {
        smallest = candidate;
        improved = true;
      } else index++;
    }
  }
  return smallest;
}

function* simplifications({ setup, steps }: History): Generator<History> {
  for (const index of steps.keys()) yield { setup, steps: steps.toSpliced(index, 1) };
  // A calm history's steps were drawn for its interface and its people.
  for (const [name, value] of setup.calm ? [] : Object.entries(plainSetup))
    if (setup[name as keyof Setup] !== value) yield { setup: { ...setup, [name]: value }, steps };
  for (const [index, step] of steps.entries())
    for (const simpler of simplerSteps(step)) yield { setup, steps: steps.with(index, simpler) };
}

function* simplerSteps(step: Step): Generator<Step> {
  for (const [name, value] of Object.entries(step)) {
    const { [name]: _, ...without } = step;
    const canGo = name === 'priority' ? step.do === 'campaign' : optional.test(name);
    if (canGo && step.do !== 'blackout' && step.do !== 'rate') yield without as Step;
    const count = (value as { count?: number } | null)?.count;
    if (count !== undefined && count > 1)
      yield { ...step, [name]: { ...(value as object), count: Math.floor(count / 2) } };
  }
}
