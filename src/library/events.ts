import { EventEmitter } from 'node:events';
import { messageOf } from '../contract/errors.js';
import { type EventType, events, type SenderEvents, type ServiceEvent } from '../contract/events.js';
import type { Lifecycle } from './lifecycle.js';

/** Tells the service's events to listeners, none of which can disturb sending or another listener. */
export class SenderEmitter extends EventEmitter<SenderEvents> {
  readonly #lifecycle: Lifecycle;
  readonly #warnedOf = new WeakSet<object>();

  constructor(lifecycle: Lifecycle) {
    super();
    this.#lifecycle = lifecycle;
    lifecycle.client.listen((event) => this.#hear(event));
    this.#watchListeners();
  }

  override removeAllListeners(...name: [unknown?]): this {
    (EventEmitter.prototype.removeAllListeners as (...args: unknown[]) => unknown).apply(this, name);
    if (name.length === 0) this.#watchListeners();
    return this;
  }

  /** Outcomes cost time for each recipient, and a server's events cost polls, so the service is told who listens. */
  #watchListeners(): void {
    (this as EventEmitter)
      // This is emitted before the listener is added.
      .on('newListener', (added) => this.#listenersChanged([...this.eventNames(), added]))
      .on('removeListener', () => this.#listenersChanged(this.eventNames()));
  }

  #listenersChanged(names: unknown[]): void {
    const types = (Object.keys(events) as EventType[]).filter((type) => names.includes(events[type].name));
    this.#lifecycle.onSingleSettled = types.includes('outcomes')
      ? ({ kind, target, key }, result) => this.#tell('outcome', [{ ...result, kind, target, key }])
      : undefined;
    // It fails only once the sender has ended, when there is nothing left to report.
    this.#lifecycle.client.listenFor(types).catch(() => {});
  }

  #hear({ type, ...fields }: ServiceEvent): void {
    if (!(type in events)) return;
    const { name, toArguments } = events[type as EventType];
    for (const args of toArguments(fields as never)) this.#tell(name, args);
  }

  #tell(name: keyof SenderEvents, args: unknown[]): void {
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
