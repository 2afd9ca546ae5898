// The audit log: who changed what, who looked at whom, and when.
import { type OptionsOf, operation, option } from './declare.js';
import * as kinds from './kinds.js';

export interface AuditEntry {
  /** It rises with each entry. Give it as `before` for the next page. */
  id: number;
  /** An ISO time, on the store's clock. */
  at: string;
  /** The name of a key, a person's email address, or `user@host` for a process that has the store itself. */
  actor: string;
  /** The operation's name, such as `launch` or `setControls`, or else `lookup`, `export` or `failedSignIn`. */
  action: string;
  /** What it was done to: a campaign's id, or the name of an audience, a key or the project. A person who was looked up is a digest. */
  subject: string;
  /** A few facts that depend on the action. Never a secret, a token or a message. */
  details: Record<string, unknown>;
}

/** What a server records besides changes. */
export const accessActions = ['lookup', 'export', 'failedSignIn'] as const;

export interface AccessEntry extends Pick<AuditEntry, 'actor' | 'subject' | 'details'> {
  action: (typeof accessActions)[number];
  /** The subject is a target or a user id, so the log keeps only a digest of it. */
  isPersonal?: boolean;
}

export const auditKeptDays = 400;
/** How many entries a project keeps of each of the `accessActions`. */
export const maxAccessEntries = 100_000;

// biome-ignore format: one option a line
export const auditOptions = {
  actor: option('--actor <name>', kinds.text, 'only entries of this key, person or user@host'),
  action: option('--action <name>', kinds.text, 'only this action, such as launch or cancel'),
  subject: option('--subject <name>', kinds.text, 'only entries on this campaign, audience or key, or lookups of this person'),
  /** An entry's id. */
  before: option('--before <id>', kinds.wholeNumber(1, Number.MAX_SAFE_INTEGER), 'only entries older than the one with this id'),
  /** 100, unless given. */
  limit: option('--limit <n>', kinds.wholeNumber(1, 10_000), 'most entries (default: 100)'),
};

export interface AuditFilter extends OptionsOf<typeof auditOptions> {}

export const auditOperations = {
  /** The newest first. Entries on keys and failed sign-ins are left out for a caller who is held to some projects. */
  audit: operation<(filter?: AuditFilter) => Promise<AuditEntry[]>>({
    route: 'GET /api/audit',
    summary: 'Who changed what, the newest first',
    scope: 'read',
    changes: false,
    options: auditOptions,
    replyField: 'entries',
  }),
};
