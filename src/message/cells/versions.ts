// How a cell is read as a version, in which 4.10 comes after 4.2.
import { invalid } from '../../contract/errors.js';
import { quoteCell } from './cells.js';
import { looksLikeDate } from './dates.js';

/** What follows the numbers, as in `4.2.0-beta` or `4.2 (311)`, is not compared. */
const version = /^v?(\d+(?:\.\d+)*)(?:[-+ _(a-z].*)?$/i;

/** Whether the text can be nothing but a version: it has three parts, or starts with a `v`. */
export function looksLikeVersion(text: string): boolean {
  return /^(v\d|\d+\.\d+\.\d)/i.test(text) && version.test(text) && !looksLikeDate(text);
}

function partsOf(text: string): number[] {
  const [, numbers] = version.exec(text.trim()) ?? [];
  if (!numbers || (/^\d+-/.test(text) && looksLikeDate(text)))
    throw invalid(`${quoteCell(text)} is not a version such as 4.10.0`);
  return numbers.split('.').map(Number);
}

/** Negative if the first is the earlier. Throws if either is no version. */
export function compareVersions(left: string, right: string): number {
  const [a, b] = [partsOf(left), partsOf(right)];
  for (let at = 0; at < Math.max(a.length, b.length); at++) {
    const order = (a[at] ?? 0) - (b[at] ?? 0);
    if (order !== 0) return order;
  }
  return 0;
}
