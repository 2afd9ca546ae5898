import type { Person } from './judge/evidence.js';
import { offsetsMinutes } from './judge/schedule.js';

/** People by number. Ranges overlap, so that one person gets several messages. */
export interface Range {
  first: number;
  count: number;
}

/** One person in `every` has a token with this start, which gives it a fate in the emulator. */
const badTokens = [
  { prefix: 'dead-', every: 7 },
  { prefix: 'malformed-', every: 23 },
  { prefix: 'other-project-', every: 29 },
  { prefix: 'bad-apns-key-', every: 31 },
];

export function person(number: number, withBadTokens: boolean): Person {
  const bad = withBadTokens ? badTokens.find(({ every }) => number % every === 3) : undefined;
  return {
    token: `${bad?.prefix ?? ''}t${number}`,
    offsetMinutes: offsetsMinutes[number % 4 === 0 ? 1 : 0],
    plan: number % 3 === 0 ? 'free' : 'pro',
  };
}

export const peopleIn = ({ first, count }: Range, withBadTokens: boolean): Person[] =>
  Array.from({ length: count }, (_, index) => person(first + index, withBadTokens));

export const userIdOf = (token: string): string => `user-of-${token}`;
