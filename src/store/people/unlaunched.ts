import { dropUpload } from '../audiences/uploads.js';
import { dropDraft } from '../campaigns/drafts.js';
import { noDeadline } from '../schema.js';
import type { Scope } from '../scope.js';

/**
 * Removes the lists of people that are no campaign's yet: the scope's uploads, and its drafts with their audiences. That
 * is all of them, or those that expire by a given time. An upload that is still arriving or being fetched then fails.
 */
export async function forgetUploadsAndDrafts(scope: Scope, byMs = noDeadline, stopped = () => false): Promise<void> {
  const due = (table: 'uploads' | 'drafts') =>
    scope.db.sql.selectFrom(table).select('id').where('scope', '=', scope.id).where('expires_at', '<=', byMs).execute();
  for (const { id } of await due('uploads')) if (!stopped()) await dropUpload(scope, id, stopped);
  for (const { id } of await due('drafts')) if (!stopped()) await dropDraft(scope, id);
}
