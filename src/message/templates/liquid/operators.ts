// Liquid's operators, for rows from a CSV, in which numbers, booleans and lists are text too.
import { defaultOperators, toValueSync } from 'liquidjs';
import { flagOf, readFlag, structureOf } from '../../cells/cells.js';
import { looksLikeDate, readDate } from '../../cells/dates.js';
import { numberReadings, readNumber, spellsNumber } from '../../cells/numbers.js';
import { compareVersions, looksLikeVersion } from '../../cells/versions.js';
import { isNil } from './filters.js';

type Operator = (...operands: unknown[]) => unknown;

const usual = defaultOperators as Record<string, Operator>;
const strictlyEqual = (left: unknown, right: unknown) => toValueSync(usual['==']?.(left, right)) === true;
const asText = (value: unknown) => (typeof value === 'object' && value !== null ? value : String(value ?? ''));

function standsFor(cell: unknown, value: unknown): boolean {
  const isText = typeof cell === 'string' && cell !== '';
  if (typeof value === 'boolean') return (isText || typeof cell === 'number') && readFlag(String(cell)) === value;
  if (typeof value !== 'number' || !isText) return false;
  return spellsNumber(cell, value) || (flagOf(cell) !== undefined && flagOf(cell) === flagOf(String(value)));
}

/** `count == 1` holds for "1.0", `vip == true` for "yes", and `name == ""` for a name that is absent. */
const equal = (left: unknown, right: unknown) =>
  strictlyEqual(left, right) ||
  strictlyEqual(asText(left), asText(right)) ||
  standsFor(left, right) ||
  standsFor(right, left);

/** A lone `f` stays true, since it is as often an initial. */
export const asCondition = (value: unknown) => (typeof value === 'string' && /^false$/i.test(value) ? false : value);

const isNumeric = (value: unknown) => typeof value === 'string' && numberReadings(value).length > 0;
const isVersion = (value: unknown) => typeof value === 'string' && looksLikeVersion(value) && !isNumeric(value);
const isDate = (value: unknown) => typeof value === 'string' && looksLikeDate(value);

/** Beside a date, a number or a version, the other value must be one too. Any other text is ordered as text. */
function orderable(pair: unknown[]): unknown[] {
  if (pair.some(isNil)) return [undefined, undefined];
  if (pair.some(isDate)) return pair.map((value) => readDate(String(value)).ms);
  const hasNumber = pair.some((value) => typeof value === 'number');
  if (!hasNumber && pair.some(isVersion)) return [compareVersions(String(pair[0]), String(pair[1])), 0];
  if (!hasNumber && !pair.some(isNumeric)) return pair;
  return pair.map((value) => (typeof value === 'string' ? readNumber(value) : value));
}

function asOrderable([left, right, ...context]: unknown[]): unknown[] {
  const pair = [left, right].map((value) => (value instanceof Date ? value.toJSON() : value));
  return [...orderable(pair), ...context];
}

function adapted(names: string[], adapt: (operands: unknown[]) => unknown[]): Record<string, Operator> {
  return Object.fromEntries(
    names.map((name): [string, Operator] => [name, (...operands) => usual[name]?.(...adapt(operands))]),
  );
}

export const operators = {
  ...defaultOperators,
  ...adapted(['<', '<=', '>', '>='], asOrderable),
  ...adapted(['and', 'or', 'not'], (operands) => operands.map(asCondition)),
  ...adapted(['contains'], ([whole, ...rest]) => [structureOf(whole), ...rest]),
  '==': equal,
  '!=': (left: unknown, right: unknown) => !equal(left, right),
} as typeof defaultOperators;
