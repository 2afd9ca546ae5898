// Summarising and printing measurements.

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function percentile(values, share) {
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil(values.length * share) - 1)];
}

export function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const medians = (runs) =>
  Object.fromEntries(Object.keys(runs[0]).map((label) => [label, median(runs.map((run) => run[label]))]));

export const perSecond = (count, ms) => (count * 1000) / ms;

export const formatNumber = (value) =>
  value.toLocaleString('en-US', Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

export function show(name, figures) {
  const parts = Object.entries(figures).map(([label, value]) => `${formatNumber(value)} ${label}`);
  console.log(`  ${name}: ${parts.join('; ')}`);
}
