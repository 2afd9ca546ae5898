// The erasures that are under way. Workers learn of one at their next renewal, and any process can complete one that
// was cut short. Its names are hashed when it ends, and then kept for a day, for audiences that were being
// read meanwhile.
import { randomUUID } from 'node:crypto';
import type { Alongside } from '../access/audit.js';
import { type Sql, slices } from '../database.js';
import { reapWorkers } from '../fleet/workers.js';
import { hashedFormOf } from '../people/hashed-names.js';
import { changeDocument, readDocuments, type Scope, withScopeLock } from '../scope.js';
import { type Names, People } from './people.js';

export interface Erasures {
  underWay: { id: string; atMs: number }[];
  /** It rises whenever some end. */
  version: number;
  /** When some ended whose rows may linger in the store's files. */
  unpurgedSinceMs?: number;
}

const noErasures: Erasures = { underWay: [], version: 0 };
const namesPerPage = 2000;
/** Far longer than reading any audience takes. */
const hashesKeptMs = 24 * 60 * 60_000;

export const erasuresIn = (documents: Record<string, unknown>) => (documents.erasures ?? noErasures) as Erasures;

export const readErasures = async (scope: Scope) => erasuresIn(await readDocuments(scope.db.sql, scope));

const changeErasures = (scope: Scope, change: (before: Erasures, trx: Sql) => Promise<Partial<Erasures>>) =>
  changeDocument<Erasures>(scope, 'erasures', async (before = noErasures, _nowMs, trx) => ({
    ...before,
    ...(await change(before, trx)),
  }));

export async function beginErasure(scope: Scope, { targets, userIds }: Names, alongside: Alongside): Promise<void> {
  const id = randomUUID();
  const pages: Names[] = [
    ...Array.from(slices(targets, namesPerPage), (some) => ({ targets: some, userIds: [] })),
    ...Array.from(slices(userIds, namesPerPage), (some) => ({ targets: [], userIds: some })),
  ];
  await changeErasures(scope, async ({ underWay }, trx) => {
    for (const page of pages) {
      const row = { scope: scope.id, erasure: id, names: JSON.stringify(page) };
      await trx.insertInto('erasure_names').values(row).execute();
    }
    await alongside(trx);
    return { underWay: [...underWay, { id, atMs: scope.db.now() }] };
  });
}

const peopleIn = (pages: readonly { names: string }[]) =>
  new People(...pages.map(({ names }): Names => JSON.parse(names)));

export async function readPeople(scope: Scope, erasures: readonly string[]): Promise<People> {
  return peopleIn(
    await scope.db.sql.selectFrom('erasure_names').select('names').where('erasure', 'in', erasures).execute(),
  );
}

/** Those whose erasure was under way when the erasures had this version, or has begun since. Some may be only hashes. */
export async function readPeopleSince(scope: Scope, version: number): Promise<People | undefined> {
  const pages = await scope.db.sql
    .selectFrom('erasure_names')
    .select('names')
    .where('scope', '=', scope.id)
    .where(({ or, eb }) => or([eb('hashed_in', 'is', null), eb('hashed_in', '>', version)]))
    .execute();
  return pages.length > 0 ? peopleIn(pages) : undefined;
}

/** Whether a live worker may still send or write something for these erasures' people. One that joins later never will. */
export async function isAnyWorkerBehind(scope: Scope, erasures: readonly string[]): Promise<boolean> {
  const workers = await withScopeLock(scope, async (trx, _pace, nowMs) => {
    const { underWay } = erasuresIn(await readDocuments(trx, scope));
    // Workers stop reporting one that another process has completed.
    const awaited = erasures.filter((erasure) => underWay.some(({ id }) => id === erasure));
    const live = await reapWorkers<{ atMs: number; erasures?: string[] }>(trx, scope, nowMs);
    return live.filter(({ report }) => awaited.some((id) => !report.erasures?.includes(id)));
  });
  return workers.length > 0;
}

export async function endErasures(scope: Scope, erasures: readonly string[], people: People): Promise<void> {
  const hashes = [...new Set([...people.targets, ...people.userIds])].map(hashedFormOf);
  const names = JSON.stringify({ targets: [], userIds: [], hashes });
  await changeErasures(scope, async ({ underWay, version, unpurgedSinceMs = scope.db.now() }, trx) => {
    await trx.deleteFrom('erasure_names').where('erasure', 'in', erasures).execute();
    const row = { scope: scope.id, erasure: '', names, hashed_in: version + 1, hashed_at: scope.db.now() };
    await trx.insertInto('erasure_names').values(row).execute();
    return { underWay: underWay.filter(({ id }) => !erasures.includes(id)), version: version + 1, unpurgedSinceMs };
  });
}

export async function forgetOldHashes({ db, id }: Scope): Promise<void> {
  await db.tidy((trx) =>
    trx
      .deleteFrom('erasure_names')
      .where('scope', '=', id)
      .where('hashed_at', '<', db.now() - hashesKeptMs)
      .execute(),
  );
}

/** Purges the store of these scopes, and records in each that what had ended by then needs no other purge. */
export async function purgeErased(scopes: readonly Scope[]): Promise<void> {
  const versions = await Promise.all(scopes.map(async (scope) => ({ scope, ...(await readErasures(scope)) })));
  await scopes[0]?.db.purge();
  for (const { scope, version } of versions)
    await changeErasures(scope, async (now) => (now.version === version ? { unpurgedSinceMs: undefined } : {}));
}
