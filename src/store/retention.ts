import { sql } from 'kysely';
import { endedStates } from '../contract/states.js';
import { usageKeptDays } from '../contract/usage.js';
import { forgetAuditEntries } from './access/audit.js';
import { dropUnnamedAudience } from './audiences/audiences.js';
import { sweepCancelled } from './campaigns/cancellation.js';
import { beginRemoval, finishRemovals } from './campaigns/removal.js';
import { forgetOldUses } from './caps/retention.js';
import type { Sql } from './database.js';
import { completeAbandonedErasures } from './erasure/erase.js';
import { forgetUsage, mergeUsage } from './fleet/usage.js';
import { forgetSubscriptions } from './fleet/webhook-outbox.js';
import { forgetDead } from './people/dead.js';
import { forgetUploadsAndDrafts } from './people/unlaunched.js';
import { findDependent } from './replace/keys.js';
import { unpack } from './rows/pack.js';
import type { Result } from './rows/row.js';
import { readDocuments, type Scope, unservedScopes, writeDocument } from './scope.js';
import { keyTables } from './singles/keys.js';
import { takeResults } from './singles/old-results.js';
import { forgetRecipients, indexRecipients } from './singles/recipients.js';

const dayMs = 24 * 60 * 60_000;
export const singleResultMs = dayMs;
const defaultKeepResultsMs = 30 * dayMs;
const deadTokenMs = 90 * dayMs;
/** A subscription outlasts a weekend with every server down. */
const subscriptionMs = 3 * dayMs;
/** How long an audience is kept that no campaign took, as when its loading was killed. */
const abandonedMs = dayMs;
/** Far longer than a process goes on trying to write its counts for a minute. */
const unmergedUsageMs = dayMs;
/** A store in memory must not grow for a day, so it keeps only this many results of single sends. */
const maxSingleResultsInMemory = 200_000;
const resultsPerDelete = 200;

type Stopped = () => boolean;

/**
 * Removes what has outlived its use from this scope, and from every other that no process is serving. It works in short
 * steps, and ends early when `stopped` says so. A scope that fails does not hold up the rest.
 */
export async function applyRetention(own: Scope, stopped: Stopped): Promise<void> {
  const failures: unknown[] = [];
  for (const scope of [own, ...(await unservedScopes(own))]) {
    if (stopped()) break;
    await tidyScope(scope, stopped).catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
  await forgetAuditEntries(own, stopped);
}

async function tidyScope(scope: Scope, stopped: Stopped): Promise<void> {
  const nowMs = scope.db.now();
  await forgetUploadsAndDrafts(scope, nowMs, stopped);
  await forgetSingles(scope, nowMs - singleResultMs, stopped);
  await indexRecipients(scope, stopped);
  await forgetDead(scope, { beforeMs: nowMs - deadTokenMs });
  await forgetSubscriptions(scope, nowMs - subscriptionMs, stopped);
  await finishCancels(scope);
  await forgetCampaignRows(scope, nowMs, stopped);
  await forgetUnusedAudiences(scope, nowMs - abandonedMs, stopped);
  await forgetOldUses(scope, stopped);
  await forgetUsage(scope, nowMs - usageKeptDays * dayMs);
  await mergeUsage(scope, nowMs - unmergedUsageMs, stopped);
  await completeAbandonedErasures(scope, stopped);
}

const endedCampaigns = (scope: Scope) =>
  scope.db.sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select('id')
    .where('progress.scope', '=', scope.id)
    .where('state', 'in', endedStates);

/** A cancel leaves rows pending if its process is killed, or if a worker that held some of them is. */
async function finishCancels(scope: Scope): Promise<void> {
  for (const { id } of await endedCampaigns(scope).where('pending', '>', 0).execute()) await sweepCancelled(scope, id);
}

/** How long the scope keeps the rows of a campaign that has ended, unless the campaign has a time of its own. */
export async function readKeepResultsMs(from: Sql, scope: Scope): Promise<number> {
  const { retention } = (await readDocuments(from, scope)) as { retention?: { keepResultsMs: number } };
  return retention?.keepResultsMs ?? defaultKeepResultsMs;
}

export const writeKeepResultsMs = (trx: Sql, scope: Scope, keepResultsMs: number): Promise<void> =>
  writeDocument(trx, scope, 'retention', { keepResultsMs });

/** A column of the campaign that this one corrects, or null if it is no correction. */
const ofCorrected = (column: 'audience' | 'keep_ms') =>
  sql`(select ${sql.ref(`corrected.${column}`)} from ${sql.table('campaigns')} as corrected where corrected.id = campaigns.corrects)`;

async function forgetCampaignRows(scope: Scope, nowMs: number, stopped: Stopped): Promise<void> {
  const usualMs = await readKeepResultsMs(scope.db.sql, scope);
  const old = endedCampaigns(scope)
    .where('audience', 'is not', null)
    .where('pending', '=', 0)
    // While a campaign can still be amended, its corrections' results say who has which message.
    .where(ofCorrected('audience'), 'is', null)
    .where(sql`active_at + coalesce(keep_ms, ${ofCorrected('keep_ms')}, ${usualMs})`, '<', nowMs);
  async function listDue(): Promise<number[]> {
    const due: number[] = [];
    for (const { id } of await old.execute()) if (!(await findDependent(scope.db.sql, scope, id))) due.push(id);
    return due;
  }
  // A correction becomes due only once its campaign has gone, so this goes on until none is left.
  for (let due = await listDue(); due.length > 0 && !stopped(); due = await listDue())
    for (const id of due) if (!stopped()) await scope.db.tidy((trx) => beginRemoval(trx, scope, id));
  await finishRemovals(scope, stopped);
}

async function forgetUnusedAudiences(scope: Scope, beforeMs: number, stopped: Stopped): Promise<void> {
  const unused = await scope.db.sql
    .selectFrom('audiences')
    .select('id')
    .where('scope', '=', scope.id)
    .where('name', 'is', null)
    .where('touched_at', '<', beforeMs)
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('campaigns').select('campaigns.id').whereRef('campaigns.audience', '=', 'audiences.id'))),
    )
    .execute();
  for (const { id } of unused) await dropUnnamedAudience(scope, id, stopped);
}

