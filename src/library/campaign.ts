import { setTimeout as sleep } from 'node:timers/promises';
import { Batched } from '../client/thread/batched.js';
import type { Duration } from '../contract/duration.js';
import { PushpaceError } from '../contract/errors.js';
import { readSpanMs } from '../contract/readers.js';
import { optional } from '../contract/values.js';
import type { CampaignStatus, Outcome, RecipientResult } from '../service/index.js';
import { untilAborted } from '../waiting.js';
import type { Runtime } from './runtime.js';

export interface ResultFilter {
  outcomes?: (Outcome | 'pending')[];
  /** Only this token, installation ID, topic or condition. */
  target?: string;
}

const hasEnded = ({ state, pending }: CampaignStatus) =>
  state === 'finished' || state === 'halted' || (state === 'cancelled' && pending === 0);

/** A campaign in the store. Any process on that store can hold one, and steer it. */
export class Campaign {
  readonly #runtime: Runtime;

  constructor(
    runtime: Runtime,
    readonly id: string,
    /** The same campaign was in the store already, and was carried on with instead of being sent again. */
    readonly resumed = false,
  ) {
    this.#runtime = runtime;
  }

  status(): Promise<CampaignStatus> {
    return this.#runtime.run((service) => service.status(this.id));
  }

  /** Its status now, then at intervals, and last when it has finished, been cancelled or halted. */
  async *progress({ every }: { every?: Duration } = {}): AsyncGenerator<CampaignStatus> {
    const everyMs = optional('every', every, readSpanMs) ?? 1000;
    for (;;) {
      const status = await this.status();
      yield status;
      if (hasEnded(status)) return;
      if (status.state !== 'running') await sleep(everyMs);
      else {
        const tick = new AbortController();
        const ticked = sleep(everyMs, undefined, { signal: tick.signal });
        await Promise.race([ticked, this.#runtime.follow(this.id)]).finally(() => tick.abort());
      }
    }
  }

  /**
   * Resolves when it has finished or been cancelled, and waits through pauses. Throws `halted` if it, or all sending,
   * has halted. The signal ends only this wait.
   */
  async done({ signal }: { signal?: AbortSignal } = {}): Promise<CampaignStatus> {
    const runtime = this.#runtime;
    for (;;) {
      runtime.ended.throwIfAborted();
      const status = await untilAborted(runtime.follow(this.id), signal);
      if (status.state === 'halted')
        throw new PushpaceError('halted', `The campaign "${this.id}" has halted: ${status.cause}`);
      if (hasEnded(status)) return status;
      await untilAborted(sleep(250), signal);
    }
  }

  /** One record for each recipient, as things stand: `pending` for those not yet settled. */
  results(filter: ResultFilter = {}): AsyncIterable<RecipientResult> {
    this.#runtime.ended.throwIfAborted();
    return new Batched(this.#runtime.service.results(this.id, filter));
  }

  pause(): Promise<CampaignStatus> {
    return this.#runtime.run((service) => service.pause(this.id));
  }

  /** Also restarts a halted campaign. With `force`, refusals no longer halt it. */
  resume(options: { force?: boolean } = {}): Promise<CampaignStatus> {
    return this.#runtime.run(async (service) => {
      const status = await service.resume(this.id, options);
      this.#runtime.adopt(this.id);
      return status;
    });
  }

  /** What is in flight still lands. `done` gives the final counts. */
  cancel(): Promise<CampaignStatus> {
    return this.#runtime.run((service) => service.cancel(this.id));
  }

  /** Its own cap in requests a second, or null for none. */
  setRate(perSecond: number | null): Promise<CampaignStatus> {
    return this.#runtime.run((service) => service.setRate(this.id, perSecond));
  }
}
