import fc from 'fast-check';
import { expect, test } from 'vitest';
import { countOf, emptyHistogram, latencyBoundsMs, merge, percentile, record } from '../../src/policy/histogram.js';

function histogramOf(latencies: number[]) {
  const histogram = emptyHistogram();
  for (const ms of latencies) record(histogram, ms);
  return histogram;
}

const latencies = fc.array(fc.integer({ min: 0, max: 2000 }), { minLength: 1, maxLength: 200 });

test('500 ms is within the limit, and anything more is over it', () => {
  expect(countOf(histogramOf([0, 499, 500, 500.01, 1e9]), 500)).toBe(2);
});

test('has a percentile when empty and when everything is slower than the last bound', () => {
  expect(percentile(emptyHistogram(), 0.95)).toBe(0);
  expect(percentile(histogramOf([1e9]), 0.95)).toBe(latencyBoundsMs.at(-1));
});

test('merging is the same as recording in one place', () => {
  fc.assert(
    fc.property(latencies, latencies, (a, b) => {
      expect(merge(histogramOf(a), histogramOf(b))).toEqual(histogramOf([...a, ...b]));
    }),
    { seed: 1 },
  );
});

test('p95 is on the same side of every bound as the true p95', () => {
  fc.assert(
    fc.property(latencies, (all) => {
      const exact = all.toSorted((a, b) => a - b)[Math.ceil(all.length * 0.95) - 1];
      const estimate = percentile(histogramOf(all), 0.95);
      for (const bound of latencyBoundsMs) expect(estimate > bound).toBe(exact > bound);
    }),
    { seed: 1 },
  );
});
