import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalClient } from '../../client/local.js';
import type { Settings } from '../../contract/settings.js';
import type { Caller, Keys } from './keys.js';
import { type ServedStore, storesOf } from './stores.js';

const everyMs = 500;
/** How often a key that is in use has that written to its store. */
const lastUseEveryMs = 60_000;

type StoredKeys = Awaited<ReturnType<LocalClient['keysWithDigests']>>;

interface KeyStore extends ServedStore {
  keys: StoredKeys;
  isReading: boolean;
  /** Reads are numbered, so that a slow one cannot bring back a key that a later one found revoked. */
  readsBegun: number;
  latestRead: number;
}

/**
 * Keeps a server's copy of the named keys up to date. A key is good only for the projects in its own store. While a store
 * cannot be read its keys stay as they were, and the others' are still followed.
 */
export class NamedKeys {
  #stores: KeyStore[] = [];
  readonly #useWrittenAtMs = new WeakMap<Caller, number>();
  #timer: NodeJS.Timeout | undefined;
  readonly #keys: Keys;

  constructor(keys: Keys) {
    this.#keys = keys;
    keys.onNamedUse = (caller) => this.#noteUse(caller);
  }

  async start(projects: readonly { service: LocalClient; settings: Settings }[]): Promise<void> {
    this.#stores = storesOf(projects).map((store) => ({
      ...store,
      keys: [],
      isReading: false,
      readsBegun: 0,
      latestRead: 0,
    }));
    await Promise.all(this.#stores.map((store) => this.#read(store)));
    this.#timer = setInterval(() => this.#poll(), everyMs).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** For after a change to the keys of this project's store. It never throws, since the next poll makes up for it. */
  async refresh(project: string): Promise<void> {
    for (const store of this.#stores) if (store.projects.includes(project)) await this.#read(store).catch(() => {});
  }

  /** Resolves when other servers on the same stores have had time to read a change. */
  othersFollow(): Promise<void> {
    return sleep(2 * everyMs);
  }

  #noteUse(caller: Caller): void {
    const nowMs = performance.now();
    if (nowMs - (this.#useWrittenAtMs.get(caller) ?? Number.NEGATIVE_INFINITY) < lastUseEveryMs) return;
    this.#useWrittenAtMs.set(caller, nowMs);
    for (const { service, keys } of this.#stores) {
      const key = keys.find(({ digest }) => digest === caller.digest);
      if (key) service.noteKeyUse(key.digest).catch(() => {});
    }
  }

  #poll(): void {
    // The engine reports a failing store.
    for (const store of this.#stores) if (!store.isReading) this.#read(store).catch(() => {});
  }

  async #read(store: KeyStore): Promise<void> {
    const number = ++store.readsBegun;
    store.isReading = true;
    const keys = await store.service.keysWithDigests().finally(() => {
      store.isReading = false;
    });
    if (number < store.latestRead) return;
    store.latestRead = number;
    const digestsOf = (list: StoredKeys) => list.map(({ digest }) => digest).join();
    if (digestsOf(keys) === digestsOf(store.keys)) return;
    store.keys = keys;
    this.#keys.setNamed(this.#callers());
  }

  #callers(): (Caller & { digest: string })[] {
    const stores = this.#stores;
    const projectCount = stores.reduce((count, { projects }) => count + projects.length, 0);
    const callers = new Map<string, Caller & { digest: string; served: string[] }>();
    for (const { keys, projects } of stores) {
      for (const { createdAtMs, createdBy, lastUsedAtMs, ...key } of keys) {
        // Two addresses may lead to one store.
        const caller = callers.get(key.digest) ?? { ...key, served: [] };
        caller.served.push(...projects.filter((project) => key.projects?.includes(project) ?? true));
        callers.set(key.digest, caller);
      }
    }
    return [...callers.values()].map(({ served, ...caller }) =>
      served.length === projectCount ? caller : { ...caller, served },
    );
  }
}
