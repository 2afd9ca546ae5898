// The filters `<`, `<=`, `>` and `>=`. The bound says what kind of value the column holds, and any other is an error.
import { parseDurationMs } from '../../contract/duration.js';
import { invalid } from '../../contract/errors.js';
import { quoteCell } from '../../message/cells/cells.js';
import { looksLikeDate, readDate, timeOfDayMs } from '../../message/cells/dates.js';
import { numberReadings, readNumber } from '../../message/cells/numbers.js';
import { compareVersions, looksLikeVersion } from '../../message/cells/versions.js';

const operators = {
  '<': (order: number) => order < 0,
  '<=': (order: number) => order <= 0,
  '>': (order: number) => order > 0,
  '>=': (order: number) => order >= 0,
};

interface Bound {
  column: string;
  operator: keyof typeof operators;
  bound: string;
  nowMs: number;
}

/** Negative for a cell that comes before the bound. */
type Order = (cell: string) => number;

const kindsOfBound = 'a number, a date such as 2027-12-31, a time from now such as -30d, or a version such as 4.10.0';
const versionColumn = /version|(?<![a-z])(ver|release|build)(?![a-z])/i;
const twoParts = /^\d+\.\d+$/;

/** `now`, or a span before or after it. */
function relativeTimeMs(bound: string, nowMs: number): number | undefined {
  if (/^now$/i.test(bound)) return nowMs;
  const [, sign, span] = /^(?:now\s*)?([-+\u2212])\s*(\d.*[a-z])$/i.exec(bound) ?? [];
  return span ? nowMs + (sign === '+' ? 1 : -1) * parseDurationMs(span) : undefined;
}

function numberOrder(bound: string): Order {
  const limit = readNumber(bound);
  return (cell) => {
    if (looksLikeVersion(cell) && numberReadings(cell).length === 0) {
      const version = /^\d+(\.\d+)?$/.test(bound) ? `${bound}.0.0`.split('.', 3).join('.') : '4.10.0';
      throw invalid(`${quoteCell(cell)} is a version; write the bound as ${version}`);
    }
    const order = readNumber(cell) - limit;
    // Long ids that differ can round to the same number.
    const areDigits = order === 0 && /^\d+$/.test(cell) && /^\d+$/.test(bound);
    return areDigits ? Number(BigInt(cell) - BigInt(bound)) : order;
  };
}

function timeOfDayOrder(limitMs: number): Order {
  return (cell) => {
    const ms = timeOfDayMs(cell);
    if (ms === undefined) throw invalid(`${quoteCell(cell)} is not a time of day such as 18:30`);
    return ms - limitMs;
  };
}

function wordOrder(bound: string): Order {
  const { compare } = new Intl.Collator('en', { numeric: true, sensitivity: 'accent' });
  return (cell) => {
    if (numberReadings(cell).length > 0 || looksLikeDate(cell) || looksLikeVersion(cell))
      throw invalid(`${quoteCell(cell)} cannot be compared with the word ${quoteCell(bound)}; give ${kindsOfBound}`);
    return compare(cell, bound);
  };
}

function orderFor(bound: string, nowMs: number): Order {
  const limitMs = looksLikeDate(bound) ? readDate(bound).ms : relativeTimeMs(bound, nowMs);
  if (limitMs !== undefined) return (cell) => readDate(cell).ms - limitMs;
  if (looksLikeVersion(bound)) return (cell) => compareVersions(cell, bound);
  if (numberReadings(bound).length > 0) return numberOrder(bound);
  const clockMs = timeOfDayMs(bound);
  if (clockMs !== undefined) return timeOfDayOrder(clockMs);
  if (/^\p{L}/u.test(bound)) return wordOrder(bound);
  throw invalid(`${quoteCell(bound)} is not ${kindsOfBound}`);
}

/** Makes the test of one value. */
export function boundTest({ column, operator, bound, nowMs }: Bound): (cell: string) => boolean {
  const holds = operators[operator];
  const order = orderFor(bound, nowMs);
  // 4.10 is below 4.2 as a number, and above it as a version. A last zero, or the column's name, makes that ambiguous.
  const mayBeVersion = twoParts.test(bound) && (/\.[1-9]\d*0$/.test(bound) || versionColumn.test(column));
  return (cell) => {
    const passes = holds(order(cell));
    if (mayBeVersion && twoParts.test(cell) && passes !== holds(compareVersions(cell, bound))) {
      throw invalid(
        `${quoteCell(cell)} passes as a ${passes ? 'number but not as a version' : 'version but not as a number'}; write the bound as ${bound}.0 for a version, or +${bound} for a number`,
      );
    }
    return passes;
  };
}
