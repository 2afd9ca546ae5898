// What the server's parts share.

import type { Logger } from 'pino';
import type { LocalClient } from '../client/local.js';
import { invalid, messageOf, PushpaceError } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import type { RolloutRoute } from '../policy/rollout/index.js';
import { type Caller, checkProjectAllowed, type Keys, mayUse } from './access/keys.js';
import { NamedKeys } from './access/named-keys.js';
import { Expiring } from './expiring.js';
import { limits } from './limits.js';
import type { Monitor } from './monitoring/monitor.js';
import type { ThinRelay } from './thin/relay.js';
import type { Uploads } from './uploads.js';
import type { WaitingRequests } from './waiting-requests.js';
import type { Webhook } from './webhooks.js';

export interface Project {
  service: LocalClient;
  settings: Settings;
  waiting: WaitingRequests;
  thin: ThinRelay;
  monitor: Monitor;
  drafts: Expiring<LocalClient>;
}

const repeatLogMs = 10_000;

/** Retention removes the rows of a draft that cannot be discarded now. */
const discardDraft = (draft: string, service: LocalClient) => service.discard(draft).catch(() => {});

/** A project's drafts, each with the service that holds it. */
export const newDrafts = () => new Expiring('drafts', limits.drafts, limits.draftKeptMs, discardDraft);

export class Gateway {
  readonly projects: Project[] = [];
  /** How many replies each route has given, by status. */
  readonly replies = new Map<string, Map<number, number>>();
  /** The addresses that may each be downloaded once, without a key, and the digest of the key that asked for each. */
  readonly tickets = new Expiring<string>('downloads', limits.downloads, limits.downloadKeptMs);
  readonly namedKeys: NamedKeys;
  draining = false;
  #readings = 0;
  readonly #loggedAtMs = new Map<string, number>();

  constructor(
    readonly keys: Keys,
    readonly log: Logger,
    readonly uploads: Uploads,
    readonly webhooks: Webhook[],
    readonly routes: Record<string, RolloutRoute>,
  ) {
    this.namedKeys = new NamedKeys(keys);
  }

  /** The first, unless one is named. */
  project(name?: string): Project {
    const found = this.projects.find(({ service }) => service.project === (name ?? service.project));
    if (found) return found;
    const served = this.projects.map(({ service }) => service.project).join(', ');
    throw invalid(`This pushpace server does not serve the project "${name?.slice(0, 100)}". It serves ${served}`);
  }

  /** FCM takes a project's number in place of its id. A lone project whose number is not stated answers to any. */
  projectByIdOrNumber(name: string): Project {
    if (!/^\d{1,16}$/.test(name)) return this.project(name);
    const isAlone = this.projects.length === 1;
    const found = this.projects.find(({ settings: { projectNumber } }) =>
      projectNumber === undefined ? isAlone : projectNumber === Number(name),
    );
    if (found) return found;
    throw invalid(`This pushpace server has no project with the number ${name}. Give a project's in \`projectNumber\``);
  }

  /** The first that the caller may use, unless one is named. */
  projectFor(caller: Caller, name?: string): Project {
    const first = this.projects.find(({ service }) => mayUse(caller, service.project));
    const project = name === undefined && first ? first : this.project(name);
    checkProjectAllowed(caller, project.service.project);
    return project;
  }

  /** Reading an audience takes memory and the sending thread's time, so only a few are read at once. */
  async readAudience<T>(read: () => Promise<T>): Promise<T> {
    if (this.#readings >= limits.readings)
      throw new PushpaceError('backlog-full', `${limits.readings} audiences are being read already. Try again shortly`);
    this.#readings++;
    try {
      return await read();
    } finally {
      this.#readings--;
    }
  }

  async discardDrafts(): Promise<void> {
    await Promise.all(this.projects.flatMap(({ drafts }) => drafts.takeAll()).map((entry) => discardDraft(...entry)));
  }

  countReply(route: string, status: number): void {
    const counts = this.replies.get(route) ?? new Map<number, number>();
    this.replies.set(route, counts.set(status, (counts.get(status) ?? 0) + 1));
  }

  /** Whether something that can happen many times a second has gone unlogged for long enough. */
  worthLogging(what: string): boolean {
    const nowMs = performance.now();
    if (nowMs - (this.#loggedAtMs.get(what) ?? Number.NEGATIVE_INFINITY) < repeatLogMs) return false;
    this.#loggedAtMs.set(what, nowMs);
    return true;
  }

  logFailure(error: unknown, route?: string): void {
    if (!this.worthLogging(`failure ${route}`)) return;
    // Only the words and the stack: a database's error has fields that quote the row.
    this.log.error({ route, cause: messageOf(error), stack: (error as Error | undefined)?.stack }, 'request failed');
  }
}
