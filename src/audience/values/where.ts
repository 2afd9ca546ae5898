import { invalid, messageOf } from '../../contract/errors.js';
import { readFilter } from '../../contract/filters.js';
import { quoteCell, structureOf } from '../../message/cells/cells.js';
import type { Fields } from '../../message/recipient.js';
import { boundTest } from './bounds.js';
import { choiceTest } from './choices.js';
import { fieldAt, isNull } from './fields.js';

interface Filter {
  /** A name or a dotted path. */
  column: string;
  /**
   * Whether a row with this value in the column passes. The value may be a cell's text, a JSON value or undefined, and
   * the answer depends on nothing else. Throws `invalid-input` for a value that the filter cannot be meant for.
   */
  test(cell: unknown): boolean;
}

export interface Where {
  /** As they were given, so `seen>-30d` is the same filter on every run. */
  expressions: string[];
  /** A row must pass all of them, in this order: one that fails is not shown to the next. */
  filters: Filter[];
  /** The columns that the filters read, to be kept and required when the audience is read. */
  columns: string[];
  test(fields: Fields | undefined): boolean;
}

/** Compiles filters such as `plan=pro,team` or `age>=18`. A bound such as `-30d` counts from `nowMs`. */
export function compileWhere(expressions: string[], nowMs: number): Where {
  const filters = expressions.map((expression) => compile(expression, nowMs));
  return {
    expressions,
    filters,
    columns: [...new Set(filters.map(({ column }) => column))],
    test: (fields) => filters.every(({ column, test }) => test(fieldAt(fields, column))),
  };
}

function textOf(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/** The items of a list, or the one value, or none if it is missing. */
function textsOf(cell: unknown): string[] {
  const trimmed = (item: unknown) => (typeof item === 'string' ? item.trim() : item);
  const value = structureOf(trimmed(cell));
  return (Array.isArray(value) ? value.map(trimmed) : [value]).filter((item) => !isNull(item)).map(textOf);
}

function compile(expression: string, nowMs: number): Filter {
  const { column, operator, values } = readFilter(expression);
  function explained<Result>(run: () => Result): Result {
    try {
      return run();
    } catch (cause) {
      throw invalid(`In the filter on ${quoteCell(column)}, ${messageOf(cause)}.`, { cause, option: 'where' });
    }
  }
  if (operator === '=' || operator === '!=') {
    const isChosen = explained(() => choiceTest(values));
    return { column, test: (cell) => explained(() => isChosen(textsOf(cell))) === (operator === '=') };
  }
  const isWithin = explained(() => boundTest({ column, operator, bound: values[0]?.text.trim() ?? '', nowMs }));
  return { column, test: (cell) => explained(() => textsOf(cell).some(isWithin)) };
}
