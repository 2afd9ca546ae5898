// Liquid's operators, for rows from a CSV, in which numbers, booleans and lists are text too.
import { defaultOperators, toValueSync } from 'liquidjs';
import { canonical, structureOf } from '../cells.js';
import { numberReadings, readNumber, spellsNumber } from '../numbers.js';

type Operator = (...operands: unknown[]) => unknown;

const usual = defaultOperators as Record<string, Operator>;
const strictlyEqual = (left: unknown, right: unknown) => toValueSync(usual['==']?.(left, right)) === true;
const asText = (value: unknown) => (typeof value === 'object' && value !== null ? value : String(value ?? ''));

function standsFor(cell: unknown, value: unknown): boolean {
  if (typeof cell !== 'string') return false;
  if (typeof value === 'number') return spellsNumber(cell, value);
  return typeof value === 'boolean' && canonical(cell) === String(value);
}

/** `count == 1` holds for "1.0", `vip == true` for "TRUE", and `name == ""` for a name that is absent. */
const equal = (left: unknown, right: unknown) =>
  strictlyEqual(left, right) ||
  strictlyEqual(asText(left), asText(right)) ||
  standsFor(left, right) ||
  standsFor(right, left);

/** A lone `f` stays true, since it is as often an initial. */
export const asCondition = (value: unknown) => (typeof value === 'string' && /^false$/i.test(value) ? false : value);

const isNumeric = (value: unknown) => typeof value === 'string' && numberReadings(value).length > 0;
/** Such as 4.10.1, which may be compared as text with 4.10. */
const isVersion = (value: unknown) => typeof value === 'string' && /^\d+(\.\d+){2,}/.test(value) && !isNumeric(value);

/** Beside a number, text must be a number too. Other text, such as two dates, is ordered as text. */
function asOrderable([left, right, ...context]: unknown[]): unknown[] {
  const pair = [left, right];
  const wantsNumbers =
    pair.some((value) => typeof value === 'number') || (pair.some(isNumeric) && !pair.some(isVersion));
  if (!wantsNumbers) return [...pair, ...context];
  return [...pair.map((value) => (typeof value === 'string' ? readNumber(value) : value)), ...context];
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
