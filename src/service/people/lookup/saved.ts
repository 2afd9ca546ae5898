import type { SavedRow } from '../../../contract/lookup.js';
import { listAudiences } from '../../../store/audiences/audiences.js';
import { isNamed } from '../../../store/people/digests.js';
import { readBlocksWith } from '../../../store/people/lookup.js';
import type { Match } from '../../../store/people/lookup-index.js';
import type { Scope } from '../../../store/scope.js';

/** Their first rows in saved audiences, with every value. A name that begins with `$` is a copy that pushpace made. */
export async function searchSaved(scope: Scope, who: string, matches: Match[], limit: number): Promise<SavedRow[]> {
  const found: SavedRow[] = [];
  for (const { id, name, summary } of await listAudiences(scope)) {
    for await (const blocks of readBlocksWith(scope, id, who, matches)) {
      for (const stored of blocks.flatMap(({ rows }) => rows).filter((row) => isNamed(row, who))) {
        const { target, kind, userId = null, file, row, fields = {} } = stored;
        const values = Object.fromEntries(Object.entries(fields).filter(([column]) => !column.startsWith('$')));
        found.push({ audience: name, target, kind, userId, file: summary.files[file] ?? '', row, values });
      }
      if (found.length >= limit) return found.slice(0, limit);
    }
  }
  return found;
}
