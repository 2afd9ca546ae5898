/** Half a second holds too few requests, and too uneven a number of the gate's ticks, to give a steady figure. */
const windowMs = 3000;

interface Interval {
  fromMs: number;
  toMs: number;
  count: number;
}

/** A rate over the last few seconds, from counts that each cover an interval. */
export class RecentRate {
  #intervals: Interval[] = [];

  /** Returns the count a second, up to the interval's end. One that begins when the last did takes its place. */
  add(latest: Interval): number {
    const sinceMs = latest.toMs - windowMs;
    this.#intervals = this.#intervals.filter(({ fromMs, toMs }) => toMs > sinceMs && fromMs < latest.fromMs);
    this.#intervals.push(latest);
    let total = 0;
    for (const { fromMs, toMs, count } of this.#intervals)
      total += fromMs < sinceMs ? (count * (toMs - sinceMs)) / (toMs - fromMs) : count;
    return total / (windowMs / 1000);
  }
}
