import { messageOf, PushpaceError } from '../../contract/errors.js';
import { CommitInDoubt } from '../../store/drivers/failure.js';
import type { Placement, Single } from '../../store/singles/singles.js';

interface Submission {
  singles: Single[];
  resolve(placements: Placement[]): void;
  reject(error: unknown): void;
}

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
      // A bug may strike after the commit. Any other failure of the store means that they were not stored.
      if (error instanceof PushpaceError && !(error instanceof CommitInDoubt)) this.#waiting.unshift(...group);
      else {
        const cause = error instanceof CommitInDoubt ? error.cause : error;
        this.#reject(group, new PushpaceError('store-failed', messageOf(error), { cause, maybeDone: true }));
      }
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
