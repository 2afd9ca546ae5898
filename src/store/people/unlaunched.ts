import { dropUpload } from '../audiences/uploads.js';
import { dropDraft } from '../campaigns/drafts.js';
import type { Scope } from '../scope.js';

/** Removes the scope's uploads that expire by this time, and such drafts with their audiences. */
export async function forgetUploadsAndDrafts(scope: Scope, byMs: number, stopped = () => false): Promise<void> {
  const due = (table: 'uploads' | 'drafts') =>
    scope.db.sql.selectFrom(table).select('id').where('scope', '=', scope.id).where('expires_at', '<=', byMs).execute();
  for (const { id } of await due('uploads')) if (!stopped()) await dropUpload(scope, id, stopped);
  for (const { id } of await due('drafts')) if (!stopped()) await dropDraft(scope, id);
}
