import { invalid } from '../contract/errors.js';
import { canonical, structureOf, toNumber } from '../message/cells.js';
import type { Fields } from '../message/recipient.js';
import { fieldAt, isNull } from './fields.js';
import { quote } from './text.js';

export interface Where {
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
    columns: [...new Set(filters.map(({ column }) => column))],
    test: (fields) => filters.every(({ column, holds }) => holds(textsOf(structureOf(fieldAt(fields, column))))),
  };
}

function textsOf(value: unknown): string[] {
  return (Array.isArray(value) ? value : [value])
    .filter((item) => !isNull(item))
    .map((item) => (item instanceof Date ? item.toISOString() : isScalar(item) ? String(item) : JSON.stringify(item)));
}

function isScalar(value: unknown): boolean {
  return typeof value !== 'object';
}

function compile(expression: string): { column: string; holds(values: string[]): boolean } {
  const [, name = '', operator = '', operand = ''] =
    /^([^=!<>]+)(!=|<=|>=|==?|<|>)(?![=<>])(.*)$/s.exec(expression) ?? [];
  const column = name.trim();
  const choices = [...`${operand},`.matchAll(/\s*(?:"([^"]*)"|'([^']*)'|([^,]*?))\s*,/gy)].map(
    ([, double, single, bare]) => double ?? single ?? bare ?? '',
  );
  const ordering = orderings[operator];
  const isJoined = /(&&|\|\||\s(and|or)\s)[^=<>]*[=<>]/i.test(operand.replace(/"[^"]*"|'[^']*'/g, ''));
  if (!column || isJoined || (ordering && (choices.length !== 1 || !choices[0]))) {
    throw invalid(
      `Cannot read the filter ${quote(expression)}. Write one test in each --where, as in plan=pro, plan!=free,trial or age>=18.`,
    );
  }
  if (ordering) {
    const compare = comparer(column, choices[0] ?? '');
    return { column, holds: (values) => values.some((value) => ordering(compare(value))) };
  }
  const wanted = new Set(choices.map(canonical));
  const matches = (values: string[]) =>
    values.length === 0 ? wanted.has('') : values.some((value) => wanted.has(canonical(value)));
  return { column, holds: (values) => matches(values) !== (operator === '!=') };
}

/** A time with no zone is UTC, so that a filter picks the same rows on every machine. */
function toTimeMs(text: string): number {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?) ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?)?$/.exec(text);
  if (!parts) return Number.NaN;
  const [, date, time = '00:00', hours, minutes = '00'] = parts;
  return Date.parse(`${date}T${time}${hours ? `${hours}:${minutes}` : 'Z'}`);
}

/** The bound decides how values are ordered. A value that does not fit is an error, since 01/02/2024 has two readings. */
function comparer(column: string, bound: string): (value: string) => number {
  const scales = [
    [toNumber, 'a plain number (for versions, write the bound as 1.2.0)'],
    [toTimeMs, 'a date such as 2024-12-31'],
  ] as const;
  for (const [measure, description] of scales) {
    const limit = measure(bound);
    if (Number.isNaN(limit)) continue;
    return (value) => {
      const measured = measure(value.trim());
      if (Number.isNaN(measured))
        throw invalid(`The filter on ${quote(column)} met ${quote(value)}, not ${description}.`);
      return Math.sign(measured - limit);
    };
  }
  if (/^\d+[/-]\d+[/-]\d+|^\d\d?\.\d\d?\.\d{4}$/.test(bound)) {
    throw invalid(`Write the date in the filter on ${quote(column)} as 2024-12-31.`);
  }
  const { compare } = new Intl.Collator('en', { numeric: true, sensitivity: 'accent' });
  const trimZeros = (version: string) => version.replace(/(\.0)+$/, '');
  return (value) => compare(trimZeros(value), trimZeros(bound));
}
