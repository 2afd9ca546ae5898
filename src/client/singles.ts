// The caller's side of single sends, for the library, the look-alike and the server alike.
import { readOptions } from '../contract/declare.js';
import { errorFromJson, invalid, isRefusal, type PushpaceError } from '../contract/errors.js';
import type { EventSource, ServiceEvent } from '../contract/events.js';
import {
  type CheckedSendOptions,
  type Fate,
  type NumberedRequest,
  type Receipt,
  type SendOptions,
  type SingleRequest,
  type SingleResult,
  type SingleSendClient,
  sendOptions,
  UnfinishedSendError,
} from '../contract/singles.js';
import type { TargetKind } from '../contract/states.js';
import { checkTarget, parseMessage } from '../message/check/parse.js';
import { normalLane } from '../policy/lanes.js';
import { within } from '../runtime/waiting.js';
import { SendSpan } from './tracing.js';

export const checkSendOptions = (options: object) => readOptions('an option of a send', sendOptions, options);

/** Throws `invalid-input`, naming the field or option. */
export const checkSingle = (input: unknown, options: SendOptions) => toRequest(input, checkSendOptions(options));

/** Options that have been checked, and those that only an interface can set. */
export type SendTerms = CheckedSendOptions & Pick<SingleRequest, 'retryWindowMs' | 'waitsForRoom'>;

/** As `checkSingle`, with options that have been checked. */
export function toRequest(input: unknown, options: SendTerms): SingleRequest {
  const { message, target, validateOnly } = parseMessage(input);
  if (!target) throw invalid('message needs a target: one of token, fid, topic or condition');
  const { priority, expires, dryRun, ...others } = options;
  return {
    kind: target.kind,
    target: target.target,
    message: JSON.stringify(message),
    lane: priority ?? normalLane,
    laneIsDefault: priority === undefined,
    expiresMs: expires,
    dryRun: validateOnly || dryRun,
    ...others,
  };
}

/** Checks and serialises one message, and returns what makes its request for each target. */
export function toMulticast(content: object, options: SendTerms) {
  const shared = toRequest({ ...content, token: 'any' }, options);
  return (target: unknown, kind: TargetKind = 'token'): SingleRequest => ({
    ...shared,
    kind,
    target: checkTarget(kind, target),
  });
}

export type Answer =
  | { kind: 'stored'; receipt: Receipt }
  | { kind: 'settled'; receipt: Receipt; result: SingleResult }
  | { kind: 'failed'; error: unknown };

/** One function may serve many sends, which it tells apart by their numbers. */
export type OnAnswer = (answer: Answer, number: number) => void;

/** The error for a caller who gets no outcome. */
export type ErrorFor = (fate: Fate) => unknown;

interface PendingSend {
  readonly request: NumberedRequest;
  /** What its caller waits for. */
  until: 'stored' | 'settled';
  /** Absent once it has been called. */
  onAnswer: OnAnswer | undefined;
  receipt: Receipt | undefined;
  readonly span: SendSpan | undefined;
}

export interface SingleSendsHooks {
  /** `unanswered` or `unfinished` has left zero, or gone down. */
  onChange(): void;
  /** A message has settled. A repeat of its key is not told again. */
  onSettled(request: SingleRequest, result: SingleResult): void;
}

/** A batch is one message between threads and part of one commit, so it is kept short. */
const maxPerBatch = 500;
/** How long a caller waits for its withdrawal to be recorded, before it is told `unsure`. */
const withdrawalLimitMs = (messages: number) => 3000 + messages / 20;

/**
 * Numbers requests, hands those of one turn of the event loop to the service together, and gives each caller one
 * answer. It decides nothing: the service admits or refuses, and callers choose when to `release` or `withdraw`.
 *
 *   add → in the batch → handed over → stored → settled
 *                             ↘ refused
 *
 * With `hooks`, or while it is traced, a message is followed until it settles even if its caller only waited for it to be stored.
 */
