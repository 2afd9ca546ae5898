// A worker's id is its lease's term: once its row is gone, nothing that it writes is taken, and it must join anew.

import { PushpaceError } from '../contract/errors.js';
import { minRetryDelayMs } from '../policy/retry.js';
import type { Sql } from './database.js';
import { currentFormat } from './format.js';
import type { Scope } from './scope.js';

export class LeaseLost extends PushpaceError {
  constructor() {
    super('store-failed', 'This process was silent for too long, and another took over its work');
  }
}

export interface WorkerRow<Report> {
  id: string;
  expiresAt: number;
  report: Report;
}

/** Locks the worker's row, so that it cannot be reaped before this transaction ends. */
export async function holdLease(trx: Sql, worker: string): Promise<void> {
  const row = await trx
    .updateTable('workers')
    .set((builder) => ({ sequence: builder.ref('sequence') }))
    .where('id', '=', worker)
    .returning('id')
    .executeTakeFirst();
  if (!row) throw new LeaseLost();
}

/** Holds the lease, and records a commit's number. Returns false if that commit has landed before. */
export async function takeSequence(trx: Sql, worker: string, sequence: number): Promise<boolean> {
  const row = await trx
    .updateTable('workers')
    .set({ sequence })
    .where('id', '=', worker)
    .where('sequence', '<', sequence)
    .returning('id')
    .executeTakeFirst();
  if (!row) await holdLease(trx, worker);
  return row !== undefined;
}

export async function listWorkers<Report>(sql: Sql, scope: Scope): Promise<WorkerRow<Report>[]> {
  const rows = await sql
    .selectFrom('workers')
    .select(['id', 'expires_at', 'report'])
    .where('scope', '=', scope.id)
    .execute();
  return rows.map(({ id, expires_at, report }) => ({
    id,
    expiresAt: expires_at,
    report: JSON.parse(report) as Report,
  }));
}

export async function renewWorker(
  trx: Sql,
  scope: Scope,
  { id, expiresAt, report }: WorkerRow<unknown>,
): Promise<void> {
  const lease = { expires_at: expiresAt, report: JSON.stringify(report) };
  await trx
    .insertInto('workers')
    .values({ id, scope: scope.id, sequence: 0, format: currentFormat, ...lease })
    .onConflict((conflict) => conflict.column('id').doUpdateSet(lease))
    .execute();
}

/**
 * Ends a lease and frees its chunks. They may hold requests that got no recorded answer, so they wait as a retry would,
 * counted from the last moment when the worker could have written.
 */
export async function endLease(trx: Sql, worker: string, lastWriteMs: number): Promise<void> {
  await trx.deleteFrom('workers').where('id', '=', worker).execute();
  await trx
    .updateTable('chunks')
    .set({ holder: null, rests_until: Math.ceil(lastWriteMs + minRetryDelayMs) })
    .where('holder', '=', worker)
    .where('marks', '<>', '')
    .execute();
  await trx.updateTable('chunks').set({ holder: null }).where('holder', '=', worker).execute();
}

/** Frees chunks that the worker holds without knowing it, as after a claim whose answer was lost. */
export async function freeChunks(trx: Sql, worker: string, except: readonly number[]): Promise<void> {
  // That claim may still be about to commit, and this waits for it.
  await trx.updateTable('workers').set({ id: worker }).where('id', '=', worker).execute();
  await trx
    .updateTable('chunks')
    .set({ holder: null })
    .where('holder', '=', worker)
    .$if(except.length > 0, (query) => query.where('id', 'not in', except))
    .execute();
}

/**
 * Ends the leases that have run out, and returns the rest. A worker dies about a second after its last renewal. `spare`
 * is the caller. If it is late itself, the store may have been away, so the others get until its next renewal to return.
 */
export async function reapWorkers<Report extends { atMs: number }>(
  trx: Sql,
  scope: Scope,
  nowMs: number,
  spare?: string,
  listed?: WorkerRow<Report>[],
): Promise<WorkerRow<Report>[]> {
  const { dialect } = scope.db;
  const workers = listed ?? (await listWorkers<Report>(trx, scope));
  const late = workers.filter(({ expiresAt }) => expiresAt < nowMs);
  if (late.some(({ id }) => id === spare)) return workers;
  const reaped = new Set<string>();
  for (const { id, report } of late) {
    // Waiting for a worker that is stuck in a transaction would stop every renewal. It goes at the next one.
    if (await dialect.lock(trx.selectFrom('workers').select('id').where('id', '=', id), 'skip').executeTakeFirst()) {
      await endLease(trx, id, report.atMs + 1000);
      reaped.add(id);
    } else await dialect.evict(trx, id);
  }
  return workers.filter(({ id }) => !reaped.has(id));
}
