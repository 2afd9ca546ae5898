import type { Selectable } from 'kysely';
import type { AudienceColumns, LocaleCount } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import type { UserIds } from '../../contract/user-ids.js';
import type { Alongside } from '../access/audit.js';
import { type Sql, slices } from '../database.js';
import { forgetIndex } from '../people/lookup-index.js';
import type { Schema } from '../schema.js';
import { type Scope, withLaunchLock } from '../scope.js';
import { listBlocks } from './read-blocks.js';
import { deleteBlocks, lostPart } from './write-blocks.js';

/** Rows of an audience that start together in one queue. It has at least one. */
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
  /** For a saved audience: each column, and how many rows have a value in it. */
  filled?: Record<string, number>;
  /** For a saved audience: each column that only some of its files have, and the first file that lacks it. */
  lacking?: Record<string, string>;
  /** For a saved audience: how many of the rows to send have been erased since. */
  erased?: number;
  /** How its files were read, taken together. */
  columns?: AudienceColumns;
  /** How many of the rows to send have each locale, as they spell it. Absent if a saved audience has too many spellings. */
  locales?: LocaleCount[];
  userIds: UserIds;
  /** How many table rows find its people: the buckets of its lookup index, and the user ids of its shared devices. */
  indexRows?: number;
}

export interface SavedAudience {
  id: number;
  name: string;
  savedAtMs: number;
  summary: AudienceSummary & { columns: AudienceColumns };
}

const savedAudienceOf = (row: Selectable<Schema['audiences']>): SavedAudience => ({
  id: row.id,
  name: row.name ?? '',
  savedAtMs: row.touched_at,
  summary: { ...JSON.parse(row.summary ?? '{}'), erased: row.erased },
});

/** `source` is the saved audience whose rows it may refer to, which is then kept for as long as it is. */
export function beginAudience(scope: Scope, source?: number): Promise<number> {
  return scope.db.write(async (trx) => {
    await scope.db.dialect.failover?.skipIds(trx, 'audiences');
    const { id } = await trx
      .insertInto('audiences')
      .values({ scope: scope.id, touched_at: scope.db.now(), source })
      .returning('id')
      .executeTakeFirstOrThrow();
    return id;
  });
}

/** Loading takes many commits, and a failover between them leaves the audience without some of its parts or changes. */
export async function checkAudienceIsWhole(
  trx: Sql,
  audience: number,
  { total, cohorts, indexRows = 0 }: { total: number; cohorts: readonly { count: number }[]; indexRows?: number },
): Promise<void> {
  const blocks = trx.selectFrom('blocks').where('audience', '=', audience);
  const buckets = trx.selectFrom('lookup_index').where('audience', '=', audience);
  const sizes = await blocks
    .select(({ fn }) => ['cohort', fn.sum<number>('size').as('rows')])
    .groupBy('cohort')
    .execute();
  const count = trx.fn.countAll<number>().as('count');
  const stored = await trx
    .selectNoFrom([
      buckets.select(count).as('buckets'),
      blocks.innerJoin('shared_devices', 'block', 'id').select(count).as('shared'),
    ])
    .executeTakeFirstOrThrow();
  const hasEveryRow = sizes.reduce((sum, { rows }) => sum + rows, 0) === total;
  const hasSameCohorts = sizes.every(({ cohort, rows }) => cohort < 0 || rows === cohorts[cohort]?.count);
  if (!hasEveryRow || !hasSameCohorts || (stored.buckets ?? 0) + (stored.shared ?? 0) < indexRows) throw lostPart();
}

