// A draft waits in the store, so that any process can launch it. Its row goes in the transaction that launches it.
import { dropUnnamedAudience } from '../audiences/audiences.js';
import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';

interface NewDraft {
  id: string;
  /** The audience that goes when the draft does. Absent for one that it only borrows. */
  audience: number | undefined;
  expiresAtMs: number;
  body: object;
}

export async function insertDraft(scope: Scope, { id, audience, expiresAtMs, body }: NewDraft): Promise<void> {
  const row = { id, scope: scope.id, audience, expires_at: expiresAtMs, body: JSON.stringify(body) };
  await scope.db.write((trx) => trx.insertInto('drafts').values(row).execute());
}

export async function readDraft<Body>(scope: Scope, id: string): Promise<Body | undefined> {
  const row = await scope.db.sql
    .selectFrom('drafts')
    .select('body')
    .where('id', '=', id)
    .where('scope', '=', scope.id)
    .where('expires_at', '>', scope.db.now())
    .executeTakeFirst();
  return row && JSON.parse(row.body);
}

export async function listDrafts<Body>(scope: Scope): Promise<Body[]> {
  const rows = await scope.db.sql.selectFrom('drafts').select('body').where('scope', '=', scope.id).execute();
  return rows.map(({ body }) => JSON.parse(body));
}

/** Only one caller ever gets it, and must then use or drop its audience. */
export function takeDraft(trx: Sql, scope: Scope, id: string): Promise<{ audience: number | null } | undefined> {
  const taking = trx.deleteFrom('drafts').where('id', '=', id).where('scope', '=', scope.id);
  return taking.returning('audience').executeTakeFirst();
}

/** Removes it with its audience. Returns whether there was one. */
export async function dropDraft(scope: Scope, id: string): Promise<boolean> {
  const taken = await scope.db.write((trx) => takeDraft(trx, scope, id));
  if (taken?.audience) await dropUnnamedAudience(scope, taken.audience);
  return taken !== undefined;
}
