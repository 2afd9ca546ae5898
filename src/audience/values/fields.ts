import { noIdColumn } from '../../contract/user-ids.js';
import { structureOf } from '../../message/cells/cells.js';
import type { Fields, Recipient } from '../../message/recipient.js';
import { plain, usualNames } from '../columns/names.js';
import { maxDepth } from '../limits.js';
import type { FileColumns, ReadOptions } from '../types.js';
import { ambiguousField } from './grouped-numbers.js';

type FieldOptions = Pick<ReadOptions, 'keep' | 'roles'>;

/** A field to fill, from the first of `names` that has a value, or the first whose value `isBest`. */
export interface Wanted {
  key: string;
  names: string[];
  isBest?: (value: unknown) => boolean;
}

export function isRecord(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** Only the spellings that databases, spreadsheets and programs write: Null, None and Nan are also names. */
const nullWords = new Set(['\\N', 'NULL', 'null', 'undefined', 'NaN']);

const isNullInitial = new Uint8Array(128);
for (const word of nullWords) isNullInitial[word.charCodeAt(0)] = 1;

/** What a spreadsheet shows for a formula that failed: `#DIV/0!`, `#NAME?`, `#WERT!`, `#¡VALOR!`. */
const errorCell =
  /^#(DIV\/0!|NAME\?|N\/[AD]|NV|(NULL|VALUE|REF|NUM|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL|VALEUR|NOMBRE|VALORE|¡?VALOR|¡DIV\/0|¡REF)!|#{4,})$/;

const hashSignCode = '#'.charCodeAt(0);

export function isNull(value: unknown): boolean {
  if (typeof value !== 'string') return value === undefined || value === null || Number.isNaN(value);
  // Every cell comes through here, and its first letter nearly always settles it.
  if (value === '') return true;
  const first = value.charCodeAt(0);
  if (first === hashSignCode) return errorCell.test(value);
  return first < isNullInitial.length && isNullInitial[first] === 1 && nullWords.has(value);
}

/** Names are matched loosely, so a table with an `id` seems to have this too. */
const mongoId = '_id.$oid';

/** The keys under which MongoDB, DynamoDB and Firestore export a value with its type, as in { "$oid": … }. */
export const typeWrappers = ['$oid', '$numberLong', '$numberInt', 'S', 'N', 'stringValue', 'integerValue'];

function unwrapped(value: Fields): unknown {
  const wrapper = typeWrappers.find((key) => Object.hasOwn(value, key));
  // A driver's own ids turn into strings through toJSON.
  return wrapper ? value[wrapper] : JSON.parse(JSON.stringify(value));
}

export function idOf(value: unknown): string | undefined {
  if (isNull(value)) return undefined;
  const inner = isRecord(value) ? unwrapped(value) : value;
  return typeof inner === 'object' ? undefined : String(inner);
}

export const namedIdColumn = ({ idColumn }: Pick<ReadOptions, 'idColumn'>): string | undefined =>
  idColumn === noIdColumn ? undefined : idColumn;

/** Where a row's own `id` is looked for. */
export function idColumns(options: ReadOptions): string[] {
  const named = namedIdColumn(options);
  if (named !== undefined) return [named];
  // A whole message has no id, and a field of it with such a name is something else.
  return options.messages ? [] : usualNames.id;
}

/** An IANA name follows daylight saving, so it beats an offset in another column. */
const isIanaName = (value: unknown) => typeof value === 'string' && /^[a-z]+\/[a-z]/i.test(value);

/** The fields that the options ask for by name or role. */
export function wantedFields({ keep, roles }: FieldOptions): Wanted[] {
  const all = keep === 'all';
  const wanted: Wanted[] = (all ? [] : (keep ?? [])).map((name) => ({ key: name, names: [name] }));
  for (const role of ['locale', 'zone'] as const) {
    const column = roles?.[role] ?? all;
    if (!column) continue;
    const names = column === true ? usualNames[role] : [column];
    wanted.push({ key: `$${role}`, names, isBest: role === 'zone' ? isIanaName : undefined });
  }
  if (roles?.priority) wanted.push({ key: '$priority', names: [roles.priority] });
  return wanted;
}

/** The columns without which a file is refused. */
export function requiredColumns(options: ReadOptions): string[] {
  const { require = [], roles = {} } = options;
  return [...require, namedIdColumn(options), ...Object.values(roles)].filter((name) => typeof name === 'string');
}

/** How a file with these columns is read. `columnFor` gives the file's own spelling of a name, if it has it. */
export function describeColumns(
  all: string[],
  targets: { name: string }[],
  columnFor: (name: string) => string | undefined,
  options: ReadOptions,
): FileColumns {
  const wanted = wantedFields(options);
  const present = (names: string[] = []) => [...new Set(names.flatMap((name) => columnFor(name) ?? []))];
  const forRole = (role: string) => present(wanted.find(({ key }) => key === `$${role}`)?.names);
  return {
    all,
    target: targets.map(({ name }) => name),
    id: present(idColumns(options)).filter((name, place) => place === 0 || name !== mongoId),
    locale: forRole('locale'),
    zone: forRole('zone'),
    priority: forRole('priority'),
    absent: Array.isArray(options.keep) ? options.keep.filter((name) => columnFor(name) === undefined) : [],
  };
}

export const isFieldName = (key: string) => key !== '__proto__';

/** What a field keeps of a cell. Undefined if it has no value. */
export function fieldValueOf(raw: unknown): unknown {
  const value = typeof raw === 'string' ? raw.trim() : raw;
  if (isNull(value)) return undefined;
  // Fields are stored as JSON, which has no big integers.
  return typeof value === 'bigint' ? String(value) : value;
}

function withField(fields: Fields | undefined, key: string, raw: unknown): Fields | undefined {
  const value = fieldValueOf(raw);
  if (value === undefined || !isFieldName(key)) return fields;
  const result = fields ?? {};
  result[key] = value;
  return result;
}

const plainNames = new Map<string, string>();

/** The same few names come up in every row, and `plain` is too slow to run on each. */
export function cachedPlain(name: string): string {
  let result = plainNames.get(name);
  if (result === undefined) {
    result = plain(name);
    if (plainNames.size >= 4096) plainNames.clear();
    if (name.length <= 200) plainNames.set(name, result);
  }
  return result;
}

/** A record's own key for a name, an exact match before a forgiving one. */
function keyIn(record: Fields, name: string): string | undefined {
  if (Object.hasOwn(record, name)) return name;
  const wanted = cachedPlain(name);
  return Object.keys(record).find((key) => cachedPlain(key) === wanted);
}

/** The value at a name or dotted path. A path through an array gives an array. */
export function fieldAt(from: unknown, path: string, depth = 0): unknown {
  const value = structureOf(from);
  if (depth > maxDepth) return undefined;
  if (Array.isArray(value)) {
    const found = value.flatMap((item) => fieldAt(item, path, depth + 1) ?? []);
    return found.length > 0 ? found : undefined;
  }
  if (!isRecord(value)) return undefined;
  const step = firstStep(value, path);
  return step && (step.rest ? fieldAt(value[step.key], step.rest, depth + 1) : value[step.key]);
}

/** The key that a path starts with, which may itself hold dots, and the rest of the path. */
export function firstStep(record: Fields, path: string): { key: string; rest: string } | undefined {
  for (let end = path.length; end > 0; end = path.lastIndexOf('.', end - 1)) {
    const key = keyIn(record, path.slice(0, end));
    if (key !== undefined) return { key, rest: path.slice(end + 1) };
  }
  return undefined;
}

/** The value at the first of a row's places whose value `isBest`, or failing that, at the first that has one. */
export function firstValue<Row, Place>(
  row: Row,
  places: Place[],
  valueAt: (row: Row, place: Place) => unknown,
  isBest?: (value: unknown) => boolean,
): unknown {
  let first: unknown;
  for (const place of places) {
    const value = valueAt(row, place);
    if (isNull(value)) continue;
    if (!isBest || places.length === 1 || isBest(value)) return value;
    first ??= value;
  }
  return first;
}

export function firstField(record: Fields, names: string[], isBest?: (value: unknown) => boolean): unknown {
  return firstValue(record, names, fieldAt, isBest);
}

/** Makes the function that copies what the options ask for out of a record. */
export function fieldCopier(options: FieldOptions): (record: Fields) => Fields | undefined {
  const wanted = wantedFields(options);
  return (record) => {
    let fields: Fields | undefined;
    if (options.keep === 'all') for (const key of Object.keys(record)) fields = withField(fields, key, record[key]);
    for (const { key, names, isBest } of wanted) fields = withField(fields, key, firstField(record, names, isBest));
    return fields;
  };
}

/** Turns rows that were read with `keep: 'all'` into what reading with these options would have given. */
export function narrow(recipients: Recipient[], options: FieldOptions): Recipient[] {
  const copy = fieldCopier(options);
  return recipients.map(({ fields: all, ...recipient }: Recipient) => {
    const fields = all && copy(all);
    if (fields && all[ambiguousField]) fields[ambiguousField] = all[ambiguousField];
    return fields ? Object.assign(recipient, { fields }) : recipient;
  });
}
