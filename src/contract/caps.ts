// Frequency caps: how many messages one person may get.
import { type OptionsOf, operation, option } from './declare.js';
import { type Duration, parseDurationMs } from './duration.js';
import { invalid } from './errors.js';
import * as kinds from './kinds.js';

/** At most `max` messages for each person in any `perMs`. A project has one for each category and period. */
export interface FrequencyCap {
  /** Null for one that counts all the messages that have a category, together. */
  category: string | null;
  max: number;
  perMs: number;
}

/** A message that has used part of a person's allowance. */
export interface CountedMessage {
  /** Null for a single send. */
  campaign: string | null;
  /** A single send's own id. */
  id?: string;
  category: string;
  /** The ISO time from which it counts. */
  at: string;
}

/** Where one person stands under one cap. */
export interface Allowance {
  /** A user id, or a device that has none. */
  who: string;
  cap: FrequencyCap;
  /** The newest first. */
  usedBy: CountedMessage[];
  /** The ISO time until which the cap lets nothing more through. Null if there is room now. */
  fullUntil: string | null;
}

export const maxCaps = 100;

const period = kinds.textOf((value) => {
  const ms = Math.round(parseDurationMs(value));
  if (ms < 1000 || ms > 366 * 24 * 60 * 60_000) throw invalid('must be from 1s to 366d');
  return ms;
});

// biome-ignore format: one option a line
export const capOptions = {
  /** Without it, the cap is on all the messages that have a category, together. */
  category: option('--category <name>', kinds.category, 'for this category alone (default: for all categories together)'),
  max: { ...option('--max <n>', kinds.wholeNumber(1, 1000), 'most messages for each person'), required: true },
  /** The rolling period, such as `24h` or `7d`. */
  per: { ...option<Duration, number>('--per <duration>', period, 'in any period this long, such as 24h'), required: true },
};

// biome-ignore format: one option a line
export const capFilter = {
  /** Without it, the caps on all categories together. */
  category: option('--category <name>', kinds.category, "this category's caps (default: those on all categories together)"),
  per: option<Duration, number>('--per <duration>', period, 'only the one with this period'),
};

export interface CapOptions extends OptionsOf<typeof capOptions> {
  max: number;
  per: Duration;
}
export interface CapFilter extends OptionsOf<typeof capFilter> {}

export interface CapSet {
  cap: FrequencyCap;
  /** A note on a new category that is close to one in use. */
  warnings: string[];
}

export const capOperations = {
  /**
   * Replaces any with the same category and period. It first counts the earlier messages that the store still has, and
   * sets nothing if it is stopped before that is done. Resolves once every worker keeps to it.
   */
  setCap: operation<(cap: CapOptions) => Promise<CapSet>>({
    route: 'PUT /api/caps',
    summary: 'Limit how many messages each person gets',
    scope: 'admin',
    changes: true,
    options: capOptions,
  }),
  caps: operation<() => Promise<FrequencyCap[]>>({
    route: 'GET /api/caps',
    summary: 'The frequency caps',
    scope: ['read', 'campaigns'],
    changes: false,
    replyField: 'caps',
  }),
  /** Resolves with those removed. Throws `not-found` if there are none. */
  removeCaps: operation<(which?: CapFilter) => Promise<FrequencyCap[]>>({
    route: 'DELETE /api/caps',
    summary: 'Remove frequency caps',
    scope: 'admin',
    changes: true,
    options: capFilter,
    replyField: 'removed',
  }),
};
