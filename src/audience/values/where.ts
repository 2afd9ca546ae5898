import { invalid, messageOf } from '../../contract/errors.js';
import { canonical, structureOf } from '../../message/cells.js';
import { numberReadings, readNumber, spellsNumber } from '../../message/numbers.js';
import type { Fields } from '../../message/recipient.js';
import { quote } from '../formats/text.js';
import { fieldAt, isNull } from './fields.js';

export interface Where {
  expressions: string[];
  /** The columns that the filters read, to be kept and required when the audience is read. */
  columns: string[];
  test(fields: Fields | undefined): boolean;
}

const orderings: Record<string, (order: number) => boolean> = {
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

/** Compiles filters such as `plan=pro,team` or `age>=18`, all of which must hold. */
export function compileWhere(expressions: string[]): Where {
  const filters = expressions.map(compile);
  return {
    expressions,
    columns: [...new Set(filters.map(({ column }) => column))],
    test: (fields) => filters.every(({ column, holds }) => holds(textsOf(structureOf(fieldAt(fields, column))))),
  };
}

function textOf(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

function textsOf(value: unknown): string[] {
  return (Array.isArray(value) ? value : [value]).filter((item) => !isNull(item)).map(textOf);
}

/** The values after the operator. Curly quotes count as quotes, since chat and documents put them in. */
function choicesIn(operand: string): string[] {
  const choice = /\s*(?:"([^"]*)"|'([^']*)'|[‘“]([^’”]*)[’”]|([^,]*?))\s*,/gy;
  return Array.from(
    `${operand},`.matchAll(choice),
    ([, double, single, curly, bare = '']) => double ?? single ?? curly ?? bare,
  );
}

function compile(expression: string): { column: string; holds(values: string[]): boolean } {
  const [, name = '', operator = '', operand = ''] =
    /^([^=!<>]+)(!=|<=|>=|==?|<|>)(?![=<>])(.*)$/s.exec(expression) ?? [];
  const column = name.trim();
  const choices = choicesIn(operand);
  const [bound = ''] = choices;
  const ordering = orderings[operator];
  const isJoined = /(&&|\|\||\s(and|or)\s)[^=<>]*[=<>]/i.test(operand.replace(/"[^"]*"|'[^']*'/g, ''));
  if (!column || isJoined || (ordering && (choices.length !== 1 || !bound))) {
    throw invalid(
      `Cannot read the filter ${quote(expression)}. Write one test in each \`where\`, as in plan=pro, plan!=free,trial or age>=18.`,
    );
  }
  const explained = <Result>(test: () => Result): Result => {
    try {
      return test();
    } catch (cause) {
      throw invalid(`In the filter on ${quote(column)}, ${messageOf(cause)}.`, { cause });
    }
  };
  if (ordering) {
    const compare = explained(() => comparer(bound));
    return { column, holds: (values) => explained(() => values.some((value) => ordering(compare(value)))) };
  }
  const isChosen = matcher(choices);
  const matches = (values: string[]) => (values.length === 0 ? isChosen('') : explained(() => values.some(isChosen)));
  return { column, holds: operator === '!=' ? (values) => !matches(values) : matches };
}

/**
 * A number in a spreadsheet's notation, such as `2 300`, matches the number that it spells. Plain digits are compared
 * as text, so that the postcode 01234 is not 1234, and version 1.10 is not 1.1.
 */
function matcher(choices: string[]): (value: string) => boolean {
  const plainDigits = /^-?[\d.]+$/;
  const texts = new Set(choices.map(canonical));
  const numbers = choices.filter((choice) => plainDigits.test(choice)).flatMap(numberReadings);
  return (value) => {
    if (texts.has(canonical(value))) return true;
    return numbers.length > 0 && !plainDigits.test(value) && numbers.some((number) => spellsNumber(value, number));
  };
}

/** A time with no zone is UTC, so that a filter picks the same rows on every machine. */
function toTimeMs(text: string): number {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?) ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?)?$/.exec(text);
  if (!parts) return Number.NaN;
  const [, date, time = '00:00', hours, minutes = '00'] = parts;
  return Date.parse(`${date}T${time}${hours ? `${hours}:${minutes}` : 'Z'}`);
}

/** The bound decides how values are ordered. A value that does not fit is an error, since 01/02/2024 has two readings. */
function comparer(bound: string): (value: string) => number {
  const isVersion = /^\d+(\.\d+){2,}$/.test(bound);
  if (!isVersion && numberReadings(bound).length > 0) {
    const limit = readNumber(bound);
    return (value) => {
      if (/^\d+(\.\d{1,2}){2,}$/.test(value)) throw invalid(`${quote(value)} is a version; write the bound as 1.2.0`);
      const order = Math.sign(readNumber(value) - limit);
      // Long ids that differ can round to the same number.
      const areDigits = order === 0 && /^\d+$/.test(value) && /^\d+$/.test(bound);
      return areDigits ? Math.sign(Number(BigInt(value) - BigInt(bound))) : order;
    };
  }
  const limitMs = toTimeMs(bound);
  if (!Number.isNaN(limitMs)) {
    return (value) => {
      const timeMs = toTimeMs(value.trim());
      if (Number.isNaN(timeMs)) throw invalid(`${quote(value)} is not a date such as 2024-12-31`);
      return Math.sign(timeMs - limitMs);
    };
  }
  if (/^\d+[/-]\d+[/-]\d+|^\d\d?\.\d\d?\.\d{4}$/.test(bound)) throw invalid('write the date as 2024-12-31');
  const { compare } = new Intl.Collator('en', { numeric: true, sensitivity: 'accent' });
  const trimZeros = (version: string) => version.replace(/(\.0)+$/, '');
  return (value) => compare(trimZeros(value), trimZeros(bound));
}