export class SingleSends {
  readonly #pending = new Map<number, PendingSend>();
  #batch: NumberedRequest[] = [];
  #nextNumber = 0;
  #unanswered = 0;
  readonly #client: SingleSendClient;
  readonly #hooks: SingleSendsHooks | undefined;

  constructor(client: SingleSendClient & EventSource, hooks?: SingleSendsHooks) {
    this.#client = client;
    this.#hooks = hooks;
    client.listen((event) => this.#hear(event));
  }

  /** Whether or not their callers still wait. It is zero only when there is nothing left to hear. */
  get unfinished(): number {
    return Math.max(this.#pending.size, this.#unanswered);
  }

  /** How many callers still wait. */
  get unanswered(): number {
    return this.#unanswered;
  }

  /** Takes the request over, and returns its number. `onAnswer` is called once, and never before this returns. */
  add(request: SingleRequest, until: PendingSend['until'], onAnswer: OnAnswer): number {
    const numbered = request as NumberedRequest;
    numbered.number = this.#nextNumber++;
    const span = SendSpan.start(request);
    this.#pending.set(numbered.number, { request: numbered, until, onAnswer, receipt: undefined, span });
    this.#batch.push(numbered);
    if (this.#batch.length === 1) setImmediate(() => this.#handOver());
    this.#unanswered++;
    if (this.#unanswered === 1) this.#hooks?.onChange();
    return numbered.number;
  }

  /** The caller no longer waits for the outcome, and is answered as soon as its message is stored. */
  release(number: number): void {
    const send = this.#pending.get(number);
    if (!send) return;
    send.until = 'stored';
    if (send.receipt) this.#answerStored(send, send.receipt);
  }

  /**
   * Fails those of these callers who still wait, after withdrawing their messages as far as that can be done. A stored
   * message with a key stays, since other callers may have been promised it.
   */
  async withdraw(numbers: Iterable<number>, errorFor: ErrorFor): Promise<void> {
    const all = [...numbers];
    const firstInBatch = this.#batch[0]?.number ?? this.#nextNumber;
    const notStored = this.#waiting(all).filter(({ receipt }) => !receipt);
    const inBatch = notStored.map(numberOf).filter((number) => number >= firstInBatch);
    const handedOver = notStored.map(numberOf).filter((number) => number < firstInBatch);
    if (inBatch.length > 0) this.#fail(inBatch, errorFor('unsent'));
    await Promise.all([this.#withdrawStored(all, errorFor), this.#recall(handedOver, errorFor)]);
    this.#hooks?.onChange();
  }

  /** As `withdraw`, for everyone who waits. */
  withdrawAll(errorFor: ErrorFor): Promise<void> {
    // Only the service knows whether a key was taken before, and its caller must not be told that it was not.
    this.#handOver();
    return this.withdraw(this.#pending.keys(), errorFor);
  }

  /** Stops following the messages whose callers have had their answers. They stay in the store. */
  forgetAnswered(): void {
    for (const [number, { onAnswer, span }] of this.#pending) {
      if (onAnswer) continue;
      this.#pending.delete(number);
      span?.left();
    }
  }

  #handOver(): void {
    const requests = this.#batch.filter(({ number }) => this.#pending.has(number));
    this.#batch = [];
    for (let from = 0; from < requests.length; from += maxPerBatch) {
      const batch = requests.slice(from, from + maxPerBatch);
      this.#client.sendSingles(batch).catch((error: PushpaceError) => {
        const numbers = batch.map(({ number }) => number);
        const notStored = this.#waiting(numbers).filter(({ receipt }) => !receipt);
        this.#fail(notStored.map(numberOf), isRefusal(error) ? error : new UnfinishedSendError(error, 'unsure'));
        this.#hooks?.onChange();
      });
    }
  }

  #hear(event: ServiceEvent): void {
    if (event.type === 'singles-stored') {
      for (const [index, number] of event.numbers.entries()) this.#stored(number, event.receipts[index] as Receipt);
    } else if (event.type === 'singles-settled') {
      for (const [index, number] of event.numbers.entries()) this.#settled(number, event.results[index]);
    } else if (event.type === 'singles-refused') {
      const error = errorFromJson(event.error);
      const isInterruption = error.code === 'halted' || error.code === 'closed';
      if (event.maybeStored) this.#fail(event.numbers, new UnfinishedSendError(error, 'unsure'));
      else this.#fail(event.numbers, isInterruption ? new UnfinishedSendError(error, 'unsent') : error);
    } else return;
    this.#hooks?.onChange();
  }

  #stored(number: number, receipt: Receipt): void {
    const send = this.#pending.get(number);
    if (!send) return;
    send.receipt = receipt;
    send.span?.stored(receipt);
    // A million may be pending, and the store has their bodies now.
    send.request.message = '';
    if (send.until === 'stored') this.#answerStored(send, receipt);
  }

  #answerStored(send: PendingSend, receipt: Receipt): void {
    if (!this.#hooks && !send.span) this.#pending.delete(numberOf(send));
    this.#answer(send, { kind: 'stored', receipt });
  }

  #settled(number: number, ending: Omit<SingleResult, 'id'> | undefined): void {
    const send = this.#pending.get(number);
    if (!send) return;
    const { receipt } = send;
    if (!receipt || !ending) throw new Error(`The service settled request ${number} without a receipt or a result`);
    this.#pending.delete(number);
    const result = { id: receipt.id, ...ending };
    send.span?.settled(result);
    this.#answer(send, { kind: 'settled', receipt, result });
    if (!receipt.repeat) this.#hooks?.onSettled(send.request, result);
  }

  #fail(numbers: number[], error: unknown): void {
    for (const send of this.#waiting(numbers)) {
      this.#pending.delete(numberOf(send));
      this.#answer(send, { kind: 'failed', error });
    }
  }

