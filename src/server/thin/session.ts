import { randomUUID } from 'node:crypto';
import type { EventType, ServiceEvent } from '../../contract/events.js';
import type { SingleResult } from '../../contract/singles.js';

/** What a server has yet to tell one thin client. Any of it may be forgotten: the client then asks for its results again. */
export class Session {
  readonly id = randomUUID();
  types: readonly EventType[] = [];
  /** The client's numbers for the stored sends whose results are still to come. */
  readonly following = new Set<number>();
  polledAtMs = performance.now();
  /** How many results, outcomes and other events wait. */
  size = 0;
  #events: ServiceEvent[] = [];
  #release: ((superseded: boolean) => void) | undefined;

  add(event: ServiceEvent): void {
    this.#events.push(event);
    if (event.type === 'outcomes') this.size += event.results.length;
    else this.size += event.type === 'dead' ? event.tokens.length : 1;
    this.wake();
  }

  addResult(number: number, result: Omit<SingleResult, 'id'>): void {
    this.following.delete(number);
    const last = this.#events.at(-1);
    if (last?.type !== 'singles-settled')
      return this.add({ type: 'singles-settled', numbers: [number], results: [result] });
    last.numbers.push(number);
    last.results.push(result);
    this.size++;
  }

  wake(): void {
    this.#release?.(false);
  }

  /** Waits up to `holdMs` for something to tell. An earlier call that still waits gets nothing, as its client may be gone. */
  async take(holdMs: number): Promise<ServiceEvent[]> {
    this.#release?.(true);
    if (holdMs > 0 && this.#events.length === 0 && (await this.#hold(holdMs))) return [];
    this.size = 0;
    return this.#events.splice(0);
  }

  /** Resolves with whether another call has taken its place. */
  #hold(holdMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.wake(), holdMs);
      this.#release = (superseded) => {
        clearTimeout(timer);
        this.#release = undefined;
        resolve(superseded);
      };
    });
  }
}
