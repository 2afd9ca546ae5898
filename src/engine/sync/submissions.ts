import { PushpaceError } from '../../contract/errors.js';
import { CommitInDoubt } from '../../store/drivers/failure.js';
import type { Placement, Single } from '../../store/singles/singles.js';

interface Submission {
  singles: Single[];
  resolve(placements: Placement[]): void;
  reject(error: unknown): void;
}

/** These very sends were in a commit that got no answer. Any other failure means that they were not stored. */
export class MaybeStored extends PushpaceError {}

/** Enough to share a commit well, and few enough to keep it short. */
const maxPerCommit = 2000;

/** Single sends on their way into the store. Their number is bounded by the backlog's limit, which counts them. */
export class Submissions {
  #size = 0;
  readonly #waiting: Submission[] = [];

  /** How many messages, including those that are being stored. */
  get size(): number {
    return this.#size;
  }

  get any(): boolean {
    return this.#waiting.length > 0;
  }

  add(singles: Single[]): Promise<Placement[]> {
    this.#size += singles.length;
    return new Promise((resolve, reject) => this.#waiting.push({ singles, resolve, reject }));
  }

  /** Stores the next few submissions in one commit. If that throws, they are still waiting, unless it may have landed. */
  async storeNext(store: (singles: Single[]) => Promise<Placement[]>): Promise<void> {
    const group: Submission[] = [];
    let count = 0;
    for (const submission of this.#waiting) {
      if (count >= maxPerCommit) break;
      group.push(submission);
      count += submission.singles.length;
    }
    this.#waiting.splice(0, group.length);
    try {
      const placements = await store(group.flatMap(({ singles }) => singles));
      this.#size -= count;
      for (const { singles, resolve } of group) resolve(placements.splice(0, singles.length));
    } catch (error) {
      if (error instanceof CommitInDoubt)
        this.#reject(group, new MaybeStored(error.code, error.message, { cause: error.cause }));
      else this.#waiting.unshift(...group);
      throw error;
    }
  }

  rejectAll(error: unknown): void {
    this.#reject(this.#waiting.splice(0), error);
  }

  #reject(submissions: Submission[], error: unknown): void {
    for (const { singles, reject } of submissions) {
      this.#size -= singles.length;
      reject(error);
    }
  }
}
