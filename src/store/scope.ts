import { randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import type { Blackout } from '../contract/values.js';
import type { Pace } from '../policy/governor.js';
import { noCounts } from './campaigns/progress.js';
import type { Database, Sql } from './database.js';
import { slow } from './drivers/hints.js';

/** One project at one destination in one database: all that is learned belongs to it. */
export interface Scope {
  db: Database;
  id: number;
  /** Random, so that replace keys from two stores never meet. */
  salt: string;
  /** The campaign that holds its single sends. */
  singles: number;
}

/** The scope of what belongs to no one project, such as a key's audit entries. It has no row, and no campaigns. */
export const wholeStore = 0;
export const wholeStoreScope = (db: Database): Scope => ({ db, id: wholeStore, salt: '', singles: 0 });

/** Settings changed while running, for every process on the store. */
export interface Controls {
  paused?: boolean;
  quota?: { perMinute: number; setAtMs: number };
  /** In force beside each process's own. */
  blackouts?: Blackout[];
}

/** Finds the scope, or makes it. Finding one takes no lock, so a process that only reads never waits for a writer. */
export async function openScope(db: Database, project: string, destination: string): Promise<Scope> {
  const known = await selectScopes(db)
    .where('project', '=', project)
    .where('destination', '=', destination)
    .executeTakeFirst();
  return known ? { db, ...known } : createScope(db, project, destination);
}

/** The store's other scopes in which no process holds a lease. */
export async function unservedScopes({ db, id }: Scope): Promise<Scope[]> {
  const served = db.sql.selectFrom('workers').select('scope').where('expires_at', '>', db.now());
  const rows = await selectScopes(db).where('scopes.id', '<>', id).where('scopes.id', 'not in', served).execute();
  return rows.map((row) => ({ db, ...row }));
}

/** The project's scope at each destination. */
export async function scopesOfProject(db: Database, project: string): Promise<Scope[]> {
  const rows = await selectScopes(db).where('project', '=', project).orderBy('scopes.id').execute();
  return rows.map((row) => ({ db, ...row }));
}

const selectScopes = (db: Database) =>
  db.sql
    .selectFrom('scopes')
    .innerJoin('campaigns', 'campaigns.scope', 'scopes.id')
    .select(['scopes.id', 'salt', 'campaigns.id as singles'])
    .where('campaigns.name', '=', '');

/** Another process may be making the same one. The upsert locks its row, so the second finds what the first made. */
function createScope(db: Database, project: string, destination: string): Promise<Scope> {
  return db.write(async (trx) => {
    for (const table of ['scopes', 'campaigns'] as const) await db.dialect.failover?.skipIds(trx, table);
    const { id, salt } = await trx
      .insertInto('scopes')
      .values({ project, destination, salt: randomBytes(8).toString('base64url') })
      .onConflict((conflict) => conflict.columns(['project', 'destination']).doUpdateSet({ project }))
      .returning(['id', 'salt'])
      .executeTakeFirstOrThrow();
    const known = await trx
      .selectFrom('campaigns')
      .select('id')
      .where('scope', '=', id)
      .where('name', '=', '')
      .executeTakeFirst();
    if (known) return { db, id, salt, singles: known.id };
    const { id: singles } = await trx
      .insertInto('campaigns')
      .values({ scope: id, name: '', created_at: db.now(), header: '{}', spec: '{}' })
      .returning('id')
      .executeTakeFirstOrThrow();
    await trx
      .insertInto('progress')
      .values({
        ...noCounts(),
        campaign: singles,
        scope: id,
        state: 'running',
        forced: 0,
        maybe_sent: 0,
        active_at: db.now(),
      })
      .execute();
    return { db, id, salt, singles };
  });
}

/** Every scope of the store, the one with the latest campaign first. Given a name, only those with that campaign. */
export function listScopes(db: Database, campaign?: string): Promise<{ project: string; destination: string }[]> {
  return db.sql
    .selectFrom('scopes')
    .innerJoin('campaigns', 'campaigns.scope', 'scopes.id')
    .select(['project', 'destination'])
    .$if(campaign !== undefined, (query) => query.where('campaigns.name', '=', campaign ?? ''))
    .groupBy(['project', 'destination'])
    .orderBy(({ fn }) => fn.max('campaigns.id'), 'desc')
    .execute();
}

/** Runs `work` while no other process can decide anything for this scope. */
export function withScopeLock<T>(
  scope: Scope,
  work: (trx: Sql, pace: string | null, nowMs: number) => Promise<T>,
): Promise<T> {
  const { db } = scope;
  return db.write(async (trx) => {
    // The clock is read by the outer query, and so after any wait for the lock.
    const locked = db.dialect.lock(trx.selectFrom('scopes').select('pace').where('id', '=', scope.id));
    const { pace, nowMs } = await db.withClock((clock) =>
      trx
        .selectFrom(locked.as('locked'))
        .select(['pace', clock.as('nowMs')])
        .executeTakeFirstOrThrow(),
    );
    return work(trx, pace, nowMs);
  });
}

/**
 * Runs `work` while no other process can start a campaign or name an audience in this scope. Starting a large campaign
 * takes seconds, which renewals could not wait for, so this is not the scope's lock.
 */
export function withLaunchLock<T>(scope: Scope, work: (trx: Sql) => Promise<T>): Promise<T> {
  const { db } = scope;
  return db.write(async (trx) => {
    const lock = db.dialect.lock(trx.selectFrom('campaigns').select('id').where('id', '=', scope.singles));
    await sql`${slow} select id from ${lock} as locked`.execute(trx);
    return work(trx);
  });
}

/** Runs `work`, which may take minutes, while no process can take or renew a lease. */
export function withEveryScopeLocked<T>(db: Database, work: (trx: Sql) => Promise<T>): Promise<T> {
  return db.write(async (trx) => {
    await sql`${slow} select id from ${db.dialect.lock(trx.selectFrom('scopes').select('id'))} as locked`.execute(trx);
    return work(trx);
  });
}

export async function readPace(scope: Scope): Promise<Pace | undefined> {
  const { pace } = await scope.db.sql
    .selectFrom('scopes')
    .select('pace')
    .where('id', '=', scope.id)
    .executeTakeFirstOrThrow();
  return pace ? JSON.parse(pace) : undefined;
}

export async function readDocuments(sql: Sql, scope: Scope): Promise<Record<string, unknown>> {
  const rows = await sql.selectFrom('documents').select(['name', 'body']).where('scope', '=', scope.id).execute();
  return Object.fromEntries(rows.map(({ name, body }) => [name, JSON.parse(body)]));
}

export async function writeDocument(trx: Sql, scope: Scope, name: string, value: unknown): Promise<void> {
  const body = JSON.stringify(value);
  await trx
    .insertInto('documents')
    .values({ scope: scope.id, name, body })
    .onConflict((conflict) => conflict.columns(['scope', 'name']).doUpdateSet({ body }))
    .execute();
}

/** `change` may make other writes in the same transaction. */
export function changeDocument<T>(
  scope: Scope,
  name: string,
  change: (value: T | undefined, nowMs: number, trx: Sql) => T | Promise<T>,
): Promise<T> {
  return withScopeLock(scope, async (trx, _pace, nowMs) => {
    const documents = await readDocuments(trx, scope);
    const value = await change(documents[name] as T | undefined, nowMs, trx);
    await writeDocument(trx, scope, name, value);
    return value;
  });
}
