import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';
import type { RolloutPlan } from './rollout-plan.js';
import type { RolloutStatus } from './rollout-status.js';
import { numberIn } from './values.js';

/** How far back a `grow` plan with no starting rate looks for one. Traffic has a weekly rhythm. */
export const recentDays = 7;

/** Where a command would leave the rollout. */
export type SteeringPreview = Pick<RolloutStatus, 'phase' | 'step' | 'percent' | 'ceilingRps' | 'description'>;

export interface RolloutView extends RolloutStatus {
  /** With any password in its route hidden. */
  plan: RolloutPlan;
  /** The region that it moves traffic to, while no worker there can send. Whatever `percent` says, none has moved. */
  emptyRegion?: string;
  /** For each command that would change it now. */
  previews: Partial<Record<SteeringCommand, SteeringPreview>>;
}

/** What a person may tell a rollout that has started, and what each does. */
export const steeringCommands = {
  pause: 'stay at this share; the guards still watch',
  resume: 'carry on after a pause or a rollback',
  advance: 'begin the next step now',
  back: 'go back a step, and wait there',
  abort: 'go back to 0% or the starting limit, and end the rollout',
};
export type SteeringCommand = keyof typeof steeringCommands;

// biome-ignore format: one option a line
export const steeringOptions = {
  /** The step that the caller saw. If the rollout has left it, the command is refused with `conflict`. */
  fromStep: option('--from-step <n>', kinds.wholeNumber(0, 1000), 'refuse unless the rollout is still at this step'),
  /** The step that the preview gave. If the command would land elsewhere, it is refused with `conflict`. */
  toStep: option('--to-step <n>', kinds.wholeNumber(0, 1000), 'refuse unless the command lands on this step'),
};

export interface SteeringOptions extends OptionsOf<typeof steeringOptions> {}

const amount = kinds.number(numberIn(0, 1e9));
const percent = kinds.number((value) => amount.read(String(value).replace(/%$/, '')));

/** The options that shape a new plan. */
// biome-ignore format: one option a line
export const rolloutPlanOptions = {
  targetRps: option('--target-rps <n>', amount, 'requests a second at 100%'),
  fromRps: option('--from-rps <n>', amount, `today's rate, when growing (default: the busiest minute of the last ${recentDays} days)`),
  use: option('--use <use>', kinds.choice(['grow', 'move', 'adopt']), 'grow, move or adopt (default: move with a route, else grow)'),
  steps: option('--steps <list>', kinds.list(percent, 200), 'percentages (default: 1,5,10,25,50,75,100)'),
  rampHours: option('--ramp-hours <n>', amount, 'length of each rise (default: 1 to 6, by step)'),
  soakHours: option('--soak-hours <n>', amount, 'wait after each rise (default: 168)'),
};

export const allowUnsafe = option(
  '--allow-unsafe',
  kinds.flag,
  "allow coarser steps or shorter times than Google's guide does",
);

export const rolloutOperations = {
  rollout: operation<() => Promise<RolloutView | undefined>>({
    route: 'GET /api/rollout',
    summary: 'The rollout, or null',
    scope: 'read',
    changes: false,
  }),
  /** What `startRollout` would start now. Its reply names its starting rate, so starting that reply starts exactly it. */
  previewRollout: operation<(plan: unknown, options?: { allowUnsafe?: boolean }) => Promise<RolloutPlan>>({
    route: 'POST /api/rollout/preview',
    summary: 'Check a plan, and fill in its starting rate. Nothing is started',
    scope: 'read',
    changes: false,
    args: { plan: { schema: { type: 'object', additionalProperties: true }, help: 'a plan file' } },
    options: { allowUnsafe },
  }),
  /** `plan` is a plan file's JSON. `allowUnsafe` permits steps that are coarser or quicker than the guide's. */
  startRollout: operation<(plan: unknown, options?: { allowUnsafe?: boolean }) => Promise<RolloutView>>({
    route: 'POST /api/rollout/start',
    summary: 'Start a rollout',
    scope: 'admin',
    changes: true,
    args: { plan: { schema: { type: 'object' }, help: 'a plan file, or the reply of POST /api/rollout/plan' } },
    options: { allowUnsafe },
  }),
  steerRollout: operation<(command: SteeringCommand, options?: SteeringOptions) => Promise<RolloutView>>({
    route: 'POST /api/rollout/:command',
    summary: 'Steer the rollout',
    scope: 'admin',
    changes: true,
    args: { command: kinds.choice(Object.keys(steeringCommands)) },
    options: steeringOptions,
    inQuery: true,
  }),
  /** Forgets a rollout that is done or aborted, and with it its route and its ceiling. */
  clearRollout: operation<() => Promise<void>>({
    route: 'POST /api/rollout/clear',
    summary: 'Forget a rollout that is done or aborted',
    scope: 'admin',
    changes: true,
    statuses: [204],
  }),
  /** Whether each key (a token, or a user's id) is on the new path yet. With no rollout, none is. */
  onNewPath: operation<(keys: string[]) => Promise<boolean[]>>({
    route: 'POST /api/rollout/on-new-path',
    summary: 'Whether each token or user id is on the new path yet',
    scope: 'send',
    changes: false,
    args: { keys: kinds.list(kinds.text, kinds.maxListItems) },
    large: true,
    replyField: 'onNewPath',
  }),
};
