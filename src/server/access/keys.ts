// Who is calling, and what their key allows.
import { randomBytes } from 'node:crypto';
import { isAllowed, type Scopes } from '../../contract/declare.js';
import { invalid } from '../../contract/errors.js';
import { digestOfKey } from '../../contract/key-digest.js';
import type { KeyRights, KeyScope } from '../../contract/keys.js';
import type { SingleRequest } from '../../contract/singles.js';
import { lanes } from '../../contract/states.js';
import { HttpRefusal } from '../http/refusals.js';
import { FailedSignIn } from './failed-sign-in.js';

/** Who may use a route. An admin key may use them all. */
export type Access = Scopes | 'open';

/** Whose key or token a request came with. The log and the audit log know it by `name`. */
export interface Caller extends KeyRights {
  /** Of their key. Absent for a person who signed in. */
  digest?: string;
  /** Which of this server's projects it may use. Absent for all of them. */
  served?: string[];
}

/** The keys from a process's variables and config. */
export type FixedKeys = Partial<Record<KeyScope, readonly string[]>>;

export const randomSecret = () => randomBytes(24).toString('base64url');

export const bearerOf = (authorization = '') => /^Bearer +(\S+) *$/i.exec(authorization)?.[1];

const hasExpired = ({ expiresAtMs }: Caller) => expiresAtMs !== undefined && expiresAtMs <= Date.now();

/**
 * The keys that a server accepts: those from its variables, and its stores' named keys as they were last read. Checking
 * one is a hash and a look-up, and never waits for a store. The look-up is by digest, so its time says nothing of any key.
 */
export class Keys {
  #fixed = new Map<string, Caller>();
  #named = new Map<string, Caller>();
  /** Hears of each request that comes with a named key. */
  onNamedUse: (caller: Caller) => void = () => {};

  constructor(byScope: FixedKeys) {
    this.setFixed(byScope);
  }

  /** If one of them is bad, the keys stay as they were. */
  setFixed(byScope: FixedKeys): void {
    const fixed = new Map<string, Caller>();
    for (const [scope, keys] of Object.entries(byScope) as [KeyScope, string[]][]) {
      for (const key of keys) {
        if (!/^[!-~]{1,1024}$/.test(key))
          throw invalid(`One of the ${scope} keys is empty, or holds a space or a character that a header cannot`);
        const digest = digestOfKey(key);
        if (fixed.has(digest)) throw invalid(`One of the ${scope} keys is given twice. Each key has one role`);
        fixed.set(digest, { name: `${scope} key`, owner: `${scope} key`, scope, denyTopics: false, digest });
      }
    }
    this.#fixed = fixed;
  }

  setNamed(callers: readonly (Caller & { digest: string })[]): void {
    this.#named = new Map(callers.map((caller) => [caller.digest, caller]));
  }

  /** The key, if it is still good. */
  withDigest(digest: string): Caller | undefined {
    const caller = this.#fixed.get(digest) ?? this.#named.get(digest);
    return caller && !hasExpired(caller) ? caller : undefined;
  }

  has(key: string): boolean {
    return this.withDigest(digestOfKey(key)) !== undefined;
  }

  /** Whose key is in this `Authorization` header. */
  identify(authorization: string | undefined): Caller {
    const key = bearerOf(authorization);
    if (!key) throw new HttpRefusal('unauthorized', 'pushpace needs its key, as "Authorization: Bearer KEY"', 'apiKey');
    const digest = digestOfKey(key);
    const fixed = this.#fixed.get(digest);
    if (fixed) return fixed;
    const named = this.#named.get(digest);
    if (!named) throw new FailedSignIn('unknown-key');
    if (hasExpired(named)) throw new FailedSignIn('expired-key', named);
    this.onNamedUse(named);
    return named;
  }
}

/** Throws unless the caller may use such a route. */
export function admit(caller: Caller, access: Scopes): Caller {
  if (!isAllowed(caller.scope, access))
    throw new HttpRefusal('forbidden', `The scope "${caller.scope}" cannot use this route`);
  // The metrics tell of every project.
  if (access === 'metrics' && caller.served) throw onlySomeProjects();
  return caller;
}

export const onlySomeProjects = () =>
  new HttpRefusal('forbidden', 'This route concerns every project, and you may use only some');

export const mayUse = ({ served }: Caller, project: string): boolean => served?.includes(project) ?? true;

/** The lane of the caller's single sends that name none, if its key has one. */
export const laneOf = ({ priority }: Caller): number | undefined => priority && lanes.indexOf(priority);

/** Why the caller may not send to this kind of target, if it may not. */
export function targetRefusal({ denyTopics }: Caller, kind: SingleRequest['kind']): HttpRefusal | undefined {
  if (!denyTopics || (kind !== 'topic' && kind !== 'condition')) return undefined;
  return new HttpRefusal('forbidden', 'This key cannot send to a topic or a condition');
}

export function checkTargetAllowed(caller: Caller, request: SingleRequest): SingleRequest {
  const refusal = targetRefusal(caller, request.kind);
  if (refusal) throw refusal;
  return request;
}
