import type { CapFilter, CapOptions, CapSet, FrequencyCap } from '../contract/caps.js';
import type { Lifecycle } from './lifecycle.js';

/** The project's frequency caps, which hold for every process on the store. */
export class Caps {
  readonly #lifecycle: Lifecycle;
  readonly #checkStore: () => void;

  constructor(lifecycle: Lifecycle, checkStore: () => void) {
    this.#lifecycle = lifecycle;
    this.#checkStore = checkStore;
  }

  /** Replaces any with the same category and period. Resolves once it is in force, with earlier messages counted. */
  set(cap: CapOptions): Promise<CapSet> {
    return this.#lifecycle.run(async (client) => {
      this.#checkStore();
      return client.setCap(cap);
    });
  }

  list(): Promise<FrequencyCap[]> {
    return this.#lifecycle.run((client) => client.caps());
  }

  /** Resolves with those removed. Throws `not-found` if there are none. */
  remove(which: CapFilter = {}): Promise<FrequencyCap[]> {
    return this.#lifecycle.run((client) => client.removeCaps(which));
  }
}
