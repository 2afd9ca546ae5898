// The leases of a whole store, for work that needs every process to have stopped.
import { PushpaceError } from '../../contract/errors.js';
import type { Database, Sql } from '../database.js';
import type { WorkerRow } from '../fleet/workers.js';

export type Lease = Omit<WorkerRow<{ atMs: number; host: string; pid: number }>, 'sequence'> & { isLive: boolean };

export async function listLeases(from: Sql, db: Database): Promise<Lease[]> {
  const nowMs = await db.readClock(from);
  const rows = await from.selectFrom('workers').select(['id', 'expires_at', 'report']).execute();
  return rows.map(({ id, expires_at, report }) => ({
    id,
    expiresAt: expires_at,
    isLive: expires_at > nowMs,
    report: JSON.parse(report),
  }));
}

export function refuseIfAnyIsLive(db: Database, leases: readonly Lease[]): void {
  const processes = leases.filter(({ isLive }) => isLive).map(({ report }) => `pid ${report.pid} on ${report.host}`);
  if (processes.length === 0) return;
  throw new PushpaceError(
    'conflict',
    `The store ${db.dialect.label} is in use (${[...new Set(processes)].join(', ')}). Stop every process on it, and try again. The lease of one that was killed runs out within 5 s`,
  );
}
