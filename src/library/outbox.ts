// Single sends from the caller's point of view: let in while the backlog has room, followed to their end, and called
// back when their caller cannot wait any longer.

import { type Caller, Singles } from '../client/singles.js';
import { PushpaceError } from '../contract/errors.js';
import type { Receipt, Service, SingleRequest, SingleResult } from '../service/index.js';
import { within } from '../waiting.js';

/** Whoever posted a message. One customer may post many, so that a multicast needs no promise for each. */
export interface Customer {
  /** At the backlog's limit it waits, instead of being refused. */
  readonly waitsForRoom: boolean;
  /** Present when being stored is all that the customer waits for. */
  stored?(ticket: Ticket, id: string): void;
  settled?(ticket: Ticket, result: SingleResult): void;
  failed(ticket: Ticket, error: unknown): void;
}

/** What became of a message that was called back. */
export type Fate = 'unsent' | 'withdrawn' | 'queued' | 'unsure';

const fates: Record<Fate, string> = {
  unsent: 'The message was not taken',
  withdrawn: 'The message was withdrawn, and will not be sent later',
  queued: 'The message stays queued under its key. Send it again with that key to get its outcome',
  unsure: 'The message could not be withdrawn for certain, and may be sent',
};

/** Why a caller gets no outcome, and what became of its message. */
export class UnfinishedSendError extends PushpaceError {
  constructor(
    { code, message, cause }: PushpaceError,
    readonly fate: Fate,
  ) {
    super(code, `${message.replace(/\.$/, '')}. ${fates[fate]}`, { cause });
  }
}

export interface Recall {
  errorFor(fate: Fate): unknown;
  /** A message with a key stays queued, since its caller's retry cannot duplicate it. */
  sparesKeyed?: boolean;
}

export class Ticket implements Caller {
  state: 'queued' | 'handed' | 'stored' | 'over' = 'queued';
  receipt: NonNullable<Receipt> | undefined;
  /** It was called back on its way into the store. */
  recall: Recall | undefined;
  readonly #outbox: Outbox;

  constructor(
    outbox: Outbox,
    readonly request: SingleRequest,
    readonly customer: Customer,
    readonly index: number,
  ) {
    this.#outbox = outbox;
  }

  stored(receipt: NonNullable<Receipt>): void {
    this.state = 'stored';
    this.receipt = receipt;
    // A million may be waiting, and the store has their bodies now.
    this.request.message = '';
    this.customer.stored?.(this, receipt.id);
    this.#outbox.stored(this);
  }

  settled(result: SingleResult): void {
    this.state = 'over';
    this.customer.settled?.(this, result);
    if (!this.receipt?.repeat) this.#outbox.onOutcome?.(this.request, result);
  }

  refused(error: unknown): void {
    if (this.#outbox.requeue(this, error)) return;
    const halted = error instanceof PushpaceError && error.code === 'halted';
    this.fail(halted ? new UnfinishedSendError(error, 'unsent') : error);
  }

  fail(error: unknown): void {
    this.state = 'over';
    this.customer.failed(this, error);
  }
}

const fullRetryMs = 100;
const maxPerTurn = 500;
const maxKeysInDoubt = 10_000;
const withdrawalLimitMs = 3000;

export class Outbox {
  onOutcome: ((request: SingleRequest, result: SingleResult) => void) | undefined;
  readonly #singles: Singles;
  /** Not handed over yet, in order. */
  #queue = new Set<Ticket>();
  /** Refused for a backlog that other processes have filled. They go before the queue. */
  #bounced = new Set<Ticket>();
  #pumping = false;
  #late: Ticket[] = [];
  #recalls = 0;
  #trouble: { error: PushpaceError; recall: Recall } | undefined;
  readonly #service: Pick<Service, 'submit' | 'repeats' | 'listen' | 'withdraw'>;
  readonly #maxBacklog: number;
  readonly #onChange: () => void;

