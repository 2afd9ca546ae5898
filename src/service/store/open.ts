// A store as a whole, with no project chosen and nothing sending.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { storeKind } from '../../contract/store-location.js';
import type { storeActions } from '../../contract/whole-store.js';
import type { Clock } from '../../runtime/clock.js';
import { insertAuditEntry } from '../../store/access/audit.js';
import { Database, type Dialect, type Sql } from '../../store/database.js';
import { wholeStoreScope } from '../../store/scope.js';
import { systemUser } from '../access/callers.js';

/** A path or URL, or a dialect that stands in for one. */
export type StoreLocation = string | Dialect;

/** A path is made absolute, since the other store of a copy keeps it. */
export function checkLocation(given: unknown, { mustExist }: { mustExist: boolean }): string {
  if (typeof given !== 'string' || given.trim() === '') throw invalid('A store is a path or a postgres:// URL');
  const kind = storeKind(given);
  if (kind === 'memory') throw invalid('A store in memory ends with its process. Name a file or a postgres:// URL');
  if (kind === 'postgres') return given;
  if (mustExist && !existsSync(given)) throw new PushpaceError('not-found', `There is no store at ${given}`);
  return resolve(given);
}

export async function withStore<T>(opening: Promise<Database>, work: (db: Database) => Promise<T>): Promise<T> {
  const db = await opening;
  try {
    return await work(db);
  } catch (error) {
    throw db.failure(error);
  } finally {
    await db.close();
  }
}

export const openEvenIfMoving = (store: StoreLocation, clock: Clock) =>
  Database.open(store, clock, { evenIfMoving: true });

interface StoreChange {
  action: (typeof storeActions)[number] | 'revokeKey';
  subject?: string;
  details?: Record<string, unknown>;
}

/** Every project's log shows the entry. */
export const auditStore = (trx: Sql, db: Database, change: StoreChange): Promise<void> =>
  insertAuditEntry(trx, wholeStoreScope(db), { subject: 'store', ...change, actor: systemUser(), allProjects: true });
