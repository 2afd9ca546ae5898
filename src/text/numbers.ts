// Counts in a sentence.

/** `1,234,567` */
export function formatCount(count: number): string {
  // Adding zero turns a negative zero, which would print as -0, into a plain one.
  return Number.isFinite(count) ? (Math.round(count) + 0).toLocaleString('en-US') : '-';
}

/** `1 row`, `2,000 rows` */
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
