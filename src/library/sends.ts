import { type OnAnswer, type SingleSends, toRequest } from '../client/singles.js';
import { type Kind, type OptionsOf, readOptions } from '../contract/declare.js';
import * as kinds from '../contract/kinds.js';
import { sendOptions } from '../contract/singles.js';
import { readSignal } from './options.js';

const signalKind: Kind<AbortSignal, AbortSignal> = { schema: {}, read: readSignal };

const librarySendOptions = {
  ...sendOptions,
  /** At the backlog's limit: throw `backlog-full` (the default), or wait for room. */
  whenFull: kinds.choice(['refuse', 'wait']),
  /** Withdraws the message if it has no `key` and has not gone out. */
  signal: signalKind,
};

export interface SendOptions extends OptionsOf<typeof librarySendOptions> {}

/** Adds the library's own options to a single send. */
export class Sends {
  /** One listener serves all the sends of a signal, which may be a whole application's shutdown signal. */
  readonly #bySignal = new WeakMap<AbortSignal, { numbers: Set<number>; abort(): void }>();
  readonly #singles: SingleSends;

  constructor(singles: SingleSends) {
    this.#singles = singles;
  }

  add(message: unknown, options: SendOptions, until: 'stored' | 'settled', onAnswer: OnAnswer): void {
    const { signal, whenFull, ...checked } = readOptions('an option of a send', librarySendOptions, options);
    signal?.throwIfAborted();
    const request = toRequest(message, checked);
    if (whenFull === 'wait') request.waitsForRoom = true;
    if (!signal) return void this.#singles.add(request, until, onAnswer);

    const { numbers, abort } = this.#bySignal.get(signal) ?? this.#listenTo(signal);
    const added = this.#singles.add(request, until, (answer, number) => {
      numbers.delete(number);
      if (numbers.size === 0) {
        this.#bySignal.delete(signal);
        signal.removeEventListener('abort', abort);
      }
      onAnswer(answer, number);
    });
    numbers.add(added);
  }

  #listenTo(signal: AbortSignal) {
    const numbers = new Set<number>();
    const abort = () => void this.#singles.withdraw(numbers, () => signal.reason);
    this.#bySignal.set(signal, { numbers, abort });
    signal.addEventListener('abort', abort);
    return { numbers, abort };
  }
}
