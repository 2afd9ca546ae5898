import { parseDurationMs } from './duration.js';
import { invalid } from './errors.js';
import { lanes } from './states.js';
import { numberIn, oneOf, text } from './values.js';

export const readRate = numberIn(0.001, 1e9);
export const readLane = (value: unknown) => lanes.indexOf(oneOf(lanes)(value));

export function readName(value: unknown): string {
  if (/^[\p{L}\p{N}][^\p{C}/\\]{0,199}$/u.test(text(value))) return text(value);
  throw invalid('must start with a letter or digit, and have at most 200 characters, with no slash');
}

/** FCM keeps nothing for longer than 28 days. */
export function readSpanMs(value: unknown): number {
  const ms = parseDurationMs(value);
  if (ms <= 0 || ms > 28 * 24 * 60 * 60_000) throw invalid('must be more than 0s and at most 28d');
  return ms;
}
