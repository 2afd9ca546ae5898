// Suppressions have a table row each, found by the digest of whom they are for. Beside the table is a log of every digest
// that was ever added, packed in pages, which a process can read whole in milliseconds. See suppression-screen.ts.
import { randomBytes } from 'node:crypto';
import type { Suppression } from '../../contract/suppressions.js';
import { isPlainlyTarget } from '../../message/user-id.js';
import { invariant } from '../../runtime/invariant.js';
import type { Alongside } from '../access/audit.js';
import { breathe, type Sql, slices } from '../database.js';
import { type Scope, writeDocument } from '../scope.js';
import { listDigestOf, packDigests, unpackDigests } from './digests.js';
import { hashedFormOf, isHashed, nameDigestsOf, wordsOf } from './hashed-names.js';

export interface SuppressionState {
  /** How many suppressions there are. */
  total: number;
  /** How many digests the log has. Removing a suppression leaves its digest there. */
  logged: number;
  /** Different after every change. It is random, so that it cannot come round again in a store that has lost commits. */
  version: string;
}

export const digestsPerLogPage = 8192;
const documentName = 'suppressions';
const noSuppressions: SuppressionState = { total: 0, logged: 0, version: '' };
/** The category of a suppression that covers them all. */
const everything = '';
/** Few enough that a step keeps SQLite's other writers waiting for only tens of milliseconds. */
const changesPerStep = 2000;

/** A token and its installation ID have the same one, so that either finds the other. */
export function suppressionDigestOf(who: string): number {
  if (!isHashed(who)) return listDigestOf(who);
  const { name, installation = name } = nameDigestsOf(who);
  return (wordsOf(installation)[0] as number) >>> 0;
}

/** The same for every spelling of a name, and for its hashed form. */
const keyOf = (who: string) => nameDigestsOf(who).name;

export async function readSuppressionState(scope: Scope): Promise<SuppressionState> {
  const row = await scope.db.sql
    .selectFrom('documents')
    .select('body')
    .where('scope', '=', scope.id)
    .where('name', '=', documentName)
    .executeTakeFirst();
  return row ? JSON.parse(row.body) : noSuppressions;
}

/** Makes those who change suppressions take turns. The scope's own lock would hold up every renewal. */
async function lockState(trx: Sql, scope: Scope): Promise<SuppressionState> {
  const { body } = await trx
    .insertInto('documents')
    .values({ scope: scope.id, name: documentName, body: JSON.stringify(noSuppressions) })
    .onConflict((conflict) => conflict.columns(['scope', 'name']).doUpdateSet({ name: documentName }))
    .returning('body')
    .executeTakeFirstOrThrow();
  return JSON.parse(body);
}

function toSuppression({ id, who, category, at }: { id: number; who: string; category: string; at: number }) {
  return { id, who, category: category === everything ? null : category, at: new Date(at).toISOString() };
}

const selectSuppressions = (from: Sql, scope: Scope) =>
  from.selectFrom('suppressions').select(['id', 'who', 'category', 'at']).where('scope', '=', scope.id);

export async function suppressionsWith(from: Sql, scope: Scope, digests: Iterable<number>): Promise<Suppression[]> {
  const found: Suppression[] = [];
  for (const some of slices([...new Set(digests)])) {
    const rows = await selectSuppressions(from, scope).where('digest', 'in', some).execute();
    for (const row of rows) found.push(toSuppression(row));
  }
  return found;
}

export async function readLogPage(from: Sql, scope: Scope, page: number): Promise<Uint32Array> {
  const row = await from
    .selectFrom('suppression_log')
    .select('digests')
    .where('scope', '=', scope.id)
    .where('page', '=', page)
    .executeTakeFirst();
  return unpackDigests(row ? row.digests : '');
}

async function appendToLog(trx: Sql, scope: Scope, logged: number, added: readonly number[]): Promise<void> {
  let page = Math.floor(logged / digestsPerLogPage);
  const before = await readLogPage(trx, scope, page);
  invariant(before.length === logged % digestsPerLogPage, 'the log of suppressions is as long as its count');
  for (const some of slices([...before, ...added], digestsPerLogPage)) {
    const digests = packDigests(some);
    await trx
      .insertInto('suppression_log')
      .values({ scope: scope.id, page, digests })
      .onConflict((conflict) => conflict.columns(['scope', 'page']).doUpdateSet({ digests }))
      .execute();
    page++;
  }
}

export interface SuppressionChange {
  who: readonly string[];
  category: string | undefined;
  /** Joins the first step that changes anything. */
  alongside: Alongside;
}

interface Entry {
  who: string;
  digest: number;
}

/** `present` has the ids of those entries that are suppressed now, by `keyOf`. Returns the new counts. */
type Step = (
  trx: Sql,
  entries: Entry[],
  present: Map<string, number>,
  state: SuppressionState,
) => Promise<Omit<SuppressionState, 'version'>>;

