/** In order of priority. Code and store name a lane by its index. */
export const lanes = ['urgent', 'normal', 'bulk'] as const;
export type Lane = (typeof lanes)[number];
export const [urgentLane, normalLane, bulkLane] = [0, 1, 2];

/** What a waiting lane gets however busy the lanes above it are. */
export const minLaneShare = 0.05;
/** A quarter of the fresh requests is a fifth of all requests. */
const retriesPerFresh = 0.25;
const maxRetryCredit = 20;
const probesPerFreshProbe = 4;

export interface Contender {
  readonly lane: number;
  readonly retry: boolean;
  /** Shared by one campaign's contenders, so that campaigns and not their queues are treated alike. */
  readonly account: { served: number };
  /** Requests that it could send now. */
  ready(): number;
}

/** Decides whose requests pass the gate next. */
export class Scheduler {
  readonly #owed = lanes.map(() => 0);
  /** Each lane's virtual time, at which a campaign joins so that it cannot claim for the time it was away. */
  readonly #served = lanes.map(() => 0);
  #retryCredit = 0;
  #probes = 0;

  /**
   * The next turn, of at most `budget` requests. While `probing` an outage retries go first, which leaves untried rows
   * with their whole hour. Some probes are fresh all the same, or rows that always fail would keep the breaker open.
   */
  next<T extends Contender>(contenders: readonly T[], budget: number, probing: boolean): [T, number] | undefined {
    const ready = contenders.filter((contender) => contender.ready() > 0);
    const rationed = !probing && ready.some(({ retry }) => !retry);
    const allowed = rationed && this.#retryCredit < 1 ? ready.filter(({ retry }) => !retry) : ready;
    if (allowed.length === 0) return undefined;

    const waiting = lanes.map((_, lane) => allowed.some((contender) => contender.lane === lane));
    const starved = waiting.findIndex((waits, lane) => waits && (this.#owed[lane] ?? 0) >= 1);
    const lane = starved >= 0 ? starved : waiting.indexOf(true);
    const laneTime = this.#served[lane] ?? 0;
    const timeOf = ({ account }: T) => Math.max(account.served, laneTime);
    const probeIsRetry = probing && ++this.#probes % probesPerFreshProbe !== 0;
    const goesBefore = (a: T, b: T) =>
      probing && a.retry !== b.retry ? a.retry === probeIsRetry : (timeOf(a) - timeOf(b) || +b.retry - +a.retry) < 0;
    const chosen = allowed
      .filter((one) => one.lane === lane)
      .reduce((best, one) => (goesBefore(one, best) ? one : best));

    // With rivals a turn is a slice of the budget, so that one pass of the gate is shared too.
    let count = Math.min(chosen.ready(), ready.length > 1 ? Math.ceil(budget / 4) : budget);
    if (starved >= 0) count = Math.min(count, Math.floor(this.#owed[lane] ?? 0));
    if (chosen.retry && rationed) count = Math.min(count, Math.floor(this.#retryCredit));

    if (!chosen.retry) this.#retryCredit = Math.min(maxRetryCredit, this.#retryCredit + count * retriesPerFresh);
    else if (rationed) this.#retryCredit -= count;
    waiting.forEach((waits, other) => {
      const owed = this.#owed[other] ?? 0;
      this.#owed[other] = !waits
        ? 0
        : other > lane
          ? owed + count * minLaneShare
          : other === lane
            ? Math.max(0, owed - count)
            : owed;
    });
    this.#served[lane] = timeOf(chosen);
    chosen.account.served = timeOf(chosen) + count;
    return [chosen, count];
  }
}
