import { operation } from './declare.js';
import * as kinds from './kinds.js';

export interface DeadToken {
  target: string;
  /** The user's own id for the row that it came in. */
  id?: string;
  reason: string;
  atMs: number;
}

export const deadTokenOperations = {
  countDeadTokens: operation<() => Promise<number>>({
    route: 'GET /api/dead-tokens/count',
    summary: 'Count the dead tokens',
    scope: 'read',
    changes: false,
    replyField: 'count',
  }),
  /** Forgets these tokens, or all. A line of their export stands for its token. Resolves with how many. */
  clearDeadTokens: operation<(targets?: string[]) => Promise<number>>({
    route: 'POST /api/dead-tokens/clear',
    summary: 'Forget some dead tokens, or all',
    scope: 'admin',
    changes: true,
    args: { targets: { ...kinds.list(kinds.text, kinds.maxListItems), required: false } },
    // The REST API asks for this in place of no targets, so that an empty body cannot clear everything.
    options: { all: { schema: { const: true } } },
    large: true,
    replyField: 'cleared',
  }),
};