  /** `onChange` is called whenever `unfinished` may have reached or left zero. */
  constructor(
    service: Pick<Service, 'submit' | 'repeats' | 'listen' | 'withdraw'>,
    maxBacklog: number,
    onChange: () => void,
  ) {
    this.#service = service;
    this.#maxBacklog = maxBacklog;
    this.#onChange = onChange;
    this.#singles = new Singles(service, () => {
      this.#pumpSoon();
      onChange();
    });
  }

  get queued(): number {
    return this.#queue.size + this.#bounced.size;
  }

  get unfinished(): number {
    return this.#singles.unfinished + this.queued + this.#recalls;
  }

  /** With `nextTurn`, it can be called back for the rest of this turn of the event loop without ever being stored. */
  post(request: SingleRequest, customer: Customer, index = 0, nextTurn = false): Ticket {
    const ticket = new Ticket(this, request, customer, index);
    const held = this.#singles.unfinished + this.queued;
    const refusing = this.#trouble
      ? this.#trouble.error.code === 'halted'
      : held >= this.#maxBacklog && !customer.waitsForRoom;
    // Only the store knows whether a key was taken before, and its caller must not be told that it was not.
    if (refusing && request.key !== undefined && held < this.#maxBacklog + maxKeysInDoubt) this.#hand(ticket);
    else if (this.#trouble) ticket.fail(new UnfinishedSendError(this.#trouble.error, 'unsent'));
    else if (held >= this.#maxBacklog && !customer.waitsForRoom) ticket.fail(this.#fullError());
    else if (held < this.#maxBacklog && !nextTurn && !(customer.waitsForRoom && this.queued > 0)) this.#hand(ticket);
    else {
      this.#queue.add(ticket);
      this.#pumpSoon();
      this.#onChange();
    }
    return ticket;
  }

  /** Withdraws what has not gone out, and then fails each customer. */
  async recall(tickets: Iterable<Ticket>, recall: Recall): Promise<void> {
    const withdrawn: [Ticket, id: string][] = [];
    this.#recalls++;
    for (const ticket of [...tickets]) {
      const { state, receipt, request } = ticket;
      if (state === 'handed') ticket.recall = recall;
      else if (state === 'queued') {
        if (!this.#queue.delete(ticket)) this.#bounced.delete(ticket);
        ticket.fail(recall.errorFor('unsent'));
      } else if (state === 'stored' && receipt) {
        ticket.state = 'over';
        this.#singles.forget(receipt.id, ticket);
        // A repeat's message is the first caller's, who may still want it.
        if (receipt.repeat || (recall.sparesKeyed && request.key !== undefined && !request.dryRun))
          ticket.fail(recall.errorFor('queued'));
        else withdrawn.push([ticket, receipt.id]);
      }
    }
    if (withdrawn.length > 0) {
      const ids = withdrawn.map(([, id]) => id);
      const limitMs = withdrawalLimitMs + ids.length / 20;
      const unsure = new Set((await within(limitMs, this.#service.withdraw(ids, 'withdrawn'))) ?? ids);
      const errors = { withdrawn: recall.errorFor('withdrawn'), unsure: recall.errorFor('unsure') };
      for (const [ticket, id] of withdrawn) ticket.fail(unsure.has(id) ? errors.unsure : errors.withdrawn);
    }
    this.#recalls--;
    this.#onChange();
  }

  /**
   * Fails everyone who is waiting, and refuses more until `resume`. What was only enqueued stays in the store, and is
   * still followed unless `forGood`.
   */
  interrupt(error: PushpaceError, forGood: boolean): Promise<void> {
    const recall = { sparesKeyed: true, errorFor: (fate: Fate) => new UnfinishedSendError(error, fate) };
    this.#trouble = { error, recall };
    const waiting = [...this.#bounced, ...this.#queue];
    for (const [id, callers] of this.#singles.waiting) {
      for (const ticket of callers as Ticket[]) {
        if (!ticket.customer.stored) waiting.push(ticket);
        else if (forGood) this.#singles.forget(id, ticket);
      }
    }
    return this.recall(waiting, recall);
  }

  resume(): void {
    this.#trouble = undefined;
  }

  stored(ticket: Ticket): void {
    if (!ticket.customer.stored) ticket.recall ??= this.#trouble?.recall;
    if (!ticket.recall || ticket.customer.stored || this.#late.push(ticket) > 1) return;
    // The rest of its group is being stored in this same pass, and one withdrawal serves them all.
    queueMicrotask(() => {
      const late = this.#late.splice(0);
      for (const recall of new Set(late.flatMap((each) => each.recall ?? []))) {
        const tickets = late.filter((each) => each.recall === recall);
        void this.recall(tickets, recall);
      }
    });
  }

  /** Returns whether the ticket will be offered again. */
  requeue(ticket: Ticket, error: unknown): boolean {
    const full = error instanceof PushpaceError && error.code === 'backlog-full';
    if (!full || !ticket.customer.waitsForRoom || ticket.recall || this.#trouble) return false;
    ticket.state = 'queued';
    this.#bounced.add(ticket);
    return true;
  }

  #fullError(): PushpaceError {
    return new PushpaceError(
      'backlog-full',
      `${this.#maxBacklog} messages are waiting already, which is the limit (maxBacklog). Try again later, or pass whenFull: 'wait'`,
    );
  }

  #hand(ticket: Ticket): void {
    ticket.state = 'handed';
    this.#singles.add(ticket);
  }

  #pumpSoon(): void {
    if (this.#pumping || this.queued === 0 || this.#singles.unfinished >= this.#maxBacklog) return;
    this.#pumping = true;
    if (this.#bounced.size > 0) setTimeout(this.#pump, fullRetryMs);
    else setImmediate(this.#pump);
  }

  readonly #pump = (): void => {
    let room = Math.min(maxPerTurn, this.#maxBacklog - this.#singles.unfinished);
    for (const line of [this.#bounced, this.#queue]) {
      for (const ticket of line) {
        if (room-- <= 0) break;
        line.delete(ticket);
        this.#hand(ticket);
      }
    }
    this.#pumping = false;
    this.#pumpSoon();
  };
}
