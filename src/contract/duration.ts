import parse from 'parse-duration';
import { invalid } from './errors.js';

/** A length of time with its unit, such as `90s`, `5m` or `1h30m`. */
export type Duration = string;

const amountsWithUnits = /^(\d+(\.\d+)?\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*)+$/;

/** A bare number is refused: FCM's own fields count in seconds, and the Admin SDK's in milliseconds. */
export function parseDurationMs(value: unknown): number {
  const text = String(value).trim().toLowerCase();
  if (text === '0') return 0;
  // To many people, a capital M is a month.
  const ms = amountsWithUnits.test(text) && !/\d\s*M\b/.test(String(value)) ? parse(text) : null;
  if (ms === null)
    throw invalid(`"${String(value)}" is not a duration: give a number and a unit, such as 90s, 5m or 2h`);
  return ms;
}
