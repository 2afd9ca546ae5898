// How a cell's text is read as a number. Templates and filters on rows both use this reading, so they agree.
import { invalid } from '../../contract/errors.js';
import { printable } from '../check/rules.js';

const maxNumberChars = 400;
const plainNumber = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

/** The ways in which spreadsheets write numbers: the whole part with its separators, then the fraction and exponent. */
const notations = [
  // 1,234,567.5, and the Indian 12,34,567.5
  /^([-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d+))?$/,
  // 1.234.567,5
  /^([-+]?[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?$/,
  // 1 234 567,5 and the Swiss 1'234'567.5
  /^([-+]?[1-9]\d{0,2}(?:[ '’]\d{3})+)(?:[.,](\d+))?$/,
  // 1234567,5 and 1,2345675E+06
  /^([-+]?\d+),(\d+(?:e[-+]?\d+)?)$/i,
];

/** Every number that the text may stand for: none for `n/a`, one for `2 300`, and two for `2,300`. */
export function numberReadings(cell: string): number[] {
  if (cell.length > maxNumberChars) return [];
  if (plainNumber.test(cell)) return [Number(cell)];
  // Full-width digits and no-break spaces become their ASCII forms. Superscripts must not: 10² is not 102.
  if (/\p{No}/u.test(cell)) return [];
  const text = cell.normalize('NFKC').trim().replace('\u2212', '-');
  if (plainNumber.test(text)) return [Number(text)];
  const readings = new Set<number>();
  for (const notation of notations) {
    const [, whole, fraction = '0'] = notation.exec(text) ?? [];
    if (whole) readings.add(Number(`${whole.replace(/[^-\d]/g, '')}.${fraction}`));
  }
  return [...readings];
}

function unreadable(cell: string, readings: number[]): Error {
  const shown = `"${printable(cell.slice(0, 40))}"`;
  if (readings.length === 0) return invalid(`${shown} is not a number; correct the cell or leave it empty`);
  return invalid(`${shown} could be ${readings.join(' or ')}; export plain numbers, such as 1234.5`);
}

/** Throws if the text is no number, or could be either of two. */
export function readNumber(cell: string): number {
  const readings = numberReadings(cell);
  const [number] = readings;
  if (number === undefined || readings.length > 1) throw unreadable(cell, readings);
  return number;
}

/** Whether the text stands for this number. Throws if only one of its two readings does. */
export function spellsNumber(cell: string, number: number): boolean {
  const readings = numberReadings(cell);
  if (!readings.includes(number)) return false;
  if (readings.length > 1) throw unreadable(cell, readings);
  if (Math.abs(number) > Number.MAX_SAFE_INTEGER)
    throw invalid(
      `${printable(cell.slice(0, 40))} has too many digits for a number; put quotes around what it is compared with`,
    );
  return true;
}
