// What a run must have reached for its verdict to mean anything: every operation and fault, every kind of ending, and
// every pair of a rule and a row's state.

import { pairs, pairsMet, pairsTable } from './aims/pairs.js';
import { calmSteps } from './calm/steps/index.js';
import type { Evidence } from './judge/evidence.js';
import type { Result } from './judge/readings.js';
import { operations } from './operations/index.js';
import { mistakeExercises } from './operations/mistakes.js';
import type { Stage } from './stage.js';

const resultsOf = ({ readings }: Evidence): Result[] =>
  readings.flatMap(({ campaigns, singles }) => [
    ...campaigns.flatMap(({ results }) => results ?? []),
    ...[...singles.values()].filter((result) => result !== undefined),
  ]);

const outcomes = ['accepted', 'dead', 'failed', 'expired', 'unknown', 'skipped', 'cancelled'];

const endings: Record<string, (results: Result[], evidence: Evidence) => boolean> = {
  ...Object.fromEntries(
    outcomes.map((name) => [
      `a row is ${name}`,
      (results: Result[]) => results.some(({ outcome }) => outcome === name),
    ]),
  ),
  ...Object.fromEntries(
    [0, 1, 3].map((code) => [
      `send exits ${code}`,
      (_: Result[], { exits }: Evidence) => exits.some((one) => one.code === code && one.attends),
    ]),
  ),
  'a row is retried': (results) => results.some(({ attempts }) => attempts > 1),
  'a row is marked maybeSent': (results) => results.some(({ maybeSent }) => maybeSent),
  'a single send is superseded': (results) => results.some(({ reason }) => reason === 'superseded'),
  'a row is capped': (results) => results.some(({ reason }) => reason === 'capped'),
  'a request takes the new route': (_, { requests }) => requests.some(({ route }) => route === 'new'),
  'a campaign halts': (_, { rests }) =>
    rests.some(({ campaigns }) => campaigns.some(({ state }) => state === 'halted')),
  'a campaign is large enough for quiet windows': (results) => results.length > 1000,
  'retention removes rows': (_, { readings }) =>
    readings.some(({ campaigns }) => campaigns.some(({ results }) => !results)),
};

export const everythingToExercise = [
  ...new Set(operations.flatMap(({ exercises }) => exercises)),
  ...['library', 'cli', 'servers'].flatMap((name) => [`change through ${name}`, `refusal through ${name}`]),
  'servers take turns',
  ...mistakeExercises,
  ...[...calmSteps.map(({ name }) => name), 'crash'].map((name) => `calm: ${name}`),
  ...Object.keys(endings),
  ...pairs.map(({ name }) => name),
];

export function exercisedBy({ exercised, evidence, setup: { through, calm } }: Stage): Set<string> {
  if (calm) return new Set(exercised);
  const calls = [...evidence.launches, ...evidence.steerings, ...evidence.amendments].map(({ call }) => call);
  if (through && calls.some(({ answer }) => answer)) exercised.push(`change through ${through}`);
  if (through && calls.some(({ error }) => error && error !== 'store-failed'))
    exercised.push(`refusal through ${through}`);
  const results = resultsOf(evidence);
  const reached = Object.entries(endings).filter(([, happened]) => happened(results, evidence));
  return new Set([...exercised, ...reached.map(([name]) => name), ...pairsMet(evidence)]);
}

/** A few of these seeds that exercise all that they do. Each is the one that adds most. */
export function chooseCovering(exercisesBySeed: ReadonlyMap<number, string[]>): number[] {
  const wanted = new Set(everythingToExercise);
  const chosen = new Set<number>();
  for (;;) {
    let best: { seed: number; adds: string[] } | undefined;
    for (const [seed, exercises] of exercisesBySeed) {
      const adds = exercises.filter((name) => wanted.has(name));
      if (adds.length > (best?.adds.length ?? 0)) best = { seed, adds };
    }
    if (!best) return [...chosen].sort((a, b) => a - b);
    chosen.add(best.seed);
    for (const name of best.adds) wanted.delete(name);
  }
}

/** In how many histories each took effect: a list, and then the pairs as a table. */
export function coverageLines(countOf: (name: string) => number): string[] {
  const listed = everythingToExercise.filter((name) => !pairs.some((pair) => pair.name === name));
  return [...listed.map((name) => `${String(countOf(name)).padStart(6)}  ${name}`), '', ...pairsTable(countOf)];
}
