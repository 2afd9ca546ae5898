// One call's messages, fed to the outbox a slice at a time, with no promise for each.

import type { SingleRequest, SingleResult } from '../../service/index.js';
import type { Customer, Outbox, Ticket } from '../outbox.js';
import { adminError, errorOfResult, type FirebaseMessagingError } from './errors.js';

export interface SendResponse {
  success: boolean;
  messageId?: string;
  error?: FirebaseMessagingError;
}

export interface BatchResponse {
  /** In the order of the messages. */
  responses: SendResponse[];
  successCount: number;
  failureCount: number;
}

/** What one turn of the event loop checks and hands over. */
const sliceSize = 500;
/** Enough to keep the wire full, and few enough that another call never waits long behind this one. */
const maxUnsettled = 10_000;

export class Batch implements Customer {
  readonly waitsForRoom = true;
  readonly startedAtMs = performance.now();
  /** Called for each message that FCM took or refused for good, which shows that sending is moving. */
  onProgress = () => {};
  readonly #responses: (SendResponse | undefined)[];
  readonly #tickets = new Set<Ticket>();
  #slice: [index: number, SingleRequest][] = [];
  #checked = 0;
  #answered = 0;
  #successCount = 0;
  #feeding = false;
  #failure: FirebaseMessagingError | undefined;
  #running: { outbox: Outbox; finish(response: BatchResponse): void } | undefined;
  readonly #size: number;
  readonly #requestAt: (index: number) => SingleRequest;

  /** `requestAt` throws for a message that is not valid, which fails that one alone. */
  constructor(size: number, requestAt: (index: number) => SingleRequest) {
    this.#size = size;
    this.#requestAt = requestAt;
    this.#responses = new Array(size).fill(undefined);
    // As with the SDK, the caller may change its messages as soon as the call returns, up to the SDK's 500.
    this.#checkSlice();
  }

  run(outbox: Outbox): Promise<BatchResponse> {
    return new Promise((finish) => {
      this.#running = { outbox, finish };
      this.#feed();
    });
  }

  /** Withdraws all that has not gone out, and fails it with this error. */
  giveUp(error: FirebaseMessagingError): void {
    this.#failUnposted(error);
    void this.#running?.outbox.recall(this.#tickets, { errorFor: () => error });
    this.#goOn();
  }

  settled(ticket: Ticket, result: SingleResult): void {
    const { outcome, messageId, status = 500 } = result;
    if (outcome === 'accepted' || (status < 500 && status !== 429)) this.onProgress();
    this.#tickets.delete(ticket);
    this.#answer(
      ticket.index,
      outcome === 'accepted' ? { success: true, messageId } : { success: false, error: errorOfResult(result) },
    );
    this.#goOn();
  }

  failed(ticket: Ticket, cause: unknown): void {
    // One cause may fail thousands, and errors are slow to make.
    const error = this.#failure && this.#failure.cause === cause ? this.#failure : adminError(cause);
    this.#failure = error;
    this.#tickets.delete(ticket);
    this.#answer(ticket.index, { success: false, error });
    // The cause is the sender's and not the message's, so the rest would meet it too.
    this.#failUnposted(error);
    this.#goOn();
  }

  #answer(index: number, response: SendResponse): void {
    if (this.#responses[index]) return;
    this.#responses[index] = response;
    this.#answered++;
    if (response.success) this.#successCount++;
  }

  #failUnposted(error: FirebaseMessagingError): void {
    for (const [index] of this.#slice.splice(0)) this.#answer(index, { success: false, error });
    while (this.#checked < this.#size) this.#answer(this.#checked++, { success: false, error });
  }

  #checkSlice(): void {
    for (const end = Math.min(this.#size, this.#checked + sliceSize); this.#checked < end; this.#checked++) {
      try {
        this.#slice.push([this.#checked, this.#requestAt(this.#checked)]);
      } catch (cause) {
        this.#answer(this.#checked, { success: false, error: adminError(cause) });
      }
    }
  }

  #feed(): void {
    if (this.#slice.length === 0) this.#checkSlice();
    for (const [index, request] of this.#slice.splice(0)) {
      const ticket = this.#running?.outbox.post(request, this, index);
      if (ticket && ticket.state !== 'over') this.#tickets.add(ticket);
    }
    this.#goOn();
  }

  #goOn(): void {
    if (this.#answered === this.#size) {
      const [responses, successCount] = [this.#responses as SendResponse[], this.#successCount];
      this.#running?.finish({ responses, successCount, failureCount: this.#size - successCount });
    } else if (!this.#feeding && this.#checked < this.#size && this.#tickets.size + sliceSize <= maxUnsettled) {
      this.#feeding = true;
      setImmediate(() => {
        this.#feeding = false;
        this.#feed();
      });
    }
  }
}
