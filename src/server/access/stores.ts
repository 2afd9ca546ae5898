import type { LocalClient } from '../../client/local.js';
import type { Settings } from '../../contract/settings.js';
import { storeKind } from '../../contract/store-location.js';

/** One of the stores that a server's projects are in. */
export interface ServedStore {
  /** Any one of its projects' services. */
  service: LocalClient;
  projects: string[];
}

export function storesOf(projects: readonly { service: LocalClient; settings: Settings }[]): ServedStore[] {
  const stores = new Map<string, ServedStore>();
  for (const { service, settings } of projects) {
    const place = settings.store ?? ':memory:';
    // Each project that is kept in memory has a store of its own.
    const name = storeKind(place) === 'memory' ? `${place} ${service.project}` : place;
    const store = stores.get(name) ?? { service, projects: [] };
    store.projects.push(service.project);
    stores.set(name, store);
  }
  return [...stores.values()];
}
