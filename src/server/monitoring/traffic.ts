import type { Caller } from '../access/keys.js';

/** Counts by two labels. */
class Counts<Second> {
  readonly #all = new Map<string, Map<Second, number>>();

  add(first: string, second: Second, more = 1): void {
    const counts = this.#all.get(first) ?? new Map<Second, number>();
    this.#all.set(first, counts.set(second, (counts.get(second) ?? 0) + more));
  }

  all(): [first: string, second: Second, count: number][] {
    return [...this.#all].flatMap(([first, counts]) =>
      [...counts].map(([second, count]): [string, Second, number] => [first, second, count]),
    );
  }
}

/** People's addresses are kept out of the metrics. */
const labelOf = ({ name, digest }: Caller) => (digest === undefined ? 'signed-in people' : name);

/** What a server has been asked, and by whom. */
export class Traffic {
  readonly repliesByRoute = new Counts<number>();
  readonly repliesByKey = new Counts<number>();
  /** The second label is the project. */
  readonly messagesByKey = new Counts<string>();

  countReply(route: string, status: number, caller: Caller | undefined): void {
    this.repliesByRoute.add(route, status);
    if (caller) this.repliesByKey.add(labelOf(caller), status);
  }

  /** Single sends that were taken. */
  countMessages(caller: Caller, project: string, messages: number): void {
    this.messagesByKey.add(labelOf(caller), project, messages);
  }
}
