import { randomUUID } from 'node:crypto';
import type { EventType, ServiceEvent } from '../../contract/events.js';
import type { Api } from '../../contract/rest/api.js';
import { maxSendsPerCall, type ThinCall, type ThinReply } from '../../contract/rest/thin.js';
import type { NumberedId, NumberedRequest, Receipt, SingleEvent, SingleResult } from '../../contract/singles.js';
import type { Halt } from '../../contract/states.js';
import { Outage } from './outage.js';

type Ending = Omit<SingleResult, 'id'>;

interface Send {
  request: NumberedRequest;
  receipt: Receipt | undefined;
  /** A poll's reply may overtake an offer's. */
  earlyResult: Ending | undefined;
  /** Its result may have been lost before its receipt came. */
  followOnceStored: boolean;
}

/** With no result to wait for, a poll is not held, since that would keep the process alive. */
const idleGapMs = 500;
/** A load balancer may give every poll to another server, and none of those is held either. */
const newSessionGapMs = 50;

/**
 * Hears a server for a thin client. It polls the server while it has unfinished sends or listeners, and tells what it hears in the
 * order that a local service would: a halt first, and a receipt before its result.
 *
 * The server keeps nothing about a client that it cannot lose. When its session is a new one, or a reply has been lost,
 * the next polls name every stored send again by its id.
 */
export class Session {
  readonly #client = randomUUID();
  #types: EventType[] = [];
  #id: string | undefined;
  #halt: Halt | undefined;
  /** By number, from their first offer to their end. */
  readonly #sends = new Map<number, Send>();
  #storedCount = 0;
  /** The numbers of stored sends that the server may not be following. */
  #toFollow: number[] = [];
  #state: 'resting' | 'polling' | 'closed' = 'resting';
  #timer: NodeJS.Timeout | undefined;
  #listening: Promise<void> = Promise.resolve();
  readonly #outage: Outage;
  readonly #api: Api;
  readonly #emit: (event: ServiceEvent) => void;

  constructor(api: Api, emit: (event: ServiceEvent) => void) {
    this.#api = api;
    this.#emit = emit;
    this.#outage = new Outage(emit);
  }

