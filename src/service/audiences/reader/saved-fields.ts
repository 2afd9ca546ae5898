// Finds, once for a whole saved audience, the column that each of a campaign's values comes from.
import { plain } from '../../../audience/columns/names.js';
import { firstStep } from '../../../audience/values/fields.js';
import { ambiguousField } from '../../../audience/values/grouped-numbers.js';
import { localeField } from '../../../message/templates/template.js';
import type { AudienceSummary } from '../../../store/audiences/audiences.js';
import type { FieldSources } from '../../../store/audiences/values.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { keepsUserIds, maxCountedColumns, zoneField } from '../columns.js';

export interface SavedFields {
  sources: FieldSources;
  /** For each filter, its column and the path within that. */
  filtered: { column: string; path: string }[];
}

/**
 * Nothing if some value has no one column to come from, as when records spell a name in two ways, or if the rows are to
 * have other user ids. The rows must then be read one by one, which also finds the words for a column that is absent.
 */
export function savedFieldsOf(
  { filled = {}, userIds }: AudienceSummary,
  request: CheckedRequest,
): SavedFields | undefined {
  const { template, where, localeColumn, zoneColumn, priorityColumn, idColumn } = request;
  const names = Object.keys(filled);
  if (names.length >= maxCountedColumns || !keepsUserIds(userIds, idColumn)) return undefined;

  const sources = new Map<string, string>();
  let isPlain = true;
  function locate(name: string) {
    const { key = '', rest = '' } = firstStep(filled, name) ?? {};
    isPlain &&= key !== '' && names.filter((other) => plain(other) === plain(key)).length === 1;
    return { column: key, path: rest };
  }
  function take(field: string, name: string): void {
    const { column, path } = locate(name);
    isPlain &&= path === '';
    sources.set(field, column);
    sources.set(name, column);
  }

  const filtered = (where?.filters ?? []).map(({ column }) => locate(column));
  for (const { column } of filtered) sources.set(column, column);
  for (const name of template?.columns ?? []) take(name, name);
  for (const field of [ambiguousField, zoneField, ...(template?.localised ? [localeField] : [])])
    if (Object.hasOwn(filled, field)) sources.set(field, field);
  if (localeColumn) take(template?.localised ? localeField : localeColumn, localeColumn);
  if (zoneColumn) take(zoneField, zoneColumn);
  if (priorityColumn) take('$priority', priorityColumn);
  return isPlain ? { sources: [...sources], filtered } : undefined;
}
