import { sql } from 'kysely';
import type { Pace } from '../../policy/governor.js';
import type { Sql } from '../database.js';
import { checkFormat } from '../format.js';
import type { Scope } from '../scope.js';
import { reapWorkers, type WorkerRow } from './workers.js';

export interface Fleet<Report> {
  nowMs: number;
  pace: Pace | undefined;
  /** Those left after reaping. */
  workers: WorkerRow<Report>[];
  documents: Record<string, unknown>;
}

/**
 * The scope's lock for a renewal by `worker`, with all that it decides from. Every worker takes it every second, so
 * the lock and the reads go out together, and it is kept for one round trip if `work` only writes and then ends.
 */
export function withFleet<Report extends { atMs: number }, T>(
  scope: Scope,
  worker: string,
  work: (trx: Sql, fleet: Fleet<Report>) => Promise<T>,
): Promise<T> {
  const { db, id } = scope;
  return db.write(async (trx) => {
    // A statement of its own, since one that waited for a lock would not see what the last holder wrote elsewhere.
    await trx.updateTable('scopes').set({ salt: scope.salt }).where('id', '=', id).execute();
    const { rows, nowMs } = await db.withClock(async (clock) => {
      const { rows } = await sql<{ kind: string; name: string; at: number; sequence: number; body: string }>`
        select 'pace' as kind, '' as name, ${clock} as at, 0 as sequence, pace as body
          from ${sql.table('scopes')} where id = ${id}
        union all select 'format', '', max(version), 0, '' from ${sql.table('pushpace_format')}
        union all select 'worker', id, expires_at, sequence, report from ${sql.table('workers')} where scope = ${id}
        union all select 'document', name, 0, 0, body from ${sql.table('documents')} where scope = ${id}`.execute(trx);
      return { rows, nowMs: Number(rows.find(({ kind }) => kind === 'pace')?.at) };
    });
    const all = (kind: string) => rows.filter((row) => row.kind === kind);
    checkFormat(db.dialect.label, Number(all('format')[0]?.at));
    const workers = all('worker').map(({ name, at, sequence, body }) => ({
      id: name,
      expiresAt: at,
      sequence,
      report: JSON.parse(body),
    }));
    const pace = all('pace')[0]?.body;
    return work(trx, {
      nowMs,
      pace: pace ? JSON.parse(pace) : undefined,
      workers: await reapWorkers<Report>(trx, scope, nowMs, worker, workers),
      documents: Object.fromEntries(all('document').map(({ name, body }) => [name, JSON.parse(body)])),
    });
  });
}

export async function writePace(trx: Sql, scope: Scope, pace: Pace): Promise<void> {
  await trx
    .updateTable('scopes')
    .set({ pace: JSON.stringify(pace) })
    .where('id', '=', scope.id)
    .execute();
}
