// Where an audience's user ids come from, as decided when its rows were read.

/** As `idColumn`, it says that the audience has no user ids. */
export const noIdColumn = 'none';

/** The most that an opt-out or a lookup takes. */
export const maxUserIdChars = 4096;

/** How an id has lost what it needs to match its person. */
export type IdDamage = 'rounded' | 'undecodable' | 'not-text' | 'too-long';

/** `named` says that the caller decided it, with `idColumn`. */
export type UserIds =
  /** Each file has one column of them. There are several names only if the files spell it differently. */
  | { kind: 'column'; columns: string[]; named?: boolean }
  /** The caller said that there are none, or the campaign has no list of devices. */
  | { kind: 'none'; named?: boolean }
  /** No column of `file` has a name that says so. */
  | { kind: 'absent'; file: string }
  /** Several have. `columns` is empty for rows that an earlier release stored with ids of uncertain origin. */
  | { kind: 'ambiguous'; file: string; columns: string[] }
  /** `at` is the first damaged id, as `file:row`. */
  | { kind: 'damaged'; columns: string[]; named?: boolean; at: string; damage: IdDamage };

/** User ids against which an opt-out or an exclusion could miss its person. */
export type UnsureUserIds = Extract<UserIds, { kind: 'absent' | 'ambiguous' | 'damaged' }>;

export const areUnsure = (userIds: UserIds): userIds is UnsureUserIds =>
  userIds.kind !== 'column' && userIds.kind !== 'none';

const damageWords: Record<IdDamage, string> = {
  rounded: 'has been rounded, as a spreadsheet does',
  undecodable: 'could not be decoded',
  'not-text': 'is neither text nor a number',
  'too-long': 'has over 4,096 characters',
};

const listed = (columns: string[]) => columns.map((name) => JSON.stringify(name)).join(', ');

/** What was decided about an audience's user ids, in words that follow "User ids:". */
export function userIdWords(userIds: UserIds): string {
  switch (userIds.kind) {
    case 'column':
      return `from ${listed(userIds.columns)}`;
    case 'none':
      return 'none';
    case 'absent':
      return `not found in ${userIds.file}`;
    case 'ambiguous':
      return userIds.columns.length > 0
        ? `unclear, since ${userIds.file} has them in ${listed(userIds.columns)}`
        : `unclear, since an earlier release read ${userIds.file} and may have taken other ids for them`;
    case 'damaged':
      return `damaged, since the one at ${userIds.at} ${damageWords[userIds.damage]}`;
  }
}
