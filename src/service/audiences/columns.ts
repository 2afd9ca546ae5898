// Which columns an audience has and what each was read for, whether it comes from files or from the store.

import { plain } from '../../audience/columns/names.js';
import type { Audience, FileColumns, ReadOptions } from '../../audience/index.js';
import { describeColumns, firstStep, requiredColumns } from '../../audience/values/fields.js';
import type { AudienceColumns } from '../../contract/drafts.js';
import { invalid } from '../../contract/errors.js';
import type { UserIds } from '../../contract/user-ids.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import type { CheckedRequest } from '../campaigns/request.js';

/** The key in a row's fields that holds its zone as the cell has it. */
export const zoneField = '$zone';

export const maxCountedColumns = 1000;

export function mergeColumns(files: readonly AudienceColumns[]): AudienceColumns {
  const union = (role: keyof AudienceColumns) =>
    [...new Set(files.flatMap((columns) => columns[role]))].slice(0, maxCountedColumns);
  return {
    all: union('all'),
    target: union('target'),
    id: union('id'),
    locale: union('locale'),
    zone: union('zone'),
    priority: union('priority'),
  };
}

const isOwnColumn = (name: string) => !name.startsWith('$');

/** The names of the columns that have a value in some row of a saved audience. */
export const filledColumns = ({ filled = {} }: AudienceSummary): string[] => Object.keys(filled).filter(isOwnColumn);

/** See `AudienceSummary.lacking`. A record may name a column late, so a file also has those that its rows fill. */
export function lackingColumns(
  { files, columns = [] }: Audience,
  filledByFile: Map<number, Map<string, number>>,
): Record<string, string> {
  const namesByFile = Array.from(filledByFile, ([file, filled]) => {
    const names = [...(columns[file]?.all ?? []), ...filled.keys()].filter(isOwnColumn);
    return { file: files[file] ?? '', names: new Set(names.map(plain)) };
  });
  const all = [...new Set(namesByFile.flatMap(({ names }) => [...names]))].slice(0, maxCountedColumns);
  return Object.fromEntries(
    all.flatMap((name) => {
      const without = namesByFile.find(({ names }) => !names.has(name));
      return without ? [[name, without.file]] : [];
    }),
  );
}

/** Refuses a saved audience if one of its files would be refused for want of a column. */
export function checkEveryFileHasColumns({ lacking = {} }: AudienceSummary, options: ReadOptions, label: string): void {
  for (const name of requiredColumns(options)) {
    const step = firstStep(lacking, name);
    if (step) throw invalid(`${label} comes from several files, and ${lacking[step.key]} has no column "${name}"`);
  }
}

/** Whether stored rows already have the user ids that `idColumn` asks for. */
export const keepsUserIds = (userIds: UserIds, idColumn: string | undefined): boolean =>
  idColumn === undefined || (userIds.kind === 'column' && userIds.columns.join() === idColumn);

/** How stored rows are read with these options. A role that names no column keeps the one that they were stored with. */
export function rereadColumns(stored: AudienceColumns, options: ReadOptions): FileColumns {
  const names = Object.fromEntries(stored.all.map((name) => [name, true]));
  const columnFor = (path: string) => {
    const step = firstStep(names, path);
    return step && (step.rest ? path : step.key);
  };
  const described = describeColumns(stored.all, [], columnFor, options);
  const forRole = (role: 'locale' | 'zone') =>
    options.roles?.[role] === true && stored[role].length > 0 ? stored[role] : described[role];
  return { ...described, target: stored.target, id: stored.id, locale: forRole('locale'), zone: forRole('zone') };
}

/** The columns that a request names besides its message's. Its rows keep them, so that a resend can name them too. */
export function namedColumns({ where, localeColumn, zoneColumn, priorityColumn }: CheckedRequest): string[] {
  return [...(where?.columns ?? []), localeColumn, zoneColumn, priorityColumn].filter((name) => name !== undefined);
}

/** Those of an audience's columns that a campaign's rows keep. */
export function keptColumns(request: CheckedRequest, read: AudienceColumns | undefined): AudienceColumns | undefined {
  return read && { ...read, all: [...new Set([...(request.template?.columns ?? []), ...namedColumns(request)])] };
}
