// One process's single sends, from the service's events about their numbers.
import { PushpaceError } from '../src/contract/errors.js';
import type { Receipt, SingleEvent } from '../src/contract/singles.js';
import type { Service } from '../src/service/index.js';
import type { SingleOrder } from './judge/orders.js';
import type { Result } from './judge/readings.js';
import { singleRequest } from './orders.js';
import type { Listener } from './product.js';

/** Lower numbers are those of the library or the server in the same process. */
const firstNumber = 1e9;

interface Single {
  resolve?(receipt: Receipt): void;
  reject?(error: unknown): void;
  receipt?: Receipt;
}

export class SingleSends {
  /** Those that have not ended, by their request's number. */
  readonly #singles = new Map<number, Single>();
  /** The receipts that an interface has been given, and has yet to pass on. */
  readonly #receipts: Receipt[] = [];
  #nextNumber = firstNumber;
  #onIdle = () => {};
  readonly #service: Service;

  constructor(service: Service) {
    this.#service = service;
  }

  get anyUnfinished(): boolean {
    return this.#singles.size > 0;
  }

  submit(order: SingleOrder): Promise<Receipt> {
    return new Promise((resolve, reject) => {
      const number = this.#nextNumber++;
      this.#singles.set(number, { resolve, reject });
      this.#service.sendSingles([{ ...singleRequest(order), number }]).catch(reject);
    });
  }

  /** The receipt that lies behind an id which an interface has given, or else the latest. */
  receiptFor(id = this.#receipts.at(-1)?.id): Receipt {
    const index = this.#receipts.findIndex((receipt) => receipt.id === id);
    if (index < 0) throw new Error(`The service gave nobody the id ${id}`);
    return this.#receipts.splice(index, 1)[0] as Receipt;
  }

  /** Has the listener told of a single send that any process may have taken. */
  async follow(id: string): Promise<void> {
    const number = this.#nextNumber++;
    this.#singles.set(number, { receipt: { id, repeat: true } });
    await this.#service.watchSingles([{ number, id }]).catch((error: unknown) => {
      this.#singles.delete(number);
      throw error;
    });
  }

  /** Until each has ended, or `stopWaiting` is called. */
  untilAllEnd(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      if (this.#singles.size === 0) resolve();
    });
  }

  stopWaiting(): void {
    this.#onIdle();
  }

  hear(event: SingleEvent, listener: Listener): void {
    for (const [index, number] of event.numbers.entries()) {
      const isInterfaces = number < firstNumber;
      const single = this.#singles.get(number) ?? (isInterfaces ? {} : undefined);
      if (!single) return listener.broke(`request ${number} was answered after its end`);
      if (event.type === 'singles-stored') {
        single.receipt = event.receipts[index] as Receipt;
        this.#singles.set(number, single);
        if (isInterfaces) this.#receipts.push(single.receipt);
        single.resolve?.(single.receipt);
        continue;
      }
      this.#singles.delete(number);
      if (event.type === 'singles-refused') single.reject?.(new PushpaceError(event.error.code, event.error.message));
      else if (single.receipt) listener.ended({ id: single.receipt.id, result: event.results[index] as Result });
      else listener.broke(`request ${number} had its result before its receipt`);
    }
    if (this.#singles.size === 0) this.#onIdle();
  }
}
