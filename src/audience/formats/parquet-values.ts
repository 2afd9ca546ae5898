// Parquet's typed values as the text that a CSV export of them would hold.
import type { SchemaElement } from 'hyparquet';

/** Turns a primitive value that is not null into one that prints as it was meant, at any depth of a list or struct. */
export interface LeafType {
  /** It needs the value as it is stored, since hyparquet would round it or refuse it. */
  takesStored: boolean;
  convert(value: unknown): unknown;
}

/** Warehouses give decimals of no stated scale a long one, such as nine, whose trailing zeros mean nothing. */
const maxMeantScale = 6;
const unitsPerMs = { MILLIS: 1, MICROS: 1e3, NANOS: 1e6 };

/** A decimal is stored as a whole number of its smallest units: an integer, or big-endian two's-complement bytes. */
function decimalText(stored: unknown, scale: number): string {
  const units =
    stored instanceof Uint8Array
      ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${hexText(stored)}`))
      : BigInt(stored as number | bigint);
  if (scale === 0) return String(units);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0');
  const text = `${units < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return scale > maxMeantScale ? text.replace(/\.?0+$/, '') : text;
}

/** The shortest decimal that gives this 32-bit float: 19.99, and not 19.989999771118164. */
function shortestFloat(value: unknown): unknown {
  for (let digits = 6; digits <= 9; digits++) {
    const shorter = Number(Number(value).toPrecision(digits));
    if (Math.fround(shorter) === value) return shorter;
  }
  return value;
}

const hexText = (bytes: unknown) => Buffer.from(bytes as Uint8Array).toString('hex');

function instantText(date: unknown): string {
  return ((date as Date).toJSON() ?? '').replace('.000Z', 'Z');
}

/** Data frames keep a date as a time with no zone, at midnight. */
const dayOrTimeText = (date: unknown) => instantText(date).replace('T00:00:00Z', '');

const timeOfDayText = (ms: number) => instantText(new Date(ms)).slice(11, -1);

/** Months, days and milliseconds, as an ISO 8601 duration. */
function intervalText(stored: unknown): string {
  const bytes = Buffer.from(stored as Uint8Array);
  return `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`;
}

/** Undefined where hyparquet's own value is right. Old writers give only a converted type, and new ones a logical type. */
export function leafType({ type, converted_type, logical_type, scale }: SchemaElement): LeafType | undefined {
  const stored = (convert: LeafType['convert']) => ({ takesStored: true, convert });
  const decoded = (convert: LeafType['convert']) => ({ takesStored: false, convert });
  const time = (unit: keyof typeof unitsPerMs) => stored((value) => timeOfDayText(Number(value) / unitsPerMs[unit]));
  if (logical_type?.type === 'DECIMAL') return stored((value) => decimalText(value, logical_type.scale));
  if (logical_type?.type === 'TIME') return time(logical_type.unit);
  if (logical_type?.type === 'TIMESTAMP') return decoded(logical_type.isAdjustedToUTC ? instantText : dayOrTimeText);
  switch (converted_type ?? logical_type?.type ?? type) {
    case 'DECIMAL':
      return stored((value) => decimalText(value, scale ?? 0));
    case 'TIME_MILLIS':
      return time('MILLIS');
    case 'TIME_MICROS':
      return time('MICROS');
    case 'TIMESTAMP_MILLIS':
    case 'TIMESTAMP_MICROS':
    case 'INT96':
      return decoded(instantText);
    case 'DATE':
      return stored((days) => dayOrTimeText(new Date(Number(days) * 86_400_000)));
    case 'INTERVAL':
      return stored(intervalText);
    case 'BSON':
      return stored(hexText);
    case 'FLOAT':
      return decoded(shortestFloat);
    default:
      return undefined;
  }
}

/** JSON has no bytes and no big integers, so those that a number cannot hold become text. */
function asJson(_key: string, value: unknown): unknown {
  if (value instanceof Uint8Array) return hexText(value);
  if (typeof value !== 'bigint') return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

/** A list or struct is a cell of JSON. */
export function cellText(value: unknown): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '');
  if (value instanceof Date) return instantText(value);
  return value instanceof Uint8Array ? hexText(value) : JSON.stringify(value, asJson);
}