  /** What every call says of its client. A failing store always matters, as it ends the wait for results. */
  get call(): ThinCall {
    return { client: this.#client, types: [...this.#types, 'store-failed'] };
  }

  /** Resolves once the server knows which events are wanted, or has failed to answer. */
  get listening(): Promise<void> {
    return this.#listening;
  }

  listenFor(types: EventType[]): void {
    this.#types = types;
    // Listeners are added several at a time.
    this.#listening = this.#listening.then(() => (this.#types === types ? this.catchUp() : undefined));
  }

  /** Hears what the server has to tell now, if it can be reached. */
  async catchUp(): Promise<void> {
    if (!this.#isInterested) return;
    // The regular polls meet the same failure, and report it.
    await this.#poll(false).catch(() => {});
    this.#schedule();
  }

  /** These are about to be offered. */
  expect(requests: readonly NumberedRequest[]): void {
    for (const request of requests)
      if (!this.#sends.has(request.number))
        this.#sends.set(request.number, {
          request,
          receipt: undefined,
          earlyResult: undefined,
          followOnceStored: false,
        });
    if (!this.#timer) this.#schedule();
  }

  forget(number: number): void {
    if (this.#sends.get(number)?.receipt) this.#storedCount--;
    this.#sends.delete(number);
  }

  forgetIds(ids: readonly string[]): void {
    const gone = new Set(ids);
    for (const [number, { receipt }] of this.#sends)
      if (receipt && !receipt.repeat && gone.has(receipt.id)) this.forget(number);
  }

  /** Tells all that is in a reply but its refusals, which are the offer's to judge. */
  hear({ session, halt, hearsAll, events }: ThinReply): void {
    if (session !== this.#id) this.#followAllAgain();
    this.#id = session;
    this.#setHalt(halt);
    for (const event of events) {
      if (event.type === 'singles-stored') this.#stored(event, hearsAll);
      else if (event.type === 'singles-settled') this.#settled(event.numbers, event.results, hearsAll);
      else if (event.type !== 'singles-refused') this.#emit(event);
    }
  }

  close(): void {
    this.#state = 'closed';
    clearTimeout(this.#timer);
  }

  get #isInterested(): boolean {
    return this.#state !== 'closed' && (this.#sends.size > 0 || this.#types.length > 0);
  }

  #setHalt(halt: Halt | undefined): void {
    const changed = halt?.reason !== this.#halt?.reason;
    this.#halt = halt;
    if (changed) this.#emit(halt ? { type: 'halted', ...halt } : { type: 'recovered' });
  }

  #stored(event: Extract<SingleEvent, { type: 'singles-stored' }>, hearsAll: boolean): void {
    const early = new Map<number, Ending>();
    for (const [index, number] of event.numbers.entries()) {
      const send = this.#sends.get(number);
      if (!send) continue;
      send.receipt = event.receipts[index];
      this.#storedCount++;
      if (send.followOnceStored) this.#toFollow.push(number);
      if (send.earlyResult) early.set(number, send.earlyResult);
    }
    this.#emit(event);
    this.#settled([...early.keys()], [...early.values()], hearsAll);
    this.#schedule();
  }

  #settled(allNumbers: number[], allResults: Ending[], hearsAll: boolean): void {
    const numbers: number[] = [];
    const results: Ending[] = [];
    for (const [index, number] of allNumbers.entries()) {
      const send = this.#sends.get(number);
      const result = allResults[index] as Ending;
      if (!send) continue;
      if (!send.receipt) {
        send.earlyResult = result;
        continue;
      }
      // A send key is not told of other callers' dead tokens, so its own are read from their results.
      if (result.outcome === 'dead' && !hearsAll && !send.receipt.repeat) this.#tellDead(send.request, result);
      this.forget(number);
      numbers.push(number);
      results.push(result);
    }
    if (numbers.length > 0) this.#emit({ type: 'singles-settled', numbers, results });
  }

  #tellDead({ target }: NumberedRequest, { reason }: Ending): void {
    this.#emit({ type: 'dead', tokens: [{ target, reason: reason as string, atMs: Date.now() }] });
  }

  #followAllAgain(): void {
    this.#toFollow = [];
    for (const [number, send] of this.#sends) {
      if (send.receipt) this.#toFollow.push(number);
      else send.followOnceStored = true;
    }
  }

  /** The timer lets the process exit between two polls, unless the caller's own work keeps it alive. */
  #schedule(minGapMs = 0): void {
    if (this.#state !== 'resting') return;
    clearTimeout(this.#timer);
    const gapMs = this.#storedCount > 0 ? minGapMs : idleGapMs;
    this.#timer = this.#isInterested ? setTimeout(() => void this.#pollRegularly(), gapMs).unref() : undefined;
  }

  async #pollRegularly(): Promise<void> {
    this.#timer = undefined;
    if (!this.#isInterested) return;
    this.#state = 'polling';
    const idBefore = this.#id;
    try {
      await this.#poll(this.#storedCount > 0);
      this.#outage.end();
    } catch (error) {
      if (this.#isInterested) await this.#outage.failed(error);
    }
    if (this.#state === 'polling') this.#state = 'resting';
    this.#schedule(this.#id === idBefore ? 0 : newSessionGapMs);
  }

  async #poll(waitsForResults: boolean): Promise<void> {
    const follow = this.#toFollow.splice(-maxSendsPerCall).flatMap((number): NumberedId[] => {
      const receipt = this.#sends.get(number)?.receipt;
      return receipt ? [{ number, id: receipt.id }] : [];
    });
    const holdFor = waitsForResults && this.#toFollow.length === 0 ? this.#id : undefined;
    const reply = await this.#api.pollEvents({ ...this.call, follow, holdFor }).catch((error: unknown) => {
      // The reply that was lost may have held any send's result.
      this.#id = undefined;
      throw error;
    });
    this.hear(reply);
  }
}
