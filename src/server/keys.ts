import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Scope } from '../contract/declare.js';
import { invalid, messageOf } from '../contract/errors.js';
import { HttpRefusal } from './refusals.js';

/** Who may use a route. The admin key may use them all. */
export type Access = Scope | 'metrics' | 'open';
type Role = Exclude<Access, 'open'>;

/** Whose key a request came with. The log and the service know it by `name`. */
export interface Caller {
  name: string;
  role: Role;
}

export const randomSecret = () => randomBytes(24).toString('base64url');

/** The key in `path`, which is made if it is not there. */
export async function keptKey(path: string): Promise<string> {
  const draft = `${path}.${randomSecret()}`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(draft, `${randomSecret()}\n`, { mode: 0o600, flush: true });
    // A link appears whole or not at all, so servers that start together agree on one key.
    await link(draft, path).catch((error: NodeJS.ErrnoException) => error.code === 'EEXIST' || Promise.reject(error));
    return (await readFile(path, 'utf8')).trim();
  } catch (error) {
    throw invalid(`The API key cannot be kept in ${path}: ${messageOf(error)}. Set PUSHPACE_API_KEY instead`);
  } finally {
    await rm(draft, { force: true }).catch(() => {});
  }
}

const bearerOf = (authorization = '') => /^Bearer +(\S+) *$/i.exec(authorization)?.[1];
const digestOf = (key: string) => hash('sha256', key, 'buffer');

export class Keys {
  readonly #known: { role: Role; digest: Buffer }[] = [];

  constructor(byRole: Partial<Record<Role, readonly string[]>>) {
    for (const [role, keys] of Object.entries(byRole) as [Role, string[]][]) {
      for (const key of keys) {
        if (!/^[!-~]{1,1024}$/.test(key))
          throw invalid(`One of the ${role} keys is empty, or holds a space or a character that a header cannot`);
        if (this.#roleOf(key)) throw invalid(`One of the ${role} keys is given twice. Each key has one role`);
        this.#known.push({ role, digest: digestOf(key) });
      }
    }
  }

  /** Why this `Authorization` header may not use such a route, if it may not. */
  refusal(authorization: string | undefined, access: Role): HttpRefusal | undefined {
    const key = bearerOf(authorization);
    if (!key) return new HttpRefusal('unauthorized', 'pushpace needs its key, as "Authorization: Bearer KEY"');
    const role = this.#roleOf(key);
    if (!role) return new HttpRefusal('unauthorized', "The bearer is not one of this pushpace server's keys");
    if (role === 'admin' || role === access) return undefined;
    return new HttpRefusal('forbidden', `This is a ${role}-only key, which cannot use this route`);
  }

  /** Who sent this `Authorization` header, which must have been admitted. */
  callerOf(authorization: string | undefined): Caller {
    const role = this.#roleOf(bearerOf(authorization) ?? '');
    if (!role) throw new Error('A request reached its route without a known key');
    return { name: `${role} key`, role };
  }

  /** Digests are of one length, and all are compared, so the time taken says nothing of any key. */
  #roleOf(key: string): Role | undefined {
    const given = digestOf(key);
    let found: Role | undefined;
    for (const { role, digest } of this.#known) if (timingSafeEqual(digest, given)) found = role;
    return found;
  }
}
