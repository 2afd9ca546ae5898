import type { LocalClient } from '../../client/local.js';
import { PushpaceError } from '../../contract/errors.js';
import type { EventType, ServiceEvent } from '../../contract/events.js';
import type { ThinCall, ThinPoll, ThinReply } from '../../contract/rest/thin.js';
import type { NumberedId, NumberedRequest, Receipt, SingleEvent, SingleResult } from '../../contract/singles.js';
import type { Halt } from '../../contract/states.js';
import { limits } from '../limits.js';
import { Session } from './session.js';

/** `hearsAll` is false for a key that may only send. */
type Keyed<Call> = Call & { hearsAll: boolean };

/** The answers to one offer, under the client's numbers. */
interface Offer {
  stored: Extract<SingleEvent, { type: 'singles-stored' }>;
  /** By the service's event. */
  refused: Map<SingleEvent, SingleEvent>;
}

/** Where the answers to one of the service's numbers go. */
interface Route {
  session: Session;
  number: number;
  /** Absent once the send is stored. */
  offer: Offer | undefined;
}

/** These tell of nobody's messages or devices. */
const typesForSenders: EventType[] = ['throttled', 'store-failed'];
const sweepEveryMs = 5000;

/**
 * Passes thin clients' sends to one project's service, and the answers back. It changes only their numbers, since each
 * client counts for itself. Whether a send was stored is the reply to its offer, and its result waits in the client's
 * session for a poll.
 */
export class ThinRelay {
  /** By client. The one that polled longest ago is first. */
  readonly #sessions = new Map<string, Session>();
  readonly #routes = new Map<number, Route>();
  /** It counts down, because the server's `SingleSends` counts up from 0 on the same service. */
  #nextNumber = -1;
  #halt: Halt | undefined;
  #reportsOutcomes = false;
  readonly #sweeper = setInterval(() => this.#sweep(), sweepEveryMs).unref();
  readonly #service: LocalClient;

  constructor(service: LocalClient) {
    this.#service = service;
    service.listen((event) => this.#hear(event));
  }

  /** Takes the requests over. Their numbers are the client's. */
  async offer(call: Keyed<ThinCall>, requests: NumberedRequest[]): Promise<ThinReply> {
    this.#checkRoom(requests.length);
    const session = await this.#sessionFor(call);
    const offer: Offer = { stored: { type: 'singles-stored', numbers: [], receipts: [] }, refused: new Map() };
    for (const request of requests) {
      request.origin = { client: call.client, number: request.number };
      request.number = this.#addRoute({ session, number: request.number, offer });
    }
    await this.#service.sendSingles(requests);
    return this.#reply(call, session, [offer.stored, ...offer.refused.values()]);
  }

  async poll(call: Keyed<ThinPoll>): Promise<ThinReply> {
    const session = await this.#sessionFor(call);
    session.polledAtMs = performance.now();
    this.#sessions.delete(call.client);
    this.#sessions.set(call.client, session);
    await this.#follow(session, call.follow);
    const events = await session.take(call.holdFor === session.id ? limits.thinHoldMs : 0);
    return this.#reply(call, session, events);
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  #reply({ hearsAll }: Keyed<ThinCall>, session: Session, events: ServiceEvent[]): ThinReply {
    return { session: session.id, hearsAll, halt: this.#halt, events };
  }

  async #sessionFor({ client, types, hearsAll }: Keyed<ThinCall>): Promise<Session> {
    const session = this.#sessions.get(client) ?? new Session();
    this.#sessions.set(client, session);
    const [oldest] = this.#sessions.keys();
    if (oldest !== undefined && this.#sessions.size > limits.thinSessions) this.#sessions.delete(oldest);
    session.types = hearsAll ? types : types.filter((type) => typesForSenders.includes(type));
    if (session.types.includes('outcomes')) await this.#reportOutcomes(true);
    return session;
  }

  async #follow(session: Session, all: NumberedId[]): Promise<void> {
    const sends = all.filter(({ number }) => !session.following.has(number));
    if (sends.length === 0) return;
    this.#checkRoom(sends.length);
    const watched = sends.map(({ number, id }) => ({
      id,
      number: this.#addRoute({ session, number, offer: undefined }),
    }));
    for (const { number } of sends) session.following.add(number);
    try {
      await this.#service.watchSingles(watched);
    } catch (error) {
      for (const { number } of watched) this.#routes.delete(number);
      for (const { number } of sends) session.following.delete(number);
      throw error;
    }
  }

  #checkRoom(more: number): void {
    if (this.#routes.size + more > limits.thinSends)
      throw new PushpaceError(
        'backlog-full',
        `Thin clients wait for ${limits.thinSends} sends already. Try again later`,
      );
  }

  #addRoute(route: Route): number {
    const number = this.#nextNumber--;
    this.#routes.set(number, route);
    return number;
  }

  #hear(event: ServiceEvent): void {
    switch (event.type) {
      case 'singles-stored':
        for (const [index, number] of event.numbers.entries()) this.#stored(number, event.receipts[index] as Receipt);
        return;
      case 'singles-refused':
        for (const number of event.numbers) this.#refused(number, event);
        return;
      case 'singles-settled':
        for (const [index, number] of event.numbers.entries()) {
          const route = this.#takeRoute(number);
          route?.session.addResult(route.number, event.results[index] as SingleResult);
        }
        return;
      case 'halted':
        return this.#setHalt({ reason: event.reason, detail: event.detail });
      case 'recovered':
        return this.#setHalt(undefined);
      default:
        for (const session of this.#sessions.values()) if (session.types.includes(event.type)) session.add(event);
    }
  }

  #stored(number: number, receipt: Receipt): void {
    const route = this.#routes.get(number);
    if (!route?.offer) return;
    route.offer.stored.numbers.push(route.number);
    route.offer.stored.receipts.push(receipt);
    route.offer = undefined;
    route.session.following.add(route.number);
  }

  #refused(number: number, event: SingleEvent): void {
    const route = this.#takeRoute(number);
    if (!route?.offer) return;
    const own = route.offer.refused.get(event) ?? { ...event, numbers: [] as number[] };
    own.numbers.push(route.number);
    route.offer.refused.set(event, own);
  }

  #takeRoute(number: number): Route | undefined {
    const route = this.#routes.get(number);
    this.#routes.delete(number);
    return route;
  }

  #setHalt(halt: Halt | undefined): void {
    this.#halt = halt;
    for (const session of this.#sessions.values()) session.wake();
  }

  /** Forgets the sessions of clients that are gone or far behind, so that none can hold up sending or fill the memory. */
  #sweep(): void {
    const nowMs = performance.now();
    for (const [client, { polledAtMs, size }] of this.#sessions)
      if (nowMs - polledAtMs > limits.thinSessionKeptMs || size > limits.thinEvents) this.#sessions.delete(client);
    const wanted = [...this.#sessions.values()].some(({ types }) => types.includes('outcomes'));
    // It fails only once the service has ended, when there is nothing left to report.
    this.#reportOutcomes(wanted).catch(() => {});
  }

  async #reportOutcomes(on: boolean): Promise<void> {
    if (on === this.#reportsOutcomes) return;
    this.#reportsOutcomes = on;
    await this.#service.reportOutcomes(on);
  }
}
