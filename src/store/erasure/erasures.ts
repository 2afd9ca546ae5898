// The erasures that are under way. Workers learn of one at their next renewal, and any process can complete one that
// was cut short. Whom it is for is kept only until it is complete.
import { randomUUID } from 'node:crypto';
import type { Alongside } from '../access/audit.js';
import { type Sql, slices } from '../database.js';
import { reapWorkers } from '../fleet/workers.js';
import { changeDocument, readDocuments, type Scope, withScopeLock } from '../scope.js';
import { type Names, People } from './people.js';

export interface Erasures {
  underWay: { id: string; atMs: number }[];
  /** It rises whenever rows of audiences have been erased, which shows that a copy being made of them may be stale. */
  version: number;
}

const noErasures: Erasures = { underWay: [], version: 0 };
const namesPerPage = 2000;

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

export async function readPeople(scope: Scope, erasures: readonly string[]): Promise<People> {
  const pages = await scope.db.sql
    .selectFrom('erasure_names')
    .select('names')
    .where('erasure', 'in', erasures)
    .execute();
  return new People(...pages.map(({ names }): Names => JSON.parse(names)));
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

export async function noteRowsErased(scope: Scope): Promise<void> {
  await changeErasures(scope, async ({ version }) => ({ version: version + 1 }));
}

export async function endErasures(scope: Scope, erasures: readonly string[]): Promise<void> {
  await changeErasures(scope, async ({ underWay }, trx) => {
    await trx.deleteFrom('erasure_names').where('erasure', 'in', erasures).execute();
    return { underWay: underWay.filter(({ id }) => !erasures.includes(id)) };
  });
}
