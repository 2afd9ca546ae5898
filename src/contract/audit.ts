// The audit log: who changed what, and when.
import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';

export interface AuditEntry {
  /** It rises with each entry. Give it as `before` for the next page. */
  id: number;
  /** An ISO time, on the store's clock. */
  at: string;
  /** The name of a key, or `user@host` for a process that has the store itself. */
  actor: string;
  /** The operation's name, such as `launch` or `setControls`. */
  action: string;
  /** What it was done to: a campaign's id, or the name of an audience, a key or the project. */
  subject: string;
  /** A few facts that depend on the action. Never a secret, a token or a message. */
  details: Record<string, unknown>;
}

export const auditKeptDays = 400;

// biome-ignore format: one option a line
export const auditOptions = {
  actor: option('--actor <name>', kinds.text, 'only changes by this key, or this user@host'),
  action: option('--action <name>', kinds.text, 'only this action, such as launch or cancel'),
  subject: option('--subject <name>', kinds.text, 'only changes to this campaign, audience or key'),
  /** An entry's id. */
  before: option('--before <id>', kinds.wholeNumber(1, Number.MAX_SAFE_INTEGER), 'only entries older than the one with this id'),
  /** 100, unless given. */
  limit: option('--limit <n>', kinds.wholeNumber(1, 10_000), 'most entries (default: 100)'),
};

export interface AuditFilter extends OptionsOf<typeof auditOptions> {}

export const auditOperations = {
  /** The changes to this project and to the store's keys, the newest first. */
  audit: operation<(filter?: AuditFilter) => Promise<AuditEntry[]>>({
    route: 'GET /api/audit',
    summary: 'Who changed what, the newest first',
    scope: 'read',
    changes: false,
    options: auditOptions,
    replyField: 'entries',
  }),
};