/** Removes the results of single sends that are old, and in memory also the oldest of those past the limit. */
async function forgetSingles(scope: Scope, beforeMs: number, stopped: Stopped): Promise<void> {
  const { db } = scope;
  const resultsIn = (from: Sql) => from.selectFrom('results').where('campaign', '=', scope.singles);
  let surplus = 0;
  if (db.dialect.kind === 'memory') {
    const { size } = await resultsIn(db.sql)
      .select(({ fn }) => fn.sum<number | null>('size').as('size'))
      .executeTakeFirstOrThrow();
    surplus = (size ?? 0) - maxSingleResultsInMemory;
  }
  async function forgetOldest(trx: Sql): Promise<number> {
    const oldest = await resultsIn(trx).select(['id', 'size', 'at']).orderBy('at').limit(resultsPerDelete).execute();
    const ids: number[] = [];
    for (const { id, size, at } of oldest) {
      if (at >= beforeMs && surplus <= 0) break;
      ids.push(id);
      surplus -= size;
    }
    if (ids.length > 0) await forgetResults(trx, scope, ids, beforeMs);
    return ids.length;
  }
  while (!stopped()) if ((await db.tidy(forgetOldest)) === 0) return;
}

/** A key goes with its message's final result, so that it never leads to a message of which nothing is known. */
async function forgetResults(trx: Sql, scope: Scope, ids: number[], beforeMs: number): Promise<void> {
  const gone = await takeResults(trx, scope, ids, beforeMs);
  const settled = gone.map(({ block, payload }) => ({
    block,
    slots: unpack<Result>(payload).flatMap(({ slot, outcome }) => (outcome === 'pending' ? [] : slot)),
  }));
  const count = settled.reduce((sum, { slots }) => sum + slots.length, 0);
  // Whoever writes keys locks this row first. Without that, the two could lock keys in opposite orders and deadlock.
  await trx
    .updateTable('progress')
    .set((update) => ({ forgotten: update('forgotten', '+', count) }))
    .where('campaign', '=', scope.singles)
    .execute();
  const blocks = gone.map(({ block }) => block);
  await forgetRecipients(trx, scope, blocks);
  for (const table of [...keyTables, 'withdrawals'] as const) {
    const found = await trx.selectFrom(table).select('block').distinct().where('block', 'in', blocks).execute();
    for (const { block, slots } of settled) {
      if (slots.length === 0 || !found.some((row) => row.block === block)) continue;
      await trx.deleteFrom(table).where('block', '=', block).where('slot', 'in', slots).execute();
    }
  }
}
