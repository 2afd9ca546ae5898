import { type ByClass, byClass, minShares, type TrafficClass, trafficClasses } from './lanes.js';

/** A quarter of the fresh requests is a fifth of all requests. */
const retriesPerFresh = 0.25;
const maxRetryCredit = 20;
const probesPerFreshProbe = 4;
/** More than one turn can add, and little enough that a class that was held up does not then take over. */
const maxOwed = 500;
/** Urgent single sends give way only to a class that is owed this many requests, which takes a flood of them. */
const owedBeforeUrgentSingles = 10;
/** With rivals a turn is this part of the budget, so that one pass of the gate is shared too. */
const turnShare = 0.25;
const ranks = byClass<number>(({ rank }) => rank);

/** One queue that has rows to send. */
export interface Contender {
  readonly trafficClass: TrafficClass;
  readonly retry: boolean;
  /** The same for all of one campaign's queues, so that campaigns and not their queues are treated alike. */
  readonly campaign: object;
  /** Requests that it could send now. */
  ready(): number;
}

export interface Turn<T> {
  contender: T;
  requests: number;
}

/**
 * Decides whose requests pass the gate next, by three rules.
 *
 * 1. While fresh work waits, retries get a fifth of the requests.
 * 2. Traffic classes go by rank. But each request that is sent adds to what every waiting class is owed, at its minimum
 *    share, and a class that is owed a whole request goes first.
 * 3. Within a rank, the campaign that has been served least goes next. This is start-time fair queuing: a campaign that
 *    joins begins at its rank's virtual time, so it cannot claim for the time that it was away.
 */
export class Scheduler {
  readonly #owed = byClass(() => 0);
  /** The same kind of virtual time as within a rank, for the order in which classes are repaid. */
  #debtTime = 0;
  readonly #repaidUntil = byClass(() => 0);
  /** By rank: its virtual time, and that up to which each campaign has been served. */
  readonly #clocks = new Map<number, { time: number; served: WeakMap<object, number> }>();
  #retryCredit = 0;
  #probes = 0;

  /**
   * The next turn, of at most `budget` requests.
   * @param probing The requests are probes of an outage. Retries then go first, which leaves untried rows their whole
   * hour. Some probes are fresh all the same, or rows that always fail would keep the breaker open.
   * @param guaranteed The part of this process's requests that each class is sure of.
   */
  next<T extends Contender>(
    contenders: readonly T[],
    budget: number,
    probing: boolean,
    guaranteed: ByClass<number> = minShares,
  ): Turn<T> | undefined {
    const ready = contenders.filter((contender) => contender.ready() > 0);
    const rationed = !probing && ready.some(({ retry }) => !retry);
    const allowed = rationed && this.#retryCredit < 1 ? ready.filter(({ retry }) => !retry) : ready;
    if (allowed.length === 0) return undefined;

    const bestRank = allowed.reduce((best, one) => Math.min(best, ranks[one.trafficClass]), Number.POSITIVE_INFINITY);
    const overdue = this.#overdueClass(allowed, bestRank === ranks.urgentSingles);
    const rivals = allowed.filter(({ trafficClass }) =>
      overdue ? trafficClass === overdue : ranks[trafficClass] === bestRank,
    );
    const contender = this.#leastServed(probing ? this.#forProbe(rivals) : rivals);

    let requests = Math.min(contender.ready(), ready.length > 1 ? Math.ceil(budget * turnShare) : budget);
    if (overdue) requests = Math.min(requests, Math.floor(this.#owed[overdue]));
    if (contender.retry && rationed) requests = Math.min(requests, Math.floor(this.#retryCredit));

    if (!contender.retry) this.#retryCredit = Math.min(maxRetryCredit, this.#retryCredit + requests * retriesPerFresh);
    else if (rationed) this.#retryCredit -= requests;
    this.#updateOwed(contenders, contender.trafficClass, requests, guaranteed);
    this.#advanceClock(contender, requests, allowed);
    if (overdue) this.#advanceDebtClock(overdue, requests / guaranteed[overdue]);
    return { contender, requests };
  }

  /** When a rate limit leaves too little for all that is owed, classes share it in proportion to their guarantees. */
  #overdueClass(allowed: readonly Contender[], urgentSinglesWait: boolean): TrafficClass | undefined {
    const minOwed = urgentSinglesWait ? owedBeforeUrgentSingles : 1;
    let next: TrafficClass | undefined;
    for (const { trafficClass } of allowed) {
      if (this.#owed[trafficClass] < minOwed) continue;
      if (!next || this.#repaidUntil[trafficClass] < this.#repaidUntil[next]) next = trafficClass;
    }
    return next;
  }

  #advanceDebtClock(repaid: TrafficClass, weightedRequests: number): void {
    this.#debtTime = Math.max(this.#debtTime, this.#repaidUntil[repaid]);
    this.#repaidUntil[repaid] = this.#debtTime + weightedRequests;
  }

  /** A rank's time is that of its least served campaign, which an owed turn may have passed over. */
  #advanceClock(served: Contender, requests: number, allowed: readonly Contender[]): void {
    const clock = this.#clockOf(served);
    const startTime = this.timeOf(served);
    const peers = allowed.filter(({ trafficClass }) => ranks[trafficClass] === ranks[served.trafficClass]);
    clock.time = peers.reduce((least, peer) => Math.min(least, this.timeOf(peer)), startTime);
    clock.served.set(served.campaign, startTime + requests);
  }

  #forProbe<T extends Contender>(rivals: T[]): T[] {
    this.#probes++;
    const wantsRetry = this.#probes % probesPerFreshProbe !== 0;
    const preferred = rivals.filter(({ retry }) => retry === wantsRetry);
    return preferred.length > 0 ? preferred : rivals;
  }

  /** Of one campaign's queues, that of retries goes first, since they are already rationed. */
  #leastServed<T extends Contender>(rivals: T[]): T {
    return rivals.reduce((best, one) => {
      const lead = this.timeOf(one) - this.timeOf(best);
      return lead < 0 || (lead === 0 && one.retry && !best.retry) ? one : best;
    });
  }

  /** Within a rank, the contender with the lowest virtual time is served next. */
  timeOf(contender: Pick<Contender, 'trafficClass' | 'campaign'>): number {
    const { time, served } = this.#clockOf(contender);
    return Math.max(time, served.get(contender.campaign) ?? time);
  }

  #clockOf({ trafficClass }: Pick<Contender, 'trafficClass'>) {
    const clock = this.#clocks.get(ranks[trafficClass]) ?? { time: 0, served: new WeakMap() };
    this.#clocks.set(ranks[trafficClass], clock);
    return clock;
  }

  /** A class is owed its share even while it waits for a stream or a rate limit, or it could be starved of those. */
  #updateOwed(contenders: readonly Contender[], served: TrafficClass, requests: number, guaranteed: ByClass<number>) {
    for (const { name } of trafficClasses) {
      const waits = contenders.some(({ trafficClass }) => trafficClass === name);
      const change = requests * guaranteed[name] - (name === served ? requests : 0);
      this.#owed[name] = waits ? Math.min(maxOwed, Math.max(0, this.#owed[name] + change)) : 0;
    }
  }
}
