import { fixedThrottle, fullSpeed, playBaseline } from './baselines.js';
import { builtInScenarios } from './built-in.js';
import { playPushpace } from './pushpace.js';
import { playRollout, type RolloutRun, rolloutScale, rolloutScenarios } from './rollouts.js';
import { checkScenario, messagesIn, type Scenario } from './scenario.js';
import { type Run, worldFor } from './stage.js';

interface About {
  title: string;
  description: string;
  seed: number;
}

/** `runs` holds pushpace's, and then the baselines'. */
export type Comparison = About & { kind: 'comparison'; messages: number; scenario: Scenario; runs: Run[] };
export type RolloutSimulation = About & RolloutRun & { kind: 'rollout'; scale: string };
export type Simulation = Comparison | RolloutSimulation;

export const scenarioList = Object.entries({ ...builtInScenarios, ...rolloutScenarios }).map(
  ([name, { title = name, description = '' }]) => ({ name, title, description }),
);

/** `file` is a scenario file's JSON. */
export async function simulateFile(file: unknown, seed: number): Promise<Comparison> {
  const scenario = checkScenario(file);
  const runs = [await playPushpace(scenario, worldFor(scenario, seed))];
  for (const rules of [fullSpeed, fixedThrottle])
    runs.push(await playBaseline(scenario, worldFor(scenario, seed), rules(scenario)));
  const { title, description } = scenario;
  return { kind: 'comparison', title, description, seed, messages: messagesIn(scenario), scenario, runs };
}

/** `name` is one from `scenarioList`. */
export async function simulateBuiltIn(name: string, seed: number): Promise<Simulation> {
  const rollout = rolloutScenarios[name];
  if (!rollout) return simulateFile(builtInScenarios[name], seed);
  const { title, description } = rollout;
  return { kind: 'rollout', title, description, seed, scale: rolloutScale, ...(await playRollout(rollout, seed)) };
}
