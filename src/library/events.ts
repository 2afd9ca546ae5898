import { EventEmitter } from 'node:events';
import { messageOf } from '../contract/errors.js';
import type { Halt, Throttled } from '../engine/options.js';
import type { Target } from '../message/recipient.js';
import type { RolloutEvent } from '../policy/rollout/index.js';
import type { CampaignStatus, DeadToken, RecipientResult, ServiceEvent, SingleResult } from '../service/index.js';
import type { Runtime } from './runtime.js';

/** A campaign's row, or a single send. */
export type OutcomeEvent =
  (RecipientResult & { campaign: string }) | (SingleResult & Target & { campaign?: undefined; key?: string });

export interface SenderEvents {
  outcome: [OutcomeEvent];
  /** FCM has just said that this token is gone or malformed. */
  dead: [DeadToken];
  /** A campaign has finished or halted. */
  campaign: [CampaignStatus];
  throttled: [Throttled];
  halted: [Halt];
  recovered: [];
  rollout: [RolloutEvent];
  storeFailed: [{ message: string; passing: boolean }];
}

/** Tells the service's events to listeners, none of which can disturb sending or another listener. */
export class SenderEmitter extends EventEmitter<SenderEvents> {
  readonly #runtime: Runtime;
  #reporting = false;
  readonly #warnedOf = new WeakSet<object>();

  constructor(runtime: Runtime) {
    super();
    this.#runtime = runtime;
    runtime.service.listen((event) => this.#hear(event));
    this.#watchListeners();
  }

  override removeAllListeners(...name: [unknown?]): this {
    (EventEmitter.prototype.removeAllListeners as (...args: unknown[]) => unknown).apply(this, name);
    if (name.length === 0) this.#watchListeners();
    return this;
  }

  /** Outcomes cost time for each recipient, so they are reported only while someone listens. */
  #watchListeners(): void {
    (this as EventEmitter)
      .on('newListener', (name) => name === 'outcome' && this.#report(true))
      .on('removeListener', (name) => name === 'outcome' && this.#report(this.listenerCount('outcome') > 0));
  }

  #report(on: boolean): void {
    if (on === this.#reporting) return;
    this.#reporting = on;
    const { service, outbox } = this.#runtime;
    outbox.onOutcome = on
      ? ({ kind, target, key }, result) => this.#tell('outcome', { ...result, kind, target, key })
      : undefined;
    // It fails only once the sender has ended, when there is nothing left to report.
    service.reportOutcomes(on).catch(() => {});
  }

  #hear(event: ServiceEvent): void {
    switch (event.type) {
      case 'outcomes':
        for (const result of event.results) this.#tell('outcome', { ...result, campaign: event.campaign });
        return;
      case 'dead':
        for (const token of event.tokens) this.#tell('dead', token);
        return;
      case 'campaign':
        return this.#tell('campaign', event.status);
      case 'throttled':
        return this.#tell('throttled', {
          cause: event.cause,
          ratePerSecond: event.ratePerSecond,
          untilMs: event.untilMs,
        });
      case 'halted':
        return this.#tell('halted', { reason: event.reason, detail: event.detail });
      case 'recovered':
        return this.#tell('recovered');
      case 'rollout':
        return this.#tell('rollout', event.event);
      case 'store-failed':
        return this.#tell('storeFailed', { message: event.message, passing: event.passing });
    }
  }

  #tell<Name extends keyof SenderEvents>(name: Name, ...args: SenderEvents[Name]): void {
    for (const listener of (this as EventEmitter).rawListeners(name)) {
      try {
        const result = listener.apply(this, args) as PromiseLike<unknown> | undefined;
        if (typeof result?.then === 'function') result.then(undefined, (error) => this.#warn(name, listener, error));
      } catch (error) {
        this.#warn(name, listener, error);
      }
    }
  }

  /** Once for each listener, since it may fail for each of a million recipients. */
  #warn(name: string, listener: object, error: unknown): void {
    if (this.#warnedOf.has(listener)) return;
    this.#warnedOf.add(listener);
    process.emitWarning(`A listener for "${name}" failed, and sending goes on: ${messageOf(error)}`, 'PushpaceWarning');
  }
}
