// Evaluates what a template prints or assigns. Where Liquid would print nothing for a missing value, this names it.
import { evalToken, type Filter, type Token, TypeGuards, toValue, toValueSync, type Value } from 'liquidjs';
import { structureOf } from '../../cells/cells.js';
import { isObject, kindOf } from '../../check/rules.js';
import { isNil } from './filters.js';
import type { RowContext } from './row-context.js';

const objectFilters = new Set(['json', 'jsonify', 'inspect', 'size', 'map', 'where']);
const listFilters = new Set(['join', 'first', 'last', 'size', 'map', 'where', 'sort', 'uniq', 'compact', 'sum']);

/** The result of an expression that needs a value which the row does not have. */
class Missing {
  constructor(readonly name: string) {}
}

function nameOf(token: Token | undefined, row: RowContext): string {
  const path = TypeGuards.isPropertyAccessToken(token) ? token.literalPath : undefined;
  const name = path?.join('.') ?? token?.getText() ?? '';
  return row.unset?.get(name) ?? name;
}

function missingArgument(filter: Filter, row: RowContext): Missing | undefined {
  for (const argument of filter.args) {
    if (TypeGuards.isPropertyAccessToken(argument) && isNil(toValueSync(evalToken(argument, row)))) {
      return new Missing(nameOf(argument, row));
    }
  }
  return undefined;
}

function inputFor({ name }: Filter, value: unknown): unknown {
  const input = listFilters.has(name) ? structureOf(value) : value;
  if (isObject(input) && !objectFilters.has(name)) throw new Error(`${name} was given an object`);
  return input;
}

/** As Liquid's own evaluation, except that a missing value stays missing through every filter but `default`. */
function evaluate({ initial, filters }: Value, row: RowContext): unknown {
  let result: unknown = toValue(toValueSync(initial.evaluate(row)));
  let missing: Missing | undefined;
  for (const filter of filters) {
    if (filter.name !== 'default') {
      if (isNil(result)) continue;
      missing = missingArgument(filter, row);
      result = missing ? undefined : inputFor(filter, result);
      if (missing) continue;
    }
    result = toValue(toValueSync(filter.render(result, row)));
  }
  if (!isNil(result)) return result;
  return missing ?? new Missing(nameOf(initial.postfix[0], row));
}

/** The text of an output. A missing value prints nothing, and is noted in the context. */
export function print(value: Value, row: RowContext): string {
  const result = evaluate(value, row);
  if (typeof result === 'string') {
    row.budget.spendChars(result.length);
    return result;
  }
  if (result instanceof Missing) {
    row.missing ??= result.name;
    return '';
  }
  row.checkPrintable(result);
  if (result instanceof Date) return result.toISOString();
  if (typeof result === 'boolean' || typeof result === 'bigint' || Number.isFinite(result)) return String(result);
  throw new Error(`${nameOf(value.initial.postfix[0], row)} is ${kindOf(result)}; print a part, or use join or json`);
}

/** The value for an `assign`. If there is none, printing the variable later names the column that was missing. */
export function assigned(variable: string, value: Value, row: RowContext): unknown {
  const result = evaluate(value, row);
  if (!(result instanceof Missing)) return result;
  row.unset ??= new Map();
  row.unset.set(variable, result.name);
  return undefined;
}
