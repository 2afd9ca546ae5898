import { randomUUID } from 'node:crypto';
import type { Stamp } from '../../store/fleet/workers.js';

/** One lease, from joining to leaving or losing it. It numbers the writes made under it, as `Stamp` explains. */
export class LeaseTerm {
  readonly worker: string = randomUUID();
  #issued = 0;
  #confirmed = 0;

  /** For a new write. A write that is repeated keeps its stamp. */
  nextStamp(): Stamp {
    this.#issued++;
    return { worker: this.worker, sequence: this.#issued, confirmed: this.#confirmed };
  }

  /** Runs a write, and notes that it has landed if it returns. */
  async write<T>(operation: (stamp: Stamp) => Promise<T>, stamp = this.nextStamp()): Promise<T> {
    const result = await operation(stamp);
    this.#confirmed = stamp.sequence;
    return result;
  }
}