/** Returns how many suppressions were added or removed. Repeating a change that was cut short completes it. */
async function changeInSteps(scope: Scope, change: SuppressionChange, step: Step): Promise<number> {
  const { category = null, alongside } = change;
  const distinct = new Map(change.who.map((who) => [keyOf(who), who]));
  const all = [...distinct.values()].map((who) => ({ who, digest: suppressionDigestOf(who) }));
  // In order of digest, a step touches few pages of the index.
  if (all.length > changesPerStep) all.sort((a, b) => a.digest - b.digest);
  let changed = 0;
  for (const entries of slices(all, changesPerStep)) {
    changed += await scope.db.write(async (trx) => {
      const before = await lockState(trx, scope);
      const near = await suppressionsWith(
        trx,
        scope,
        entries.map(({ digest }) => digest),
      );
      const present = new Map(near.filter((one) => one.category === category).map(({ who, id }) => [keyOf(who), id]));
      const after = await step(trx, entries, present, before);
      if (after.total === before.total) return 0;
      await writeDocument(trx, scope, documentName, { ...after, version: randomBytes(9).toString('base64url') });
      if (changed === 0) await alongside(trx);
      return Math.abs(after.total - before.total);
    });
    await breathe();
  }
  return changed;
}

/** Whether any suppression of a user id covers a message in this category, or in none. */
export async function hasUserSuppressions(scope: Scope, category: string | undefined): Promise<boolean> {
  const found = await scope.db.sql
    .selectFrom('suppressions')
    .select('id')
    .where('scope', '=', scope.id)
    .where('category', 'in', [everything, category ?? everything])
    .where('kind', '=', 'user')
    .limit(1)
    .executeTakeFirst();
  return found !== undefined;
}

const maxListedCategories = 200;

/** It steps through the index from one category to the next, since each may have millions of suppressions. */
export async function suppressedCategories(scope: Scope): Promise<string[]> {
  const categories: string[] = [];
  while (categories.length < maxListedCategories) {
    const next = await scope.db.sql
      .selectFrom('suppressions')
      .select('category')
      .where('scope', '=', scope.id)
      .where('category', '>', categories.at(-1) ?? everything)
      .orderBy('category')
      .limit(1)
      .executeTakeFirst();
    if (!next) break;
    categories.push(next.category);
  }
  return categories;
}

export function addSuppressions(scope: Scope, change: SuppressionChange): Promise<number> {
  const { category = everything } = change;
  return changeInSteps(scope, change, async (trx, entries, present, { total, logged }) => {
    const fresh = entries.filter(({ who }) => !present.has(keyOf(who)));
    if (fresh.length === 0) return { total, logged };
    const shared = { scope: scope.id, category, at: scope.db.now() };
    for (const some of slices(fresh)) {
      await trx
        .insertInto('suppressions')
        .values(some.map((entry) => ({ ...shared, ...entry, kind: isPlainlyTarget(entry.who) ? 'target' : 'user' })))
        .execute();
    }
    await appendToLog(
      trx,
      scope,
      logged,
      fresh.map(({ digest }) => digest),
    );
    return { total: total + fresh.length, logged: logged + fresh.length };
  });
}

export function removeSuppressions(scope: Scope, change: SuppressionChange): Promise<number> {
  return changeInSteps(scope, change, async (trx, entries, present, { total, logged }) => {
    const ids = entries.flatMap(({ who }) => present.get(keyOf(who)) ?? []);
    for (const some of slices(ids)) await trx.deleteFrom('suppressions').where('id', 'in', some).execute();
    return { total: total - ids.length, logged };
  });
}

/** They go on working, and no longer say whom they are for. */
export async function hashSuppressions({ db }: Scope, suppressions: readonly Suppression[]): Promise<void> {
  for (const some of slices(suppressions)) {
    await db.tidy(async (trx) => {
      for (const { id, who } of some)
        await trx
          .updateTable('suppressions')
          .set({ who: hashedFormOf(who) })
          .where('id', '=', id)
          .execute();
    });
  }
}

export interface SuppressionQuery {
  who?: string;
  category?: string;
  before?: number;
  limit: number;
}

/** The newest first. */
export async function listSuppressions(scope: Scope, filter: SuppressionQuery): Promise<Suppression[]> {
  const { who, category, before = Number.MAX_SAFE_INTEGER, limit } = filter;
  if (who !== undefined) {
    // Filtered here, so that no planner prefers the index by id.
    const near = await suppressionsWith(scope.db.sql, scope, [suppressionDigestOf(who)]);
    return near
      .filter((one) => keyOf(one.who) === keyOf(who))
      .filter((one) => one.id < before && (category === undefined || one.category === category))
      .sort((a, b) => b.id - a.id)
      .slice(0, limit);
  }
  let query = selectSuppressions(scope.db.sql, scope).where('id', '<', before);
  if (category !== undefined) query = query.where('category', '=', category);
  return (await query.orderBy('id', 'desc').limit(limit).execute()).map(toSuppression);
}
