import { PushpaceError } from '../../contract/errors.js';
import { namesNotRunning } from '../../store/campaigns/campaigns.js';
import type { Context } from '../context.js';

const pollMs = 400;

type Wake = (failure?: PushpaceError) => void;

/**
 * Tells those who wait for a campaign when to look at it again. This process's events wake them at once, and one poll
 * for all of them notices what other processes have done. A waiter is woken only for its own campaign or for trouble
 * that concerns all, so thousands of waits cost little.
 */
export class CampaignWatcher {
  readonly #waiters = new Map<string, Set<Wake>>();
  #polling = false;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
    context.listen((event) => {
      if (event.type === 'campaign') this.#wake([event.status.id]);
      else if (event.type === 'halted') this.#wake(this.#waiters.keys());
      else if (event.type === 'store-failed' && !event.transient)
        this.#wake(this.#waiters.keys(), new PushpaceError('store-failed', event.message));
    });
  }

  /** `woken` resolves when the campaign may have stopped running, or with the error if the store has failed for good. */
  watch(id: string): { woken: Promise<PushpaceError | undefined>; stop(): void } {
    let wake: Wake;
    const woken = new Promise<PushpaceError | undefined>((resolve) => {
      wake = resolve;
      this.#waiters.set(id, (this.#waiters.get(id) ?? new Set<Wake>()).add(wake));
    });
    this.#schedulePoll();
    const stop = () => {
      const waiters = this.#waiters.get(id);
      waiters?.delete(wake);
      if (waiters?.size === 0) this.#waiters.delete(id);
    };
    return { woken, stop };
  }

  #wake(ids: Iterable<string>, failure?: PushpaceError): void {
    for (const id of ids) for (const wake of this.#waiters.get(id) ?? []) wake(failure);
  }

  #schedulePoll(): void {
    if (this.#polling || this.#waiters.size === 0) return;
    this.#polling = true;
    this.#context.clock.after(pollMs, () => void this.#poll());
  }

  async #poll(): Promise<void> {
    const ids = [...this.#waiters.keys()];
    // When the store is closed or failing, each waiter finds out why by its own read.
    const changed = this.#context.closed ? ids : await namesNotRunning(this.#context.scope, ids).catch(() => ids);
    this.#polling = false;
    this.#wake(changed);
    this.#schedulePoll();
  }
}