  #answer(send: PendingSend, answer: Answer): void {
    const { onAnswer } = send;
    if (!onAnswer) return;
    send.onAnswer = undefined;
    this.#unanswered--;
    if (answer.kind === 'failed') send.span?.failed(answer.error);
    onAnswer(answer, numberOf(send));
  }

  /** The sends with these numbers whose callers have had no answer. */
  #waiting(numbers: number[]): PendingSend[] {
    return numbers.flatMap((number) => this.#pending.get(number) ?? []).filter(({ onAnswer }) => onAnswer);
  }

  async #recall(numbers: number[], errorFor: ErrorFor): Promise<void> {
    if (numbers.length === 0) return;
    const fateIfNotStored = await this.#client.recallSingles(numbers).then(
      (): Fate => 'unsent',
      (): Fate => 'unsure',
    );
    const withdrawal = this.#withdrawStored(numbers, errorFor);
    this.#fail(numbers, errorFor(fateIfNotStored));
    await withdrawal;
  }

  /** Stops following them at once, so that a message that is cancelled gives its caller no outcome. */
  async #withdrawStored(numbers: number[], errorFor: ErrorFor): Promise<void> {
    const spared: number[] = [];
    const byId = new Map<string, PendingSend>();
    for (const send of this.#waiting(numbers)) {
      const { receipt, request } = send;
      if (!receipt) continue;
      if (request.key !== undefined && !request.dryRun) spared.push(request.number);
      else {
        this.#pending.delete(request.number);
        byId.set(receipt.id, send);
      }
    }
    if (spared.length > 0) this.#fail(spared, errorFor('queued'));
    if (byId.size === 0) return;

    const ids = [...byId.keys()];
    const unsure = new Set(
      (await within(withdrawalLimitMs(ids.length), this.#client.withdraw(ids, 'withdrawn'))) ?? ids,
    );
    const errors = { withdrawn: errorFor('withdrawn'), unsure: errorFor('unsure') };
    for (const [id, send] of byId)
      this.#answer(send, { kind: 'failed', error: unsure.has(id) ? errors.unsure : errors.withdrawn });
  }
}

const numberOf = ({ request }: PendingSend) => request.number;
