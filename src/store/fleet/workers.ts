// A worker's id is its lease's term: once its row is gone, nothing that it writes is taken, and it must join anew.

import { type RawBuilder, sql } from 'kysely';
import { PushpaceError } from '../../contract/errors.js';
import { minRetryDelayMs } from '../../policy/retry.js';
import type { Sql } from '../database.js';
import { currentFormat } from '../format.js';
import type { Scope } from '../scope.js';

/** Nobody knows when a worker died, so it is taken to have lived this long after its last renewal, until its next. */
const assumedLifeMs = 1000;

export class LeaseLost extends PushpaceError {
  constructor() {
    super(
      'store-failed',
      'This process lost its work: it was silent for too long, or the store forgot its last writes',
    );
  }
}

export interface WorkerRow<Report> {
  id: string;
  expiresAt: number;
  /** The number of its latest write. */
  sequence: number;
  report: Report;
}

/**
 * Every write under a lease has a number, and the worker's row keeps the latest. This shows a write that is repeated
 * because its answer was lost, and a store that has forgotten writes, as a replica does when it takes over too early.
 * A store forgets from the end, so if it still has a worker's last write, it has all that the worker learned from it.
 */
export interface Stamp {
  worker: string;
  /** This write's number. A number is skipped when a write fails. */
  sequence: number;
  /** The number of the worker's last write that the store confirmed, or 0 before it has joined. */
  confirmed: number;
}

/** The check of `holdLease`, for a renewal. `stored` is the number in the worker's row, if it has a row. */
export function checkLease(stored: number | undefined, { sequence, confirmed }: Stamp): void {
  const intact = stored === undefined ? confirmed === 0 : stored >= confirmed && stored < sequence;
  if (!intact) throw new LeaseLost();
}

/**
 * Records a write's number, and locks the worker's row, so that it cannot be reaped before this transaction ends.
 * Returns false if this write, or a later one, has landed before.
 */
export async function takeSequence(trx: Sql, stamp: Stamp): Promise<boolean> {
  if (await recordSequence(trx, stamp).returning('id').executeTakeFirst()) return true;
  const row = await trx.selectFrom('workers').select('sequence').where('id', '=', stamp.worker).executeTakeFirst();
  if (!row || row.sequence < stamp.confirmed) throw new LeaseLost();
  return false;
}

/**
 * As `takeSequence`, for a write that is never repeated. One that a later write has overtaken was given up for lost.
 * Resolves with the value of `reading`, which costs no round trip of its own.
 */
export async function holdLease(trx: Sql, stamp: Stamp, reading: RawBuilder<number> = sql`0`): Promise<number> {
  const taken = await recordSequence(trx, stamp).returning(reading.as('reading')).executeTakeFirst();
  if (!taken) throw new LeaseLost();
  return taken.reading;
}

const recordSequence = (trx: Sql, { worker, sequence, confirmed }: Stamp) =>
  trx
    .updateTable('workers')
    .set({ sequence })
    .where('id', '=', worker)
    .where('sequence', '>=', confirmed)
    .where('sequence', '<', sequence);

export async function listWorkers<Report>(sql: Sql, scope: Scope): Promise<WorkerRow<Report>[]> {
  const rows = await sql
    .selectFrom('workers')
    .select(['id', 'expires_at', 'sequence', 'report'])
    .where('scope', '=', scope.id)
    .execute();
  return rows.map(({ id, expires_at, sequence, report }) => ({
    id,
    sequence,
    expiresAt: expires_at,
    report: JSON.parse(report) as Report,
  }));
}

export async function renewWorker(
  trx: Sql,
  scope: Scope,
  { id, expiresAt, sequence, report }: WorkerRow<unknown>,
): Promise<void> {
  const lease = { expires_at: expiresAt, sequence, report: JSON.stringify(report) };
  await trx
    .insertInto('workers')
    .values({ id, scope: scope.id, format: currentFormat, ...lease })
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

/** The same for a worker that is taken to have died. */
export const endDeadLease = (trx: Sql, { id, report }: { id: string; report: { atMs: number } }): Promise<void> =>
  endLease(trx, id, report.atMs + assumedLifeMs);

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
 * Ends the leases that have run out, and returns the rest. `spare` is the caller. If it is late itself, the store may
 * have been away, so the others get until its next renewal to return.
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
      await endDeadLease(trx, { id, report });
      reaped.add(id);
    } else await dialect.evict(trx, id);
  }
  return workers.filter(({ id }) => !reaped.has(id));
}
