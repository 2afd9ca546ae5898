import { PushpaceError } from '../contract/errors.js';
import { pack, type Row } from './rows.js';
import { type Scope, withLaunchLock } from './scope.js';

/** Rows of an audience that start together in one queue. */
export interface CohortSummary {
  count: number;
  /** Absent when the campaign's priority decides. */
  lane?: number;
  fanout: boolean;
  zone?: string;
}

export interface AudienceSummary {
  files: string[];
  total: number;
  /** By reason. */
  skipped: Record<string, number>;
  /** The first few of each reason, as `file:row`. */
  skippedAt: Record<string, string[]>;
  cohorts: CohortSummary[];
  /** The same for the same recipients, in any order. */
  fingerprint: string;
  /** For each column, a checksum of who has which value in it. */
  valueSums: Record<string, number>;
  /** For a saved audience: each column, and how many rows have a value in it. */
  filled?: Record<string, number>;
}

export const skippedCohort = -1;

export interface SavedAudience {
  id: number;
  name: string;
  savedAtMs: number;
  summary: AudienceSummary;
}

export function beginAudience(scope: Scope): Promise<number> {
  return scope.db.write(async (trx) => {
    const { id } = await trx
      .insertInto('audiences')
      .values({ scope: scope.id, touched_at: scope.db.now() })
      .returning('id')
      .executeTakeFirstOrThrow();
    return id;
  });
}

export async function addBlocks(
  scope: Scope,
  audience: number,
  blocks: readonly { cohort: number; rows: Row[] }[],
): Promise<void> {
  const values = blocks.map(({ cohort, rows }) => ({ audience, cohort, size: rows.length, payload: pack(rows) }));
  await scope.db.write(async (trx) => {
    for (const block of values) await trx.insertInto('blocks').values(block).execute();
    await trx.updateTable('audiences').set({ touched_at: scope.db.now() }).where('id', '=', audience).execute();
  });
}

/** Gives it the name. An earlier audience of that name lives on for the campaigns that use it. */
export function saveAudience(scope: Scope, audience: number, name: string, summary: AudienceSummary): Promise<void> {
  return withLaunchLock(scope, async (trx) => {
    const nowMs = scope.db.now();
    await trx
      .updateTable('audiences')
      .set({ name: null, touched_at: nowMs })
      .where('scope', '=', scope.id)
      .where('name', '=', name)
      .execute();
    await trx
      .updateTable('audiences')
      .set({ name, summary: JSON.stringify(summary), touched_at: nowMs })
      .where('id', '=', audience)
      .execute();
  });
}

export async function listAudiences(scope: Scope, name?: string): Promise<SavedAudience[]> {
  const rows = await scope.db.sql
    .selectFrom('audiences')
    .selectAll()
    .where('scope', '=', scope.id)
    .where('name', name === undefined ? 'is not' : '=', name ?? null)
    .orderBy('name')
    .execute();
  return rows.map((row) => ({
    id: row.id,
    name: row.name ?? '',
    savedAtMs: row.touched_at,
    summary: JSON.parse(row.summary ?? '{}'),
  }));
}

export async function findAudience(scope: Scope, name: string): Promise<SavedAudience> {
  const [audience] = await listAudiences(scope, name);
  if (!audience)
    throw new PushpaceError('not-found', `There is no saved audience named "${name}" for this project and destination`);
  return audience;
}

/** Takes its name away, if it has one, and deletes its rows unless a campaign still needs them. */
export async function dropAudience(scope: Scope, audience: number): Promise<void> {
  const needed = await withLaunchLock(scope, async (trx) => {
    const user = await trx
      .selectFrom('campaigns')
      .select('id')
      .where('audience', '=', audience)
      .limit(1)
      .executeTakeFirst();
    // Time zero tells a campaign that is being started, and retention if this is cut short, that it is going.
    await trx
      .updateTable('audiences')
      .set({ name: null, ...(!user && { touched_at: 0 }) })
      .where('id', '=', audience)
      .execute();
    return user !== undefined;
  });
  if (needed) return;
  await scope.db.deleteInSteps('blocks', (query) => query.where('audience', '=', audience));
  await scope.db.write((trx) => trx.deleteFrom('audiences').where('id', '=', audience).execute());
}
