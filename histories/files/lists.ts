// Audiences, exclusions and opt-outs as the files that teams really export.
import type { Dice } from '../dice.js';
import { isInstallationId } from '../judge/lists.js';
import type { Names, Recipient } from '../judge/orders.js';
import { onDisk } from './disk.js';
import { type Format, formats, nestingFormats, type Records } from './formats.js';

interface Layout {
  /** What its reader must be told. */
  idColumn?: string;
  /** Its records have lists or objects in them, which a table cannot hold. */
  nests?: boolean;
  /** Those that it has no place for go in a second file. */
  holds?(recipient: Recipient): boolean;
  write(recipients: Recipient[], format: Format): string;
}

const write = (records: Records, format: Format) => onDisk(formats[format](records), format);

const zoneOf = ({ offsetMinutes }: Recipient) => `+${new Date(offsetMinutes * 60_000).toISOString().slice(11, 16)}`;
const valuesOf = (recipient: Recipient) => ({
  timezone: recipient.lacksZone ? '' : zoneOf(recipient),
  ...(recipient.lane !== undefined && { lane: recipient.lane }),
  plan: recipient.plan,
  nickname: recipient.nickname,
  locale: recipient.locale,
});
/** As a database gives it. */
const typed = (id: string | undefined) => (id === undefined ? null : /^\d+$/.test(id) ? Number(id) : id);
const hasToken = ({ target }: Recipient) => !isInstallationId(target);

export function recordsOf(recipients: Recipient[], userColumn = 'user_id'): Records {
  const anyFid = !recipients.every(hasToken);
  return recipients.map((recipient) => ({
    [userColumn]: typed(recipient.userId),
    token: hasToken(recipient) ? recipient.target : null,
    ...(anyFid && { fid: hasToken(recipient) ? null : recipient.target }),
    ...valuesOf(recipient),
  }));
}

/** Each row's own id is the user id of another row, so that taking one for the other shows. */
const ownIdOf = (recipients: Recipient[], index: number) => typed(recipients[(index + 4) % recipients.length]?.userId);

function byUser(recipients: Recipient[]) {
  const users = new Map<string | undefined, { first: Recipient; devices: Records }>();
  for (const [index, recipient] of recipients.entries()) {
    const user = users.get(recipient.userId) ?? { first: recipient, devices: [] };
    user.devices.push({ id: ownIdOf(recipients, index), token: recipient.target });
    users.set(recipient.userId, user);
  }
  return [...users.values()];
}

const hasUserAndToken = (recipient: Recipient) => hasToken(recipient) && recipient.userId !== undefined;

const layouts = {
  'user_id and token': { write: (recipients, format) => write(recordsOf(recipients), format) },
  'id beside user_id': {
    write: (recipients, format) =>
      write(
        recordsOf(recipients).map((record, index) => ({ id: ownIdOf(recipients, index), ...record })),
        format,
      ),
  },
  member_no: {
    idColumn: 'member_no',
    write: (recipients, format) => write(recordsOf(recipients, 'member_no'), format),
  },
  'users with devices': {
    nests: true,
    holds: hasUserAndToken,
    write: (recipients, format) =>
      write(
        byUser(recipients).map(({ first, devices }) => ({ userId: typed(first.userId), ...valuesOf(first), devices })),
        format,
      ),
  },
  'devices with a user': {
    nests: true,
    holds: hasToken,
    write: (recipients, format) =>
      write(
        recipients.map((recipient, index) => ({
          _id: ownIdOf(recipients, index),
          fcmToken: recipient.target,
          user: { id: typed(recipient.userId) },
          ...valuesOf(recipient),
        })),
        format,
      ),
  },
  'keyed by user': {
    holds: hasUserAndToken,
    write(recipients) {
      // One key alone cannot be told from the name of a field.
      if (byUser(recipients).length < 2) return write(recordsOf(recipients), 'csv');
      // An object would put keys that are numbers first.
      const users = byUser(recipients).map(
        ({ first, devices }) =>
          `"${first.userId}":${JSON.stringify({ ...valuesOf(first), tokens: devices.map(({ token }) => token) })}`,
      );
      return onDisk(`{"users":{${users.join(',\n')}}}`, 'json');
    },
  },
  'targets alone': { write: (recipients) => onDisk(lines(recipients.map(({ target }) => target)), 'txt') },
} satisfies Record<string, Layout>;

const lines = (entries: string[]) => `${entries.join('\n')}\n`;
const drawFormat = (dice: Dice, among: object = formats) => dice.pick(Object.keys(among) as Format[]);

export interface ListFile {
  layout: keyof typeof layouts;
  format: Format;
}

export const exercisesOf = ({ layout, format }: ListFile): string[] => [`list of ${layout}`, `list as ${format}`];
export const fileExercises = [
  ...Object.keys(layouts).map((layout) => `list of ${layout}`),
  ...Object.keys(formats).map((format) => `list as ${format}`),
];

/** One that has user ids, zones and plans. */
export function drawListFile(dice: Dice): ListFile {
  const layout = dice.pick((Object.keys(layouts) as ListFile['layout'][]).filter((name) => name !== 'targets alone'));
  return { layout, format: drawFormat(dice, 'nests' in layouts[layout] ? nestingFormats : formats) };
}

export const targetsAlone: ListFile = { layout: 'targets alone', format: 'csv' };

export function writeList(
  recipients: Recipient[],
  { layout, format }: ListFile,
): { files: string[]; idColumn?: string } {
  const { holds = () => true, idColumn, write: writeHeld }: Layout = layouts[layout];
  const held = recipients.filter(holds);
  const others = recipients.filter((recipient) => !holds(recipient));
  return {
    idColumn,
    files: [
      ...(held.length > 0 ? [writeHeld(held, format)] : []),
      ...(others.length > 0 ? [write(recordsOf(others), 'csv')] : []),
    ],
  };
}

/** `lines` has no heading. */
export type NamesFormat = Format | 'lines';

export const drawNamesFormat = (dice: Dice): NamesFormat => (dice.chance(0.3) ? 'lines' : drawFormat(dice));

const namesColumns = { 'user id': 'user_id', token: 'token', 'installation ID': 'installation_id' };

/** A list of people or devices to leave out. */
export function writeNames({ by, names }: Names, format: NamesFormat, userColumn = namesColumns['user id']): string {
  if (format === 'lines') return onDisk(lines(names), 'txt');
  const column = by === 'user id' ? userColumn : namesColumns[by];
  return write(
    names.map((name) => ({ [column]: typed(name), reason: 'asked' })),
    format,
  );
}
