import type { Placement, Single } from '../store/singles.js';

interface Submission {
  singles: Single[];
  resolve(placements: Placement[]): void;
  reject(error: unknown): void;
}

/** Enough to share a commit well, and few enough to keep it short. */
const maxPerCommit = 2000;

/** Single sends on their way into the store. Their number is bounded by the backlog's limit, which counts them. */
export class Submissions {
  size = 0;
  #waiting: Submission[] = [];

  get any(): boolean {
    return this.#waiting.length > 0;
  }

  add(singles: Single[]): Promise<Placement[]> {
    this.size += singles.length;
    return new Promise((resolve, reject) => this.#waiting.push({ singles, resolve, reject }));
  }

  /** Stores the next group. If that throws, the group is still waiting. */
  async storeNext(store: (singles: Single[]) => Promise<Placement[]>): Promise<void> {
    let count = 0;
    const end = this.#waiting.findIndex(({ singles }) => {
      count += singles.length;
      return count >= maxPerCommit;
    });
    const group = this.#waiting.splice(0, end < 0 ? this.#waiting.length : end + 1);
    try {
      const placements = await store(group.flatMap(({ singles }) => singles));
      let from = 0;
      for (const { singles, resolve } of group) {
        resolve(placements.slice(from, from + singles.length));
        from += singles.length;
      }
      this.size -= count;
    } catch (error) {
      this.#waiting.unshift(...group);
      throw error;
    }
  }

  rejectAll(error: unknown): void {
    for (const { reject } of this.#waiting.splice(0)) reject(error);
    this.size = 0;
  }
}
