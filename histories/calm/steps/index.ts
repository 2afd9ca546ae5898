import type { CalmStep } from '../step.js';
import * as batches from './batches.js';
import * as launching from './launching.js';
import * as people from './people.js';
import * as questions from './questions.js';
import * as singles from './singles.js';
import * as steering from './steering.js';
import * as surroundings from './surroundings.js';

export const calmSteps: CalmStep[] = [
  ...[launching.launch, launching.rerun, launching.sameAgain, launching.resend, launching.abortLaunch],
  ...launching.plans,
  ...[people.optOut, people.changeCap, people.erase, people.planErasure],
  ...[people.saveAudience, people.removeAudience, people.clearDead],
  ...[batches, questions, singles, steering, surroundings].flatMap((family) => Object.values(family)),
];

export function calmStep(name: string): CalmStep {
  const found = calmSteps.find((one) => one.name === name);
  if (!found) throw new Error(`There is no step "${name}" in a calm history`);
  return found;
}