/** Gives it the name. An earlier audience of that name lives on for the campaigns that use it. */
export function saveAudience(
  scope: Scope,
  audience: number,
  name: string,
  summary: AudienceSummary,
  alongside?: Alongside,
): Promise<SavedAudience> {
  return withLaunchLock(scope, async (trx) => {
    await checkAudienceIsWhole(trx, audience, summary);
    const nowMs = scope.db.now();
    await trx
      .updateTable('audiences')
      .set({ name: null, touched_at: nowMs })
      .where('scope', '=', scope.id)
      .where('name', '=', name)
      .execute();
    const saved = await trx
      .updateTable('audiences')
      .set({ name, summary: JSON.stringify(summary), touched_at: nowMs })
      .where('id', '=', audience)
      .returningAll()
      .executeTakeFirstOrThrow(lostPart);
    await alongside?.(trx);
    return savedAudienceOf(saved);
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
  return rows.map(savedAudienceOf);
}

const noneNamed = (name: string) =>
  new PushpaceError('not-found', `There is no saved audience named "${name}" for this project and destination`);

export async function findAudience(scope: Scope, name: string): Promise<SavedAudience> {
  const [audience] = await listAudiences(scope, name);
  if (!audience) throw noneNamed(name);
  return audience;
}

export async function audienceIdOf(sql: Sql, scope: Scope, name: string): Promise<number | undefined> {
  const named = sql.selectFrom('audiences').select('id').where('scope', '=', scope.id).where('name', '=', name);
  return (await named.executeTakeFirst())?.id;
}

/** Longer than reading the largest audience takes, and than a server keeps a draft. */
const readingMs = 60 * 60_000;

/** Finds a saved audience, and keeps its rows for an hour even if it is replaced or removed. */
export async function findAudienceToRead(scope: Scope, name: string): Promise<SavedAudience> {
  for (;;) {
    const audience = await findAudience(scope, name);
    const stillNamed = await withLaunchLock(scope, (trx) =>
      trx
        .updateTable('audiences')
        .set({ read_until: scope.db.now() + readingMs })
        .where('id', '=', audience.id)
        .where('name', '=', name)
        .returning('id')
        .executeTakeFirst(),
    );
    if (stillNamed) return audience;
  }
}

/** Takes its name away. Its rows are deleted now or, if a campaign or a reader needs them, by retention. */
export async function removeSavedAudience(scope: Scope, name: string, alongside?: Alongside): Promise<void> {
  const unused = await withLaunchLock(scope, async (trx) => {
    const audience = await audienceIdOf(trx, scope, name);
    if (audience === undefined) throw noneNamed(name);
    await trx.updateTable('audiences').set({ name: null }).where('id', '=', audience).execute();
    await alongside?.(trx);
    return (await markIfUnused(trx, scope, audience)) ? audience : undefined;
  });
  if (unused !== undefined) await deleteAudience(scope, unused);
}

/** Deletes it unless it is saved, or a campaign, a selection or a reader needs it. Retention completes a deletion that is stopped. */
export async function dropUnnamedAudience(scope: Scope, audience: number, stopped = () => false): Promise<void> {
  if (stopped()) return;
  const unused = await withLaunchLock(scope, (trx) => markIfUnused(trx, scope, audience));
  if (unused) await deleteAudience(scope, audience, stopped);
}

/** Time zero tells a campaign that is being started, and retention if deleting is cut short, that the audience is going. */
async function markIfUnused(trx: Sql, scope: Scope, audience: number): Promise<boolean> {
  const marked = await trx
    .updateTable('audiences')
    .set({ touched_at: 0 })
    .where('id', '=', audience)
    .where('name', 'is', null)
    .where('read_until', '<=', scope.db.now())
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('campaigns').select('campaigns.id').where('campaigns.audience', '=', audience))),
    )
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('audiences as selection').select('selection.id').where('selection.source', '=', audience))),
    )
    .returning('id')
    .executeTakeFirst();
  return marked !== undefined;
}

/** About 2 MB, all of which is overwritten. */
const blocksPerDelete = 20;

async function deleteAudience(scope: Scope, audience: number, stopped = () => false): Promise<void> {
  const { db } = scope;
  const ids = (await listBlocks(db.sql, [audience], 'all')).map(({ id }) => id);
  for (const some of slices(ids, blocksPerDelete)) if (!stopped()) await db.tidy((trx) => deleteBlocks(trx, some));
  await forgetIndex(scope, audience, stopped);
  if (stopped()) return;
  const deleted = await db.write((trx) =>
    trx.deleteFrom('audiences').where('id', '=', audience).returning('source').executeTakeFirst(),
  );
  if (deleted?.source) await dropUnnamedAudience(scope, deleted.source, stopped);
}
