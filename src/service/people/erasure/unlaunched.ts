// Uploads and drafts cannot be changed, so those that name erased people are dropped. A draft's rows are erased as any are.
import { anyTextOf } from '../../../audience/any-text.js';
import { isRefusal } from '../../../contract/errors.js';
import { comparable } from '../../../message/user-id.js';
import { dropUpload, listUploads, readUpload } from '../../../store/audiences/uploads.js';
import { dropDraft, listDrafts } from '../../../store/campaigns/drafts.js';
import { filtersWithout } from '../../../store/erasure/mentions.js';
import type { People } from '../../../store/erasure/people.js';
import { forgetUploadsAndDrafts } from '../../../store/people/unlaunched.js';
import type { Scope } from '../../../store/scope.js';
import type { Draft } from '../../campaigns/launch.js';
import { searchFor } from './name-search.js';

async function dropUploads(scope: Scope, people: People): Promise<void> {
  let search: ReturnType<typeof searchFor> | undefined;
  for (const { id, name, bytes, whole } of await listUploads(scope)) {
    search ??= searchFor(people.names.map(comparable));
    // What is still arriving, or cannot be read, may name them.
    const mayName =
      !whole ||
      (await search(anyTextOf({ name, bytes: readUpload(scope, { id, bytes }) })).catch((error: unknown) =>
        isRefusal(error) ? true : Promise.reject(error),
      ));
    if (mayName) await dropUpload(scope, id);
  }
}

function namesAny({ request: { to, message, where = [] }, loaded }: Draft, people: People): boolean {
  const ownTarget = to ? '' : JSON.stringify(message);
  return (
    people.withoutNames(ownTarget) !== ownTarget ||
    filtersWithout(people, where, loaded.summary.userIds).join() !== where.join()
  );
}

export async function dropUnlaunched(scope: Scope, people: People): Promise<void> {
  await forgetUploadsAndDrafts(scope, scope.db.now());
  await dropUploads(scope, people);
  for (const draft of await listDrafts<Draft>(scope)) if (namesAny(draft, people)) await dropDraft(scope, draft.id);
}
