import type { OnAnswer, SingleSends } from '../../client/singles.js';
import type { Fate, SingleRequest, SingleResult } from '../../contract/singles.js';
import { adminError, errorOfResult } from './errors.js';
import type { FirebaseMessagingError } from './messaging-error.js';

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

interface Item {
  index: number;
  request: SingleRequest;
}

/** What one turn of the event loop checks and hands over. */
const sliceSize = 500;
/** Enough to keep the wire full, and few enough that another call never waits long behind this one. */
const maxUnanswered = 10_000;

/** FCM took the message or refused it for good, which shows that sending is moving. */
const gotThrough = ({ outcome, status = 500 }: SingleResult) =>
  outcome === 'accepted' || (status < 500 && status !== 429);

/** One call's messages. They are checked and handed over a slice at a time, with no promise for each. */
export class Batch {
  readonly startedAtMs = performance.now();
  readonly #responses: (SendResponse | undefined)[];
  /** The messages that have been handed over and not answered, by their numbers. */
  readonly #unanswered = new Map<number, Item>();
  /** Checked, and not handed over yet. */
  #slice: Item[] = [];
  #checkedCount = 0;
  #answeredCount = 0;
  #successCount = 0;
  #feeding = false;
  #lastFailure: FirebaseMessagingError | undefined;
  #running: { singles: SingleSends; onProgress(): void; finish(response: BatchResponse): void } | undefined;
  readonly #requestAt: (index: number) => SingleRequest;

  /** `requestAt` throws for a message that is not valid, which fails that one alone. */
  constructor(size: number, requestAt: (index: number) => SingleRequest) {
    this.#requestAt = requestAt;
    this.#responses = new Array(size).fill(undefined);
    // As with the SDK, the caller may change its messages as soon as the call returns, up to the SDK's 500.
    this.#checkSlice();
  }

  run(singles: SingleSends, onProgress: () => void): Promise<BatchResponse> {
    return new Promise((finish) => {
      this.#running = { singles, onProgress, finish };
      this.#feed(singles);
    });
  }

  /** Withdraws all that has not gone out, and fails it. */
  giveUp(errorFor: (fate: Fate) => FirebaseMessagingError): void {
    this.#failTheRest(errorFor('unsent'));
    void this.#running?.singles.withdraw(this.#unanswered.keys(), errorFor);
    this.#goOn();
  }

  readonly #onAnswer: OnAnswer = (answer, number) => {
    const item = this.#unanswered.get(number) as Item;
    this.#unanswered.delete(number);
    if (answer.kind === 'settled') this.#settled(item, answer.result);
    else if (answer.kind === 'failed') this.#failed(item.index, answer.error);
    this.#goOn();
  };

  #settled({ index, request }: Item, result: SingleResult): void {
    if (gotThrough(result)) this.#running?.onProgress();
    if (result.outcome === 'accepted') this.#respond(index, { success: true, messageId: result.messageId });
    else this.#respond(index, { success: false, error: errorOfResult(result, request.kind) });
  }

  #failed(index: number, cause: unknown): void {
    // One cause may fail thousands, and errors are slow to make.
    if (!this.#lastFailure || this.#lastFailure.cause !== cause) this.#lastFailure = adminError(cause);
    this.#respond(index, { success: false, error: this.#lastFailure });
    // The cause is the sender's and not the message's, so the rest would meet it too.
    this.#failTheRest(this.#lastFailure);
  }

  #respond(index: number, response: SendResponse): void {
    this.#responses[index] = response;
    this.#answeredCount++;
    if (response.success) this.#successCount++;
  }

  /** Fails every message that has not been handed over. */
  #failTheRest(error: FirebaseMessagingError): void {
    for (const { index } of this.#slice.splice(0)) this.#respond(index, { success: false, error });
    while (this.#checkedCount < this.#responses.length) this.#respond(this.#checkedCount++, { success: false, error });
  }

  #checkSlice(): void {
    const end = Math.min(this.#responses.length, this.#checkedCount + sliceSize);
    for (let index = this.#checkedCount; index < end; index++) {
      try {
        this.#slice.push({ index, request: this.#requestAt(index) });
      } catch (cause) {
        this.#respond(index, { success: false, error: adminError(cause) });
      }
    }
    this.#checkedCount = end;
  }

  #feed(singles: SingleSends): void {
    if (this.#slice.length === 0) this.#checkSlice();
    for (const item of this.#slice.splice(0))
      this.#unanswered.set(singles.add(item.request, 'settled', this.#onAnswer), item);
    this.#goOn();
  }

  /** Finishes the call, or feeds the next slice when there is room for it. */
  #goOn(): void {
    if (!this.#running) return;
    const { singles, finish } = this.#running;
    const size = this.#responses.length;
    if (this.#answeredCount === size) {
      const successCount = this.#successCount;
      finish({ responses: this.#responses as SendResponse[], successCount, failureCount: size - successCount });
    } else if (!this.#feeding && this.#checkedCount < size && this.#unanswered.size + sliceSize <= maxUnanswered) {
      this.#feeding = true;
      setImmediate(() => {
        this.#feeding = false;
        this.#feed(singles);
      });
    }
  }
}
