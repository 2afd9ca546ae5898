import type { SavedRow } from '../../../contract/lookup.js';
import { listAudiences, type SavedAudience } from '../../../store/audiences/audiences.js';
import { isNamed } from '../../../store/people/digests.js';
import { readBlocksWith } from '../../../store/people/lookup.js';
import { findDigests, indexedDigestsOf } from '../../../store/people/lookup-index.js';
import type { Scope } from '../../../store/scope.js';

/** With every value. A name that begins with `$` is a copy that pushpace made. */
async function rowsIn(scope: Scope, audiences: SavedAudience[], who: string, limit: number): Promise<SavedRow[]> {
  const found: SavedRow[] = [];
  for (const { id, name, summary } of audiences) {
    const matches = await findDigests(scope, indexedDigestsOf(who), id);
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

/** Their first rows in saved audiences. One that loses its name may lose its rows at once, so the search is made again. */
export async function searchSaved(scope: Scope, who: string, limit: number): Promise<SavedRow[]> {
  let audiences = await listAudiences(scope);
  while (audiences.length > 0) {
    const found = await rowsIn(scope, audiences, who, limit);
    const searched = audiences;
    audiences = await listAudiences(scope);
    const stillSaved = new Set(audiences.map(({ id }) => id));
    if (searched.every(({ id }) => stillSaved.has(id))) return found;
  }
  return [];
}
