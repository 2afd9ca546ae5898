// Opt-outs: who must not be sent to.
import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';

export interface Suppression {
  /** It rises with each one added. Give it as `before` for the next page. */
  id: number;
  /** A target or a user id. */
  who: string;
  /** Null for one that covers everything. */
  category: string | null;
  /** The ISO time at which it was added. */
  at: string;
}

export interface SuppressionPage {
  /** The newest first. */
  suppressions: Suppression[];
  /** How many the project has, whatever the filter. */
  total: number;
}

export const suppressOptions = {
  /** Without it, the suppression is the one that covers everything. */
  category: option('--category <name>', kinds.category, 'for this category alone (default: for everything)'),
};

// biome-ignore format: one option a line
export const suppressionFilter = {
  who: option('--who <who>', kinds.who, 'only those of this target or user id'),
  category: option('--category <name>', kinds.category, 'only those for this category'),
  /** A suppression's id. */
  before: option('--before <id>', kinds.wholeNumber(1, Number.MAX_SAFE_INTEGER), 'only those older than the one with this id'),
  /** 100, unless given. */
  limit: option('--limit <n>', kinds.wholeNumber(1, 10_000), 'most suppressions (default: 100)'),
};

export interface SuppressOptions extends OptionsOf<typeof suppressOptions> {}
export interface SuppressionFilter extends OptionsOf<typeof suppressionFilter> {}

export const whoList = kinds.list(kinds.who, kinds.maxListItems);

export const suppressionOperations = {
  /** Each of `who` is a target or a user id. Resolves with how many were not suppressed already. */
  suppress: operation<(who: string[], options?: SuppressOptions) => Promise<number>>({
    route: 'POST /api/suppressions',
    summary: 'Stop sending to some targets or user ids',
    scope: 'admin',
    changes: true,
    args: { who: whoList },
    options: suppressOptions,
    large: true,
    replyField: 'added',
  }),
  /** Removes those that were added with the same `category`, or with none. Resolves with how many there were. */
  unsuppress: operation<(who: string[], options?: SuppressOptions) => Promise<number>>({
    route: 'POST /api/suppressions/remove',
    summary: 'Take back some suppressions',
    scope: 'admin',
    changes: true,
    args: { who: whoList },
    options: suppressOptions,
    large: true,
    replyField: 'removed',
  }),
  suppressions: operation<(filter?: SuppressionFilter) => Promise<SuppressionPage>>({
    route: 'GET /api/suppressions',
    summary: 'Suppressions, the newest first',
    scope: 'read',
    changes: false,
    options: suppressionFilter,
  }),
};
