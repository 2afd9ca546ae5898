// Liquid's operators, for rows from a CSV, in which numbers, booleans and lists are text too.
import { defaultOperators, toValueSync } from 'liquidjs';
import { canonical, structureOf, toNumber } from './cells.js';

type Operator = (...operands: unknown[]) => unknown;

const usual = defaultOperators as Record<string, Operator>;
const strictlyEqual = (left: unknown, right: unknown) => toValueSync(usual['==']?.(left, right)) === true;
const asText = (value: unknown) => (typeof value === 'object' && value !== null ? value : String(value ?? ''));
const standsFor = (cell: unknown, value: unknown) =>
  typeof cell === 'string' && ['boolean', 'number'].includes(typeof value) && canonical(cell) === String(value);

/** `count == 1` holds for "1.0", `vip == true` for "TRUE", and `name == ""` for a name that is absent. */
const equal = (left: unknown, right: unknown) =>
  strictlyEqual(left, right) ||
  strictlyEqual(asText(left), asText(right)) ||
  standsFor(left, right) ||
  standsFor(right, left);

/** A lone `f` stays true, since it is as often an initial. */
export const asCondition = (value: unknown) => (typeof value === 'string' && /^false$/i.test(value) ? false : value);

function asNumbers(operands: unknown[]): unknown[] {
  const numbers = operands.map((operand) => (typeof operand === 'string' ? toNumber(operand) : operand));
  return numbers.some(Number.isNaN) ? operands : numbers;
}

const adapted = (names: string[], adapt: (operands: unknown[]) => unknown[]) =>
  Object.fromEntries(
    names.map((name): [string, Operator] => [name, (...operands) => usual[name]?.(...adapt(operands))]),
  );

export const operators = {
  ...defaultOperators,
  ...adapted(['<', '<=', '>', '>='], asNumbers),
  ...adapted(['and', 'or', 'not'], (operands) => operands.map(asCondition)),
  ...adapted(['contains'], ([whole, ...rest]) => [structureOf(whole), ...rest]),
  '==': equal,
  '!=': (left: unknown, right: unknown) => !equal(left, right),
} as typeof defaultOperators;
