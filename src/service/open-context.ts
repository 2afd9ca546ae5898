// Opens the store, and finds in it the project and destination that a service is for.

import { PushpaceError } from '../contract/errors.js';
import type { ServiceEvent } from '../contract/events.js';
import { destinationOf, type Settings } from '../contract/settings.js';
import type { Clock } from '../runtime/clock.js';
import { insertAuditEntry } from '../store/access/audit.js';
import { Database, type Dialect, memoryStore } from '../store/database.js';
import { listScopes, openScope, wholeStoreScope } from '../store/scope.js';
import type { Context } from './context.js';

/**
 * Takes the project from the store, so that looking at it needs no key and no network: that of the named campaign, or
 * else of the latest. With `anyDestination`, the endpoint need not match either.
 */
export interface FromStore {
  campaign?: string;
  anyDestination?: boolean;
  /** The store need not have a project yet. Only what belongs to the whole store, such as its keys, can then be used. */
  mayBeEmpty?: boolean;
}

interface Place {
  project: string | undefined;
  destination: string;
}

interface ContextOptions extends Pick<Context, 'random' | 'actor'> {
  clock: Clock;
  /** The project of the key, or of the settings. */
  project: string | undefined;
  fromStore?: FromStore;
  /** In place of the settings' store. */
  store?: Dialect;
}

async function findPlace(db: Database, named: Place, fromStore: FromStore): Promise<Place | undefined> {
  const { campaign, anyDestination, mayBeEmpty } = fromStore;
  const found = (await listScopes(db, campaign)).find(
    ({ project, destination }) =>
      project === (named.project ?? project) && (anyDestination || destination === named.destination),
  );
  if (found) return found;
  // Only looking must not add a project to a store, where it would then pass for the latest.
  if (campaign === undefined && db.dialect.kind === 'memory') return named;
  if (mayBeEmpty) return undefined;
  throw new PushpaceError(
    'not-found',
    campaign === undefined
      ? `The store ${db.dialect.label} has nothing for this project and destination`
      : `There is no campaign "${campaign}" in ${db.dialect.label}`,
  );
}

function eventBus(): Pick<Context, 'emit' | 'listen'> {
  const listeners = new Set<(event: ServiceEvent) => void>();
  return {
    emit(event) {
      for (const listener of listeners) {
        try {
          listener(event);
        } catch (error) {
          process.emitWarning(error instanceof Error ? error : String(error));
        }
      }
    },
    listen(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

export async function openContext(settings: Settings, options: ContextOptions): Promise<Context> {
  const { clock, random, actor, fromStore } = options;
  const db = await Database.open(options.store ?? settings.store ?? memoryStore, clock);
  try {
    const named = { project: options.project, destination: destinationOf(settings) };
    const place = fromStore ? await findPlace(db, named, fromStore) : named;
    const { project = 'demo-project', destination } = place ?? named;
    const scope = place ? await openScope(db, project, destination) : wholeStoreScope(db);
    return {
      scope,
      project,
      destination,
      settings,
      clock,
      random,
      actor,
      audit: (trx, change) => insertAuditEntry(trx, scope, { ...change, actor: actor() }),
      engine: undefined,
      closed: false,
      abandoned: new Set(),
      ...eventBus(),
    };
  } catch (error) {
    await db.close();
    throw db.failure(error);
  }
}
