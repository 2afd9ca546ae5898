// `send` and `enqueue`: one promise for one message.

import { checkSingle, type SendOptions as MessageOptions } from '../client/singles.js';
import { invalid, PushpaceError } from '../contract/errors.js';
import { checkKeys, oneOf, optional } from '../contract/values.js';
import type { SingleResult } from '../service/index.js';
import type { Customer, Outbox, Ticket } from './outbox.js';

export interface SendOptions extends MessageOptions {
  /** At the backlog's limit: throw `backlog-full` (the default), or wait for room. */
  whenFull?: 'refuse' | 'wait';
  /** Withdraws the message if it has not gone out. */
  signal?: AbortSignal;
}

const optionNames = ['priority', 'key', 'replaceKey', 'expires', 'atMostOnce', 'dryRun', 'whenFull', 'signal'];
const readWhenFull = oneOf(['refuse', 'wait']);
const maxWaitingForRoom = 100_000;

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal !== undefined && typeof signal?.addEventListener !== 'function')
    throw invalid('signal: must be an AbortSignal');
}

export class Sends {
  /** One listener serves all the messages of a signal, which may be a whole service's shutdown signal. */
  readonly #bySignal = new WeakMap<AbortSignal, { tickets: Set<Ticket>; abort(): void }>();
  readonly #outbox: Outbox;

  constructor(outbox: Outbox) {
    this.#outbox = outbox;
  }

  send(
    message: unknown,
    options: SendOptions,
    resolve: (result: SingleResult) => void,
    reject: (error: unknown) => void,
  ) {
    this.#post(message, options, reject, {
      settled: (ticket, result) => {
        this.#unwatch(ticket, options.signal);
        resolve(result);
      },
    });
  }

  enqueue(message: unknown, options: SendOptions, resolve: (id: string) => void, reject: (error: unknown) => void) {
    this.#post(message, options, reject, {
      stored: (ticket, id) => {
        this.#unwatch(ticket, options.signal);
        resolve(id);
      },
    });
  }

  #post(
    message: unknown,
    options: SendOptions,
    reject: (error: unknown) => void,
    { stored, settled }: Pick<Customer, 'stored' | 'settled'>,
  ): void {
    const { signal } = options;
    checkKeys('an option of a send', options, optionNames);
    checkSignal(signal);
    signal?.throwIfAborted();
    const waitsForRoom = optional('whenFull', options.whenFull, readWhenFull) === 'wait';
    if (waitsForRoom && this.#outbox.queued >= maxWaitingForRoom)
      throw new PushpaceError(
        'backlog-full',
        `The backlog is full, and ${maxWaitingForRoom} more callers are waiting for room. Await sends before making more`,
      );
    const failed = (ticket: Ticket, error: unknown) => {
      this.#unwatch(ticket, signal);
      reject(error);
    };
    const customer = { waitsForRoom, stored, settled, failed };
    const ticket = this.#outbox.post(checkSingle(message, options), customer, 0, signal !== undefined);
    if (signal && ticket.state !== 'over') this.#watch(ticket, signal);
  }

  #watch(ticket: Ticket, signal: AbortSignal): void {
    if (this.#bySignal.get(signal)?.tickets.add(ticket)) return;
    const tickets = new Set([ticket]);
    const abort = () => void this.#outbox.recall(tickets, { errorFor: () => signal.reason });
    this.#bySignal.set(signal, { tickets, abort });
    signal.addEventListener('abort', abort);
  }

  #unwatch(ticket: Ticket, signal: AbortSignal | undefined): void {
    const watch = signal && this.#bySignal.get(signal);
    if (!signal || !watch?.tickets.delete(ticket) || watch.tickets.size > 0) return;
    this.#bySignal.delete(signal);
    signal.removeEventListener('abort', watch.abort);
  }
}
