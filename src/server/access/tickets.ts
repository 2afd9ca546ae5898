// A browser cannot put a key in a link, so a ticket in the address stands for the key that asked for it.
import { Expiring } from '../expiring.js';
import { limits } from '../limits.js';
import { type Caller, type Keys, randomSecret } from './keys.js';

export class Tickets {
  /** The digest of the key that asked, by address. */
  readonly #digests = new Expiring<string>('downloads', limits.downloads, limits.downloadKeptMs);
  readonly #keys: Keys;

  constructor(keys: Keys) {
    this.#keys = keys;
  }

  /** The address, with a ticket that is good for it alone, once. */
  issue(caller: Caller, project: string, path: string): string {
    this.#digests.checkRoom();
    // Spelled as a browser will spell it.
    const { pathname, searchParams } = new URL(path, 'http://localhost');
    if (!searchParams.has('project')) searchParams.set('project', project);
    searchParams.set('ticket', randomSecret());
    const url = `${pathname}?${searchParams}`;
    this.#digests.put(url, caller.digest);
    return url;
  }

  /** Who asked for this address, as long as their key is still good. */
  holderOf(url: string): Caller | undefined {
    const digest = this.#digests.take(url);
    return digest === undefined ? undefined : this.#keys.withDigest(digest);
  }
}
