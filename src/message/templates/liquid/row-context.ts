import { Context, type Liquid } from 'liquidjs';
import { structureOf } from '../../cells/cells.js';
import { maxMessageChars } from '../../check/rules.js';
import type { Fields } from '../../recipient.js';
import type { Budget } from './budget.js';

const maxPrintedDecimals = 6;

function bounded(value: unknown): unknown {
  if (typeof value !== 'string' || value.length <= maxMessageChars) return value;
  throw new Error(`a value is longer than ${maxMessageChars} characters`);
}

/** Absent, null and blank are one thing, so that `if` and `default` treat an empty cell as they do a missing key. */
function filled(value: unknown): unknown {
  return typeof value === 'string' && value.trim() === '' ? undefined : bounded(value);
}

export function cellOf(fields: Fields, name: string): unknown {
  return Object.hasOwn(fields, name) ? filled(fields[name]) : undefined;
}

/**
 * What Liquid renders one string against: a row's fields, and the row's budget in place of Liquid's own limits, which
 * are timed and start afresh for each string. It also collects what the rendering found missing.
 */
export class RowContext extends Context {
  /** The first value that was printed but is not there. */
  missing: string | undefined;
  /** For each variable that `assign` left unset, the value that it lacked. */
  unset: Map<string, string> | undefined;
  /** The sizes of the computed numbers that have too many decimals to print. */
  #unrounded: Set<number> | undefined;

  constructor(
    liquid: Liquid,
    fields: Fields,
    readonly budget: Budget,
  ) {
    super(fields, liquid.options, { sync: true }, { liquid });
    this.renderLimit.check = () => budget.spendSteps(1);
    this.memoryLimit.use = (chars) => budget.spendChars(chars);
  }

  override readProperty(holder: object, key: Parameters<Context['readProperty']>[1]): unknown {
    const value = this.#read(holder, key);
    // Comparing, searching or parsing a value takes time in step with its length.
    if (typeof value === 'string' || Array.isArray(value)) this.budget.spendChars(value.length);
    return value;
  }

  #read(holder: object, key: Parameters<Context['readProperty']>[1]): unknown {
    // Liquid would otherwise answer for a column called `size` with the number of columns.
    if (holder === this.environments || holder === this.globals) return cellOf(holder as Fields, key as string);
    const value = super.readProperty(structureOf(holder) as object, key);
    return holder === this.bottom() ? bounded(value) : filled(value);
  }

  /** Takes note of a result of arithmetic. One such as 10 / 3 may be computed with further, but not printed. */
  noteComputed(number: number): void {
    if (Number.isInteger(number) || Number(number.toFixed(maxPrintedDecimals)) === number) return;
    this.#unrounded ??= new Set();
    this.#unrounded.add(Math.abs(number));
  }

  checkPrintable(value: unknown): void {
    if (typeof value !== 'number' || !this.#unrounded?.has(Math.abs(value))) return;
    throw new Error(`it computes ${value}, which has over ${maxPrintedDecimals} decimals; add "round: 2" or "floor"`);
  }
}

/** A filter, as Liquid calls it. */
export type Handler = (this: { context: RowContext }, input: unknown, ...args: unknown[]) => unknown;
