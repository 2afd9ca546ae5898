import { setTimeout as sleep } from 'node:timers/promises';
import { Batched } from '../client/thread/batched.js';
import type { Amended, AmendmentPlan, AmendOptions, CampaignMessage } from '../contract/amendments.js';
import type { ApprovalPlan } from '../contract/approvals.js';
import type { CampaignAudience } from '../contract/campaign-audience.js';
import type { CampaignStatus, Cancelled, CancelOptions, RecipientResult, ResultFilter } from '../contract/campaigns.js';
import type { Duration } from '../contract/duration.js';
import { PushpaceError } from '../contract/errors.js';
import { readSpanMs } from '../contract/readers.js';
import type { ListDifference } from '../contract/reruns.js';
import { optional } from '../contract/values.js';
import type { Message } from '../message/check/parse.js';
import { untilAborted } from '../runtime/waiting.js';
import type { Lifecycle } from './lifecycle.js';

const hasStopped = ({ state, pending }: CampaignStatus) =>
  state === 'finished' || state === 'halted' || (state === 'cancelled' && pending === 0);

/** A campaign in the store. Any process on that store can hold one, and steer it. */
export class Campaign {
  readonly #lifecycle: Lifecycle;

  constructor(
    lifecycle: Lifecycle,
    readonly id: string,
    /** The same campaign was in the store already, and was carried on with instead of being sent again. */
    readonly resumed = false,
    /** With `resumed`, how the audience that was given differs from the campaign's own, which stands. */
    readonly difference?: ListDifference,
  ) {
    this.#lifecycle = lifecycle;
  }

  status(): Promise<CampaignStatus> {
    return this.#lifecycle.run((client) => client.status(this.id));
  }

  /** Its status now, then at intervals, and last when it has finished, been cancelled or halted. */
  async *progress({ every }: { every?: Duration } = {}): AsyncGenerator<CampaignStatus> {
    const everyMs = optional('every', every, readSpanMs) ?? 1000;
    for (;;) {
      const status = await this.status();
      yield status;
      if (hasStopped(status)) return;
      if (status.state !== 'running') await sleep(everyMs);
      else {
        const tick = new AbortController();
        const ticked = sleep(everyMs, undefined, { signal: tick.signal });
        await Promise.race([ticked, this.#lifecycle.follow(this.id)]).finally(() => tick.abort());
      }
    }
  }

  /**
   * Resolves when it has finished or been cancelled, and waits through pauses. Throws `halted` if it, or all sending,
   * has halted. The signal ends only this wait.
   */
  async done({ signal }: { signal?: AbortSignal } = {}): Promise<CampaignStatus> {
    const lifecycle = this.#lifecycle;
    for (;;) {
      lifecycle.ended.throwIfAborted();
      const status = await untilAborted(lifecycle.follow(this.id), signal);
      if (status.state === 'halted')
        throw new PushpaceError('halted', `The campaign "${this.id}" has halted: ${status.cause}`);
      if (hasStopped(status)) return status;
      await untilAborted(sleep(250), signal);
    }
  }

  /** One record for each recipient, as things stand: `pending` for those not yet settled. */
  results(filter: ResultFilter = {}): AsyncIterable<RecipientResult> {
    this.#lifecycle.ended.throwIfAborted();
    return new Batched(this.#lifecycle.client.results(this.id, filter));
  }

  pause(): Promise<CampaignStatus> {
    return this.#lifecycle.run((client) => client.pause(this.id));
  }

  /** Also restarts a halted campaign. With `force`, refusals no longer halt it. */
  resume(options: { force?: boolean } = {}): Promise<CampaignStatus> {
    return this.#lifecycle.run(async (client) => {
      const status = await client.resume(this.id, options);
      this.#lifecycle.adopt(this.id);
      return status;
    });
  }

  /** For one that awaits approval: what it would send. */
  approvalPlan(): Promise<ApprovalPlan> {
    return this.#lifecycle.run((client) => client.approvalPlan(this.id));
  }

  /** Approves the plan with this `planId`, and refuses if the campaign has changed since. */
  approve(planId: string): Promise<CampaignStatus> {
    return this.#lifecycle.run(async (client) => {
      const status = await client.approve(this.id, planId);
      this.#lifecycle.adopt(this.id);
      return status;
    });
  }

  /** What is in flight still lands. `done` gives the final counts. */
  cancel(options: CancelOptions = {}): Promise<Cancelled> {
    return this.#lifecycle.run((client) => client.cancel(this.id, options));
  }

  /** For one that is finished or cancelled. Its rows, results and message go for good, and its id stays taken. */
  delete(): Promise<void> {
    return this.#lifecycle.run((client) => client.deleteCampaign(this.id));
  }

  /** Where its rows came from, its filters, and when each zone starts. */
  audience(): Promise<CampaignAudience> {
    return this.#lifecycle.run((client) => client.campaignAudience(this.id));
  }

  /** The message in force, and each earlier version. */
  message(): Promise<CampaignMessage> {
    return this.#lifecycle.run((client) => client.campaignMessage(this.id));
  }

  /** What `amend` would do. It changes nothing. */
  planAmendment(message: Message | object, options: AmendOptions = {}): Promise<AmendmentPlan> {
    return this.#lifecycle.run((client) => client.planAmendment(this.id, message, options));
  }

  /** Unsent rows get this message. With `replaceSent`, a correction takes it to those who got the old one. */
  amend(message: Message | object, options: AmendOptions = {}): Promise<Amended> {
    return this.#lifecycle.run(async (client) => {
      const amended = await client.amend(this.id, message, options);
      if (amended.correction) this.#lifecycle.adopt(amended.correction.id);
      return amended;
    });
  }

  /** Its own rate limit in requests a second, or null for none. */
  setRate(perSecond: number | null): Promise<CampaignStatus> {
    return this.#lifecycle.run((client) => client.setRate(this.id, perSecond));
  }
}
