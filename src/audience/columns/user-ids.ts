// Who a row is. Every format asks `decideUserIds` which column holds the user ids, and `userIdOf` what a cell of it says.
import { areUnsure, type IdDamage, maxUserIdChars, noIdColumn, type UserIds } from '../../contract/user-ids.js';
import type { Recipient } from '../../message/recipient.js';
import { isRoundedBySpreadsheet } from '../../message/user-id.js';
import { replacementCharacter } from '../formats/text.js';
import type { FileColumns, ReadOptions } from '../types.js';
import { idOf, isNull, typeWrappers } from '../values/fields.js';
import { plain, usualNames } from './names.js';

export const userIdNames = new Set(usualNames.userId.map(plain));

/** What a file has shown of itself. */
interface Shown {
  file: string;
  /** Its columns, or the dotted paths in its records. */
  names: readonly string[];
  /** Those of them that hold its targets. */
  targets: readonly string[];
  /** The column that has the keys of records which are keyed by user. */
  userKey?: string;
}

/** The columns whose names say that they hold the ids of the people whose targets these are. */
export function userIdColumns(names: readonly string[], targets: readonly string[]): string[] {
  const targetPaths = ['', ...targets].map((target) => `${plain(target)}.`);
  const holdsTarget = (steps: string[]) =>
    steps.length === 0 || targetPaths.some((path) => path.startsWith(`${steps.join('.')}.`));
  // An id in any other part of a record, such as `referrer.user_id`, is someone else's.
  function isOwnersId(path: string): boolean {
    const steps = plain(path).split('.');
    const last = steps.pop() as string;
    if (steps.at(-1) === 'user') return (last === 'id' || userIdNames.has(last)) && holdsTarget(steps.slice(0, -1));
    return userIdNames.has(last) && holdsTarget(steps);
  }
  // Records have a path for `user_id` and another for `user_id.$oid`. A flattened table has only the second.
  return names.filter((name) => {
    const bare = withoutTypeWrapper(name);
    return isOwnersId(bare) && (bare === name || !names.includes(bare));
  });
}

function withoutTypeWrapper(path: string): string {
  const dot = path.lastIndexOf('.');
  return dot > 0 && typeWrappers.includes(path.slice(dot + 1)) ? path.slice(0, dot) : path;
}

/** The column that the caller names, or else the only one whose name says so. A bare `id` may be a device's. */
export function decideUserIds({ file, names, targets, userKey }: Shown, { idColumn }: ReadOptions): UserIds {
  if (idColumn === noIdColumn) return { kind: 'none', named: true };
  if (idColumn !== undefined) return { kind: 'column', columns: [idColumn], named: true };
  const byName = userIdColumns(names, targets);
  const columns = userKey === undefined ? byName : [userKey, ...byName];
  if (columns.length === 0) return { kind: 'absent', file };
  return columns.length === 1 ? { kind: 'column', columns } : { kind: 'ambiguous', file, columns };
}

/** The column to read each row's user id from, if there is one. */
export const userIdColumnOf = (userIds: UserIds | undefined): string | undefined =>
  userIds?.kind === 'column' || userIds?.kind === 'damaged' ? userIds.columns[0] : undefined;

function damageOf(value: unknown, id: string | undefined): IdDamage | undefined {
  if (id === undefined) return isNull(value) ? undefined : 'not-text';
  if (id.length > maxUserIdChars) return 'too-long';
  if (id.includes(replacementCharacter)) return 'undecodable';
  const hasLostDigits = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return hasLostDigits || isRoundedBySpreadsheet(id) ? 'rounded' : undefined;
}

/** The user id in a row's cell. The first one that is damaged changes what `found` says of the file's user ids. */
export function userIdOf(
  cell: unknown,
  { row, skip }: Pick<Recipient, 'row' | 'skip'>,
  file: string,
  found: Pick<FileColumns, 'userIds'>,
): string | undefined {
  const id = idOf(cell);
  const damage = damageOf(cell, id);
  if (damage && !skip && found.userIds?.kind === 'column')
    found.userIds = { ...found.userIds, kind: 'damaged', at: `${file}:${row}`, damage };
  return id;
}

/** An audience's user ids are only as sure as those of its least sure file. Files with no rows have no say. */
export function mergeUserIds(files: readonly Pick<FileColumns, 'userIds'>[]): UserIds {
  const decided = files.flatMap(({ userIds }) => userIds ?? []);
  const [first = { kind: 'none' } as const] = decided;
  const columns = [...new Set(decided.flatMap((userIds) => userIdColumnOf(userIds) ?? []))];
  return decided.find(areUnsure) ?? (first.kind === 'column' ? { ...first, columns } : first);
}
