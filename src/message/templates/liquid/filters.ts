// Liquid's filters, made to spend from the row's budget and to do arithmetic only on what is surely a number.

import { type Liquid, toValue } from 'liquidjs';
import { structureOf } from '../../cells/cells.js';
import { readNumber } from '../../cells/numbers.js';
import { isObject, kindOf } from '../../check/rules.js';
import { dateHandler } from './dates.js';
import type { Handler, RowContext } from './row-context.js';

/** The filter that makes a string's one output a JSON number. */
export const numberFilter = 'as_number';

export const isNil = (value: unknown) => value === undefined || value === null;

function toNumber(operand: unknown): number {
  const value = toValue(operand);
  const number = typeof value === 'string' ? readNumber(value) : value;
  if (typeof number !== 'number') throw new Error(`arithmetic needs a number, not ${kindOf(value)}`);
  return checkSize(number);
}

function checkSize(number: number): number {
  if (!Number.isFinite(number)) throw new Error('it divides by zero');
  if (Math.abs(number) > Number.MAX_SAFE_INTEGER) throw new Error('a number is too large to compute with exactly');
  return number;
}

/**
 * The short decimal that a result was meant to be, if the two differ by no more than binary rounding: 14.89 for
 * 14.889999999999999. That error grows with `scale`, the size of the largest number in the sum or product.
 */
function withoutNoise(result: number, scale: number): number {
  const tolerance = 4 * Number.EPSILON * scale;
  for (let unit = 1; unit <= 1e9; unit *= 10) {
    const rounded = Math.round(result * unit) / unit;
    if (Math.abs(rounded - result) <= tolerance) return rounded;
  }
  return result;
}

const add = (a: number, b: number) => withoutNoise(a + b, Math.max(Math.abs(a), Math.abs(b)));
const multiply = (a: number, b: number) => withoutNoise(a * b, Math.abs(a * b));
const divide = (a: number, b: number) => withoutNoise(a / b, Math.abs(a / b));

const arithmetic: Record<string, (a: number, b: number, wholeOnly: unknown) => number> = {
  plus: add,
  minus: (a, b) => add(a, -b),
  times: multiply,
  divided_by: (a, b, wholeOnly) => (wholeOnly ? Math.floor(divide(a, b)) : divide(a, b)),
  modulo: (a, b) => add(a, -multiply(Math.floor(divide(a, b)), b)),
};

/** These keep Liquid's own logic. Only the reading of their operands is ours. */
const otherNumeric = new Set(['abs', 'at_least', 'at_most', 'ceil', 'floor', 'round']);

function computed(context: RowContext, result: number): number {
  context.noteComputed(checkSize(result));
  return result;
}

const sum: Handler = function (list, property) {
  let total = 0;
  for (const item of [structureOf(list)].flat()) {
    const value = typeof property === 'string' && isObject(item) ? this.context.getFromScope(item, property) : item;
    if (!isNil(value)) total = add(total, toNumber(value));
  }
  return computed(this.context, total);
};

function handlerFor(name: string, usual: Handler): Handler {
  const compute = arithmetic[name];
  if (compute) {
    return function (input, operand, wholeOnly) {
      return isNil(input) ? undefined : computed(this.context, compute(toNumber(input), toNumber(operand), wholeOnly));
    };
  }
  if (otherNumeric.has(name)) {
    return function (input, ...args) {
      return isNil(input) ? undefined : usual.call(this, toNumber(input), ...args.map(toNumber));
    };
  }
  if (name === 'sum') return sum;
  if (name.startsWith('date')) return dateHandler(name, usual);
  if (name === 'default') return usual;
  // Any other filter may turn a number into text.
  return function (input, ...args) {
    this.context.checkPrintable(input);
    for (const argument of args) this.context.checkPrintable(argument);
    return usual.call(this, input, ...args);
  };
}

/** A filter takes a step, and one more for each item of a list that it is given. */
function metered(name: string, handler: Handler): Handler {
  // Filters such as `where_exp` evaluate their second argument, an expression of any length, for each item.
  const takesExpression = name.endsWith('_exp');
  return function (input, ...args) {
    const { budget } = this.context;
    const items = Array.isArray(input) ? input.length : 0;
    budget.spendSteps(1 + items);
    if (takesExpression) budget.spendChars((1 + items) * String(args[1]).length);
    return handler.call(this, input, ...args);
  };
}

/** The casts hold because every template is rendered against a `RowContext`. */
export function replaceFilters(liquid: Liquid): void {
  const register = (name: string, handler: Handler) =>
    liquid.registerFilter(name, metered(name, handler) as unknown as Parameters<Liquid['registerFilter']>[1]);
  for (const [name, usual] of Object.entries(liquid.filters)) {
    // The one filter that is not a function is `raw`, which does nothing here.
    if (typeof usual === 'function') register(name, handlerFor(name, usual as unknown as Handler));
  }
  register(numberFilter, (input) => (isNil(input) ? undefined : toNumber(input)));
}
