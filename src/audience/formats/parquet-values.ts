// Parquet's typed values as the text that a CSV export of them would hold.
import type { SchemaElement } from 'hyparquet';
import { dateText } from '../values/fields.js';

/** Warehouses give decimals of no stated scale a long one, such as nine, whose trailing zeros mean nothing. */
const maxMeantScale = 6;

export function isDecimal({ converted_type, logical_type }: SchemaElement): boolean {
  return converted_type === 'DECIMAL' || logical_type?.type === 'DECIMAL';
}

/** A decimal is stored as a whole number of its smallest units: an integer, or big-endian two's-complement bytes. */
function decimalText(stored: unknown, scale: number): string {
  const units =
    stored instanceof Uint8Array
      ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${Buffer.from(stored).toString('hex')}`))
      : BigInt(stored as number | bigint);
  if (scale === 0) return String(units);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0');
  const text = `${units < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return scale > maxMeantScale ? text.replace(/\.?0+$/, '') : text;
}

/** The shortest decimal that gives this 32-bit float: 19.99, and not 19.989999771118164. */
function floatText(value: number): string {
  for (let digits = 6; digits <= 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return String(shorter);
  }
  return String(value);
}

/** JSON has no big integers, so those that a number cannot hold become text. */
function withoutBigInts(_key: string, value: unknown): unknown {
  if (typeof value !== 'bigint') return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

function usualText(value: unknown): string {
  if (typeof value !== 'object') return String(value);
  if (value instanceof Date) return dateText(value);
  return value instanceof Uint8Array ? Buffer.from(value).toString('hex') : JSON.stringify(value, withoutBigInts);
}

export function cellWriter(element: SchemaElement): (value: unknown) => string {
  const scale = element.scale ?? (element.logical_type?.type === 'DECIMAL' ? element.logical_type.scale : 0);
  let textOf = usualText;
  if (isDecimal(element)) textOf = (value) => (Array.isArray(value) ? usualText(value) : decimalText(value, scale));
  else if (element.type === 'FLOAT')
    textOf = (value) => (typeof value === 'number' ? floatText(value) : usualText(value));
  return (value) => (value === null || value === undefined ? '' : textOf(value));
}
