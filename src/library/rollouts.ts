import { invalid } from '../contract/errors.js';
import type { PlanOptions, RolloutPlan } from '../contract/rollout-plan.js';
import type { RolloutView, SteeringCommand, SteeringOptions } from '../contract/rollouts.js';
import type { Lifecycle } from './lifecycle.js';

/** The guide's steps for a target rate, as a plan that can be edited, saved as JSON and started. */
export async function planRollout(options: PlanOptions): Promise<RolloutPlan> {
  return (await import('../policy/rollout/plan.js')).makePlan(options);
}

/** The project's one staged rollout. Its state is in the store, so every process sees the same one. */
export class Rollouts {
  readonly #lifecycle: Lifecycle;
  #asked: { keys: string[]; answers: Promise<boolean[]> } | undefined;

  constructor(lifecycle: Lifecycle) {
    this.#lifecycle = lifecycle;
  }

  /** As `planRollout`, with a starting rate from the store's recent traffic if the plan needs one. */
  readonly plan = async (options: PlanOptions): Promise<RolloutPlan> => {
    const plan = await planRollout(options);
    return plan.fromRps === undefined ? this.#lifecycle.run((client) => client.previewRollout(plan)) : plan;
  };

  /** `allowUnsafe` permits steps that are coarser or quicker than the guide's. */
  start(plan: RolloutPlan | object, options: { allowUnsafe?: boolean } = {}): Promise<RolloutView> {
    return this.#lifecycle.run((client) => client.startRollout(plan, options));
  }

  status(): Promise<RolloutView | undefined> {
    return this.#lifecycle.run((client) => client.rollout());
  }

  pause(): Promise<RolloutView> {
    return this.#steer('pause');
  }

  resume(): Promise<RolloutView> {
    return this.#steer('resume');
  }

  advance(options?: SteeringOptions): Promise<RolloutView> {
    return this.#steer('advance', options);
  }

  back(options?: SteeringOptions): Promise<RolloutView> {
    return this.#steer('back', options);
  }

  abort(): Promise<RolloutView> {
    return this.#steer('abort');
  }

  /** Forgets a rollout that is done or aborted. */
  clear(): Promise<void> {
    return this.#lifecycle.run((client) => client.clearRollout());
  }

  /** Whether a recipient (a token, or a user's id) is on the new path yet. With no rollout, none is. */
  onNewPath(key: string): Promise<boolean>;
  onNewPath(keys: readonly string[]): Promise<boolean[]>;
  async onNewPath(given: string | readonly string[]): Promise<boolean | boolean[]> {
    const keys: unknown[] = Array.isArray(given) ? given : [given];
    if (!keys.every((key) => typeof key === 'string'))
      throw invalid("A recipient's key must be a string, such as a token or a user's id");
    if (Array.isArray(given)) return this.#lifecycle.run((client) => client.onNewPath(keys));
    // It is asked before every send, so the questions of one turn of the event loop cross the thread together.
    this.#asked ??= this.#askSoon();
    const { keys: all, answers } = this.#asked;
    const index = all.push(...keys) - 1;
    return (await answers)[index] === true;
  }

  #askSoon() {
    const keys: string[] = [];
    this.#lifecycle.ended.throwIfAborted();
    const answers = this.#lifecycle.run(async (client) => {
      await new Promise(setImmediate);
      this.#asked = undefined;
      return client.onNewPath(keys);
    });
    return { keys, answers };
  }

  #steer(command: SteeringCommand, options?: SteeringOptions): Promise<RolloutView> {
    return this.#lifecycle.run((client) => client.steerRollout(command, options));
  }
}
