import { hash } from 'node:crypto';
import { sql } from 'kysely';
import { type AuditEntry, accessActions, auditKeptDays, maxAccessEntries } from '../../contract/audit.js';
import type { Sql } from '../database.js';
import { type Scope, wholeStore } from '../scope.js';

/** More writes for the transaction that makes a change, such as its audit entry. */
export type Alongside = (trx: Sql) => Promise<void>;

export interface NewAuditEntry {
  actor: string;
  action: string;
  subject: string;
  details?: Record<string, unknown>;
  /** The change is to the whole store, so every project's log shows it. */
  allProjects?: boolean;
}

/** What stands in the log for a target or a user id. Whoever knows one can find its entries, and the log gives away none. */
export const personalSubject = ({ salt }: Scope, who: string) =>
  `person-${hash('sha256', `${salt} ${who}`).slice(0, 16)}`;

/** It takes no lock, so it may come anywhere in a transaction. */
export async function insertAuditEntry(trx: Sql, scope: Scope, entry: NewAuditEntry): Promise<void> {
  const { actor, action, subject, details = {}, allProjects } = entry;
  await trx
    .insertInto('audit')
    .values({
      scope: allProjects ? wholeStore : scope.id,
      at: scope.db.now(),
      actor,
      action,
      subject,
      details: JSON.stringify(details),
    })
    .execute();
}

/** LIKE would take an underscore for a wildcard, and the two databases read JSON differently. */
const hasDetail = (name: string, value: string | boolean) =>
  sql<boolean>`replace(details, ${`"${name}":${JSON.stringify(value)}`}, '') <> details`;

/** Pausing everything is a change of settings, and is found among the pauses too. So is resuming it. */
function isAction(action: string) {
  const isExactly = sql<boolean>`action = ${action}`;
  if (action !== 'pause' && action !== 'resume') return isExactly;
  return sql<boolean>`(${isExactly} or (action = 'setControls' and ${hasDetail('paused', action === 'pause')}))`;
}

/** The name of the campaign that this draft started or resumed, if it did. */
export async function findLaunchOf(scope: Scope, draft: string): Promise<string | undefined> {
  const entry = await scope.db.sql
    .selectFrom('audit')
    .select('subject')
    .where('scope', '=', scope.id)
    .where('action', '=', 'launch')
    .where(hasDetail('draft', draft))
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
  return entry?.subject;
}

export interface AuditQuery {
  actor?: string;
  action?: string;
  subject?: string;
  before?: number;
  limit: number;
  /** Leaves out what belongs to the whole store. */
  projectOnly: boolean;
}

/** The newest first. */
export async function listAuditEntries(scope: Scope, filter: AuditQuery): Promise<AuditEntry[]> {
  const scopes = filter.projectOnly ? [scope.id] : [scope.id, wholeStore];
  let query = scope.db.sql.selectFrom('audit').selectAll().where('scope', 'in', scopes);
  if (filter.actor !== undefined) query = query.where('actor', '=', filter.actor);
  if (filter.action !== undefined) query = query.where(isAction(filter.action));
  if (filter.subject !== undefined)
    query = query.where('subject', 'in', [filter.subject, personalSubject(scope, filter.subject)]);
  if (filter.before !== undefined) query = query.where('id', '<', filter.before);
  const rows = await query.orderBy('id', 'desc').limit(filter.limit).execute();
  return rows.map(({ id, at, actor, action, subject, details }) => ({
    id,
    at: new Date(at).toISOString(),
    actor,
    action,
    subject,
    details: JSON.parse(details),
  }));
}

/** Old entries go from every scope together. Each of the `accessActions` has a limit of its own, so none can push out another. */
export async function forgetAuditEntries({ db, id }: Scope, stopped: () => boolean): Promise<void> {
  const entries = db.sql.selectFrom('audit').select('id');
  const beforeMs = db.now() - auditKeptDays * 24 * 60 * 60_000;
  if (await entries.where('at', '<', beforeMs).limit(1).executeTakeFirst())
    await db.deleteInSteps('audit', (query) => query.where('at', '<', beforeMs), stopped);
  for (const action of accessActions) {
    const scope = action === 'failedSignIn' ? wholeStore : id;
    const newestFirst = entries.where('scope', '=', scope).where('action', '=', action).orderBy('id', 'desc');
    const surplus = await newestFirst.limit(1).offset(maxAccessEntries).executeTakeFirst();
    if (!surplus) continue;
    await db.deleteInSteps(
      'audit',
      (query) => query.where('scope', '=', scope).where('action', '=', action).where('id', '<=', surplus.id),
      stopped,
    );
  }
}
