// The named keys with which a server's callers prove who they are.

import { type KeyScope, keyScopes, type OptionsOf, operation, option } from './declare.js';
import { invalid } from './errors.js';
import * as kinds from './kinds.js';
import type { Lane } from './states.js';

/** Who is calling, with a key or through a proxy's sign-in, and what they may do. */
export interface KeyRights {
  /** A key's name, or a person's email address. */
  name: string;
  /** Whom it counts as, for approvals. A key that was made through a server has the owner of whoever made it. */
  owner: string;
  scope: KeyScope;
  /** Absent when it is for every project. */
  projects?: string[];
  /** The lane of its single sends that name none. */
  priority?: Lane;
  /** It cannot send to a topic or a condition. */
  denyTopics: boolean;
  /** Absent when it never expires. */
  expiresAtMs?: number;
}

export interface KeyInfo extends KeyRights {
  createdAtMs: number;
  createdBy: string;
  /** To the minute. Absent until it is first used. */
  lastUsedAtMs?: number;
}

export interface NewKey extends KeyInfo {
  /** The bearer. It is given this once, since the store keeps only its hash. */
  key: string;
}

export type { KeyScope };

export const maxKeys = 1000;

/** With no space or `@`, a key's name cannot pass in the audit log for a system user or for a key from a variable. */
export const keyName = kinds.textOf((value) => {
  if (typeof value === 'string' && /^[A-Za-z0-9][\w.-]{0,63}$/.test(value)) return value;
  throw invalid('must be 1 to 64 letters, digits, dots, dashes or underscores, and start with a letter or digit');
});

// biome-ignore format: one option a line
export const keyOptions = {
  /** `send`, unless given. */
  scope: option('--scope <scope>', kinds.choice(keyScopes), 'admin, campaigns, read, send or metrics (default: send)'),
  /** Such as `90d`. Without it, the key works until it is revoked. */
  expires: option('--expires <duration>', kinds.keepTime, 'stop working after this long, such as 90d (default: never)'),
  /** The store must have them already. Without it, the key is for every project of the store. */
  projects: option('--projects <id...>', kinds.list(kinds.name, 100), 'only these projects (default: all)'),
  /** The lane of its single sends that name none. */
  priority: option('--priority <lane>', kinds.lane, 'the lane of its single sends that name none'),
  /** For a `send` key: refuse its messages to topics and conditions. */
  denyTopics: option('--deny-topics', kinds.flag, "refuse a send key's messages to topics and conditions"),
};

export interface KeyOptions extends OptionsOf<typeof keyOptions> {}

export const keyOperations = {
  /** The store's keys, by name. Those that a server has from its variables are not among them. */
  keys: operation<() => Promise<KeyInfo[]>>({
    route: 'GET /api/keys',
    summary: 'Named keys',
    scope: 'admin',
    changes: false,
    allProjects: true,
    replyField: 'keys',
  }),
  /** Every server on the store accepts it within two seconds. */
  addKey: operation<(name: string, options?: KeyOptions) => Promise<NewKey>>({
    route: 'POST /api/keys',
    summary: 'Make a named key. The reply is the only place that shows it',
    scope: 'admin',
    changes: true,
    allProjects: true,
    args: { name: keyName },
    options: keyOptions,
    statuses: [201],
  }),
  /** Every server on the store refuses it within two seconds. */
  revokeKey: operation<(name: string) => Promise<void>>({
    route: 'DELETE /api/keys/:name',
    summary: 'Revoke a named key',
    scope: 'admin',
    changes: true,
    allProjects: true,
    args: { name: keyName },
    statuses: [204],
  }),
};
