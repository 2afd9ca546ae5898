// Opens the store, and finds in it the project and destination that a service is for.

import { invalid, PushpaceError } from '../contract/errors.js';
import type { ServiceEvent } from '../contract/events.js';
import { destinationOf, type Settings } from '../contract/settings.js';
import type { Clock } from '../runtime/clock.js';
import { insertAuditEntry } from '../store/access/audit.js';
import { Database, type Dialect, memoryStore } from '../store/database.js';
import { listScopes, openScope, wholeStoreScope } from '../store/scope.js';
import { systemUser } from './access/callers.js';
import type { Context, Place } from './context.js';

/**
 * Takes the project from the store, so that looking at it needs no key and no network: the only one that fits the
 * settings and has the named campaign. With `anyDestination`, the endpoint need not match.
 */
export interface FromStore {
  campaign?: string;
  anyDestination?: boolean;
  /** For a caller to whom it does not matter, or who goes through them all. It gets the one that was used last. */
  anyOfSeveral?: boolean;
  /** The store need not have a project yet. Only what belongs to the whole store, such as its keys, can then be used. */
  mayBeEmpty?: boolean;
}

type NamedPlace = Partial<Place> & Pick<Place, 'destination'>;

interface ContextOptions extends Pick<Context, 'random' | 'caller'> {
  clock: Clock;
  /** The project of the key, or of the settings. */
  project: string | undefined;
  fromStore?: FromStore;
  /** In place of the settings' store. */
  store?: Dialect;
}

const maxPlacesListed = 20;

function severalPlaces(places: Place[], campaign: string | undefined): Error {
  const listed = places.slice(0, maxPlacesListed).map(({ project, destination }) => `${project} at ${destination}`);
  const differInProject = places.some(({ project }) => project !== places[0]?.project);
  const differInDestination = places.some(({ destination }) => destination !== places[0]?.destination);
  const options = [differInProject && '`projectId`', differInDestination && '`destination`'].filter(Boolean);
  const what = campaign === undefined ? 'The store serves' : `There is a campaign "${campaign}" in each of`;
  return invalid(
    `${what} ${listed.join(', ')}${places.length > listed.length ? ' and more' : ''}. Say which you mean, with ${options.join(' or ')}`,
    { option: differInProject ? 'projectId' : 'destination' },
  );
}

async function findPlaces(db: Database, named: NamedPlace, fromStore: FromStore): Promise<Place[]> {
  const { campaign, anyDestination, anyOfSeveral } = fromStore;
  const fitting = (await listScopes(db, campaign)).filter(
    ({ project, destination }) =>
      project === (named.project ?? project) && (anyDestination || destination === named.destination),
  );
  if (fitting.length > 1 && !anyOfSeveral) throw severalPlaces(fitting, campaign);
  return fitting;
}

function placeIfNoneFits(db: Database, named: NamedPlace, { campaign, mayBeEmpty }: FromStore): NamedPlace | undefined {
  // Only looking must not add a project to a store, where it would then be one more to choose from.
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
  const { clock, random, caller, fromStore } = options;
  const actor = () => caller()?.name ?? systemUser();
  const db = await Database.open(options.store ?? settings.store ?? memoryStore, clock);
  try {
    const named = { project: options.project, destination: destinationOf(settings) };
    const fitting = fromStore ? await findPlaces(db, named, fromStore) : [];
    const place = fromStore ? (fitting[0] ?? placeIfNoneFits(db, named, fromStore)) : named;
    const { project = 'demo-project', destination } = place ?? named;
    const scope = place ? await openScope(db, project, destination) : wholeStoreScope(db);
    return {
      scope,
      project,
      destination,
      otherPlaces: fitting.slice(1),
      settings,
      clock,
      random,
      caller,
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
