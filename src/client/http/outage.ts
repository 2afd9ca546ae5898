import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PushpaceError } from '../../contract/errors.js';
import type { ServiceEvent } from '../../contract/events.js';

/** Long enough for the server to be restarted. */
export const maxUnreachableMs = 60_000;
const minRetryMs = 50;
const maxRetryMs = 2000;

/** Spaces out the retries of one kind of call, and tells of its failing as a local service tells of its store's. */
export class Outage {
  #sinceMs: number | undefined;
  readonly #emit: (event: ServiceEvent) => void;

  constructor(emit: (event: ServiceEvent) => void) {
    this.#emit = emit;
  }

  end(): void {
    this.#sinceMs = undefined;
  }

  /** Resolves when it is time to try again. */
  async failed(error: unknown): Promise<void> {
    const nowMs = performance.now();
    const isFirst = this.#sinceMs === undefined;
    this.#sinceMs ??= nowMs;
    const lastedMs = nowMs - this.#sinceMs;
    const isRefused = error instanceof PushpaceError && error.option === 'apiKey';
    const transient = !isRefused && lastedMs < maxUnreachableMs;
    if (!transient) this.end();
    if (isFirst || !transient) this.#emit({ type: 'store-failed', message: messageOf(error), transient });
    await pauseBeforeRetry(isRefused ? maxUnreachableMs : lastedMs);
  }
}

/** The pause grows with the outage, and is random so that a server's clients do not all come back at once. */
export function pauseBeforeRetry(lastedMs: number): Promise<void> {
  const pauseMs = minRetryMs + Math.random() * Math.min(maxRetryMs, lastedMs / 2);
  return sleep(pauseMs, undefined, { ref: false });
}
