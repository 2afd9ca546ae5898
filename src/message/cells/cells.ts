// What a cell's text stands for, so that filters and templates agree.
import { invalid } from '../../contract/errors.js';
import { quoteLongIntegers } from '../../text/json-text.js';

/** Text from a file, made fit for an error: quoted, too short to be a whole token, and with no control characters. */
export function quoteCell(text: string): string {
  return `"${text.slice(0, 40).replace(/\p{C}/gu, ' ')}${text.length > 40 ? '…' : ''}"`;
}

/** People type a word in full-width letters, or with a full stop after it. Plain words skip this, since it is slow. */
const asPlainWord = (text: string) =>
  /[^ -~]|\.$/.test(text) ? text.normalize('NFKC').replace(/(?<=\p{L})[.。]$/u, '') : text;

/** Spreadsheets turn `true` into `TRUE`, PostgreSQL into `t`, and data frames turn `1` into `1.0`. */
export function canonical(value: string): string {
  const text = asPlainWord(value.trim()).toLowerCase();
  if (text === 't' || text === 'f') return text === 't' ? 'true' : 'false';
  return text.replace(/^(-?\d+)\.0+$/, '$1');
}

const flags = new Map([
  ...['true', 'yes', 'y', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'n', 'off', '0'].map((word) => [word, false] as const),
]);

/** The flag that the text may stand for. */
export const flagOf = (text: string): boolean | undefined => flags.get(canonical(text));

/** Throws if the text is no flag, since taking it for either could reach someone who said no. */
export function readFlag(cell: string): boolean {
  const flag = flagOf(cell);
  if (flag === undefined) throw invalid(`${quoteCell(cell)} is not a flag such as true, false, yes, no, 1 or 0`);
  return flag;
}

const postgresItem = /"((?:[^"\\]|\\.)*)"|([^",{}\\\s]+)/gs;
const postgresArray = new RegExp(`^\\{(?:(?:${postgresItem.source})(?:,(?!\\})|(?=\\}$)))*\\}$`, 's');
/** As pandas writes a list of plain strings. */
const pythonList = /^\['[^'\\]*'(?:, ?'[^'\\]*')*\]$/;

/** The structure in a cell that holds JSON, a PostgreSQL array or a Python list. Any other value comes back as it is. */
export function structureOf(value: unknown): unknown {
  if (typeof value !== 'string' || (value[0] !== '{' && value[0] !== '[')) return value;
  if (postgresArray.test(value))
    return Array.from(value.matchAll(postgresItem), ([, quoted, bare]) => bare ?? quoted?.replace(/\\(.)/gs, '$1'));
  if (pythonList.test(value)) return value.slice(2, -2).split(/', ?'/);
  try {
    const parsed: unknown = JSON.parse(value);
    return /\d{16}/.test(value) ? JSON.parse(quoteLongIntegers(value)) : parsed;
  } catch {
    return value;
  }
}
