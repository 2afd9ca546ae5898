/** Each bucket's inclusive upper bound, as Prometheus's `le`. One more bucket holds whatever is slower. */
export const latencyBoundsMs: readonly number[] = [
  5, 10, 25, 50, 75, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2500, 5000, 10_000, 15_000,
];

/** A count for each bucket, not cumulative. A plain array, so it crosses threads and JSON as it is. */
export type Histogram = number[];

export function emptyHistogram(): Histogram {
  return new Array<number>(latencyBoundsMs.length + 1).fill(0);
}

export function record(histogram: Histogram, latencyMs: number): void {
  let bucket = 0;
  while (bucket < latencyBoundsMs.length && latencyMs > (latencyBoundsMs[bucket] as number)) bucket++;
  histogram[bucket] = (histogram[bucket] as number) + 1;
}

/** The sum of two histograms. Neither is changed. */
export function merge(a: readonly number[], b: readonly number[]): Histogram {
  return emptyHistogram().map((_, bucket) => (a[bucket] ?? 0) + (b[bucket] ?? 0));
}

/** How many were recorded, or how many of them were slower than `overMs`, which must be one of the bounds. */
export function countOf(histogram: readonly number[], overMs = 0): number {
  let count = 0;
  for (let bucket = latencyBoundsMs.indexOf(overMs) + 1; bucket < histogram.length; bucket++) {
    count += histogram[bucket] as number;
  }
  return count;
}

/**
 * The latency that `fraction` (0.95 for p95) of the requests stayed within; 0 when there were none. An estimate inside
 * a bucket, but always on the right side of every bound, and never more than the last.
 */
export function percentile(histogram: readonly number[], fraction: number): number {
  let rank = countOf(histogram) * fraction;
  if (rank === 0) return 0;
  let lowerMs = 0;
  for (const [bucket, upperMs] of latencyBoundsMs.entries()) {
    const count = histogram[bucket] ?? 0;
    if (rank <= count) return lowerMs + ((upperMs - lowerMs) * rank) / count;
    rank -= count;
    lowerMs = upperMs;
  }
  return lowerMs;
}
