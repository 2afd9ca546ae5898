// A browser cannot put a key in a link, so a ticket in the address stands for the key that asked for it.
import { digestOfKey } from '../../contract/key-digest.js';
import type { Projects } from '../projects.js';
import { type Caller, type Keys, randomSecret } from './keys.js';

/** They are kept in the store of the project that the address names, so any server can honour one. */
export class Tickets {
  readonly #keys: Keys;
  readonly #projects: Projects;

  constructor(keys: Keys, projects: Projects) {
    this.#keys = keys;
    this.#projects = projects;
  }

  /** The address, with a ticket that is good for it alone, once. `project` is for an address that names none. */
  async issue(caller: Caller, project: string, path: string): Promise<string> {
    // Spelled as a browser will spell it.
    const { pathname, searchParams } = new URL(path, 'http://localhost');
    const { service } = this.#projects.forCaller(caller, searchParams.get('project') ?? project);
    searchParams.set('project', service.project);
    searchParams.set('ticket', randomSecret());
    const url = `${pathname}?${searchParams}`;
    // A person has no key, and the proxy signs their download in as it does any request.
    if (caller.digest !== undefined) await service.addTicket(digestOfKey(url), caller.digest);
    return url;
  }

  /** Who asked for this address, as long as their key is still good. */
  async holderOf(url: string): Promise<Caller | undefined> {
    const query = new URLSearchParams(url.slice(url.indexOf('?') + 1));
    const project = this.#projects.all.find(({ service }) => service.project === query.get('project'));
    const digest = query.has('ticket') ? await project?.service.takeTicket(digestOfKey(url)) : undefined;
    return digest === undefined ? undefined : this.#keys.withDigest(digest);
  }
}
