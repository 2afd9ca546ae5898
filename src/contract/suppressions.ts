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

/** What to know before adding some suppressions. */
export interface SuppressionPlan {
  /** The unfinished campaigns in which a user id would find nobody for certain, so that they may still send to them. */
  unreachable: string[];
  /** The same in words, and a note on a new category that is close to one in use. */
  warnings: string[];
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
  /** Changes nothing. It throws where `suppress` would. */
  planSuppression: operation<(who: string[], options?: SuppressOptions) => Promise<SuppressionPlan>>({
    route: 'POST /api/suppressions/plan',
    summary: 'Check some suppressions, and name the campaigns that they cannot reach',
    scope: 'admin',
    changes: false,
    args: { who: whoList },
    options: suppressOptions,
    large: true,
  }),
  /** Those of the suppressions and of the latest 1,000 campaigns. */
  categories: operation<() => Promise<string[]>>({
    route: 'GET /api/categories',
    summary: 'The categories in use',
    scope: ['read', 'campaigns'],
    changes: false,
    replyField: 'categories',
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
    recordedAs: 'lookup',
    options: suppressionFilter,
  }),
};
