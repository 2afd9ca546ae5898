import {
  AssignTag,
  Context,
  EchoTag,
  evalToken,
  type Filter,
  IfTag,
  Liquid,
  Output,
  Tag,
  type Template,
  type Token,
  TypeGuards,
  toValue,
  toValueSync,
  UnlessTag,
  Value,
} from 'liquidjs';
import { messageOf } from '../contract/errors.js';
import { structureOf } from './cells.js';
import { asCondition, operators } from './operators.js';
import type { Fields } from './recipient.js';
import { isObject, kindOf, maxMessageChars, printable, refuse } from './rules.js';

/** Work is counted and not timed, so that a row renders the same on a busy machine. */
const maxSteps = 10_000;
const maxAllocatedChars = 1_000_000;

const liquid = new Liquid({
  templates: {},
  strictFilters: true,
  ownPropertyOnly: true,
  memoryLimit: maxAllocatedChars,
  locale: 'en-US',
  timezoneOffset: 0,
  operators,
});
// These read files, write HTML, or print a value without the checks below.
for (const name of ['include', 'render', 'layout', 'block', 'tablerow', 'cycle']) delete liquid.tags[name];

const objectFilters = new Set(['json', 'jsonify', 'inspect', 'size', 'map', 'where']);
const listFilters = new Set(['join', 'first', 'last', 'size', 'map', 'where', 'sort', 'uniq', 'compact']);
const isNil = (value: unknown) => value === undefined || value === null;

function bounded(value: unknown): unknown {
  if (typeof value !== 'string' || value.length <= maxMessageChars) return value;
  throw new Error(`a value is longer than ${maxMessageChars} characters`);
}

/** Absent, null and blank are one thing, so that `if` and `default` treat an empty cell as they do a missing key. */
const filled = (value: unknown) => (typeof value === 'string' && value.trim() === '' ? undefined : bounded(value));

const cellOf = (fields: Fields, name: string) => (Object.hasOwn(fields, name) ? filled(fields[name]) : undefined);

/** One string's rendering for one row. */
class Row extends Context {
  /** The first value that was printed but is not there. */
  missing: string | undefined;
  /** For each variable that `assign` left unset, the value that it lacked. */
  unset: Map<string, string> | undefined;

  constructor(fields: Fields) {
    super(fields, liquid.options, { sync: true }, { liquid });
  }

  override readProperty(holder: object, key: Parameters<Context['readProperty']>[1]): unknown {
    // Liquid would otherwise answer for a column called `size` with the number of columns.
    if (holder === this.environments || holder === this.globals) return cellOf(holder as Fields, key as string);
    const value = super.readProperty(structureOf(holder) as object, key);
    return holder === this.bottom() ? bounded(value) : filled(value);
  }
}

class Lack {
  constructor(readonly name: string) {}
}

function lackOf(token: Token | undefined, row: Row): Lack {
  const path = TypeGuards.isPropertyAccessToken(token) ? token.literalPath : undefined;
  const name = path?.join('.') ?? token?.getText() ?? '';
  return new Lack(row.unset?.get(name) ?? name);
}

function lackingArgument(filter: Filter, row: Row): Lack | undefined {
  for (const argument of filter.args) {
    if (TypeGuards.isPropertyAccessToken(argument) && isNil(toValueSync(evalToken(argument, row)))) {
      return lackOf(argument, row);
    }
  }
  return undefined;
}

/** As Liquid's own evaluation, except that a lack is carried past every filter but `default`. */
function evaluate({ initial, filters }: Value, row: Row): unknown {
  let result: unknown = toValue(toValueSync(initial.evaluate(row)));
  let lack: Lack | undefined;
  for (const filter of filters) {
    if (filter.name !== 'default') {
      if (isNil(result)) continue;
      if (listFilters.has(filter.name)) result = structureOf(result);
      if (isObject(result) && !objectFilters.has(filter.name)) throw new Error(`${filter.name} was given an object`);
      // Liquid would read a time in milliseconds as seconds, and print a year such as 59133.
      if (filter.name.startsWith('date') && /^\d{12,13}$/.test(String(result))) result = new Date(Number(result));
      lack = lackingArgument(filter, row);
      if (lack) {
        result = undefined;
        continue;
      }
    }
    result = toValue(toValueSync(filter.render(result, row)));
  }
  return isNil(result) ? (lack ?? lackOf(initial.postfix[0], row)) : result;
}

function print(value: Value, row: Row): string {
  const result = evaluate(value, row);
  if (typeof result === 'string') {
    row.memoryLimit.use(result.length);
    return result;
  }
  if (result instanceof Lack) {
    row.missing ??= result.name;
    return '';
  }
  if (result instanceof Date) return result.toISOString();
  if (typeof result === 'boolean' || typeof result === 'bigint' || Number.isFinite(result)) return String(result);
  throw new Error(
    `${lackOf(value.initial.postfix[0], row).name} is ${kindOf(result)}; print a part, or use join or json`,
  );
}

/** Whether an expression has more values than its operators can use. Liquid would ignore the rest in silence. */
function hasStrayWord(argument: unknown): boolean {
  if (!(argument instanceof Value)) return false;
  let values = 0;
  for (const token of argument.initial.postfix) {
    if (!TypeGuards.isOperatorToken(token)) values++;
    else if (token.operator !== 'not') values--;
  }
  return values > 1;
}

/** Liquid reads `{{ First Name }}` as `First` and drops the rest. Here it means the column of that name. */
function joinSpacedName(output: Output): void {
  const { postfix } = output.value.initial;
  if (postfix.length < 2 || postfix.some(TypeGuards.isOperatorToken)) return;
  const [, name, filters = ''] = /^([^|"'[\]\\]+)(\|.*)?$/s.exec(output.token.content) ?? [];
  if (name) output.value = new Value(`["${name.trim()}"] ${filters}`, liquid);
}

/** Routes all that a parsed template prints or assigns through the checks above. */
function guard(nodes: Template[]): void {
  for (const node of nodes) {
    if (node.children) guard(toValueSync(node.children(false, true)));
    if (node instanceof Output) joinSpacedName(node);
    if ([...(node.arguments?.() ?? [])].some(hasStrayWord)) {
      throw new Error(`${node.token.getText()} has a stray word; write a name with spaces as ["First Name"]`);
    }
    if (node instanceof IfTag || node instanceof UnlessTag) {
      for (const { value } of node.branches) {
        const usual = value.value.bind(value);
        value.value = (...given) => asCondition(toValueSync(usual(...given)));
      }
    }
    if (node instanceof Output || node instanceof EchoTag || node instanceof AssignTag) {
      const [value] = node.arguments();
      if (!(value instanceof Value)) continue;
      const variable = node instanceof AssignTag ? [...node.localScope()][0]?.content : undefined;
      value.value = (context) => {
        const row = context as Row;
        if (variable === undefined) return print(value, row);
        const result = evaluate(value, row);
        if (!(result instanceof Lack)) return result;
        row.unset = (row.unset ?? new Map()).set(variable, result.name);
        return undefined;
      };
    }
  }
}

/** The column that an output prints as it stands, whenever the row has text for it. */
function plainColumn({ value: { initial, filters } }: Output): string | undefined {
  const [token, ...rest] = initial.postfix;
  const path = TypeGuards.isPropertyAccessToken(token) && !token.variable ? token.literalPath : undefined;
  const isPlain = rest.length === 0 && path?.length === 1 && filters.every(({ name }) => name === 'default');
  return isPlain && typeof path[0] === 'string' ? path[0] : undefined;
}

type Rendered = { text: string; missing: string | undefined };

function rendererOf(nodes: Template[]): (fields: Fields) => Rendered {
  if (nodes.some((node) => node instanceof Tag)) {
    return (fields) => {
      const row = new Row(fields);
      let steps = 0;
      row.renderLimit.check = () => {
        if (++steps > maxSteps) throw new Error(`it takes more than ${maxSteps} steps`);
      };
      return { text: repair(liquid.renderSync(nodes, row)), missing: row.missing };
    };
  }
  // Text and outputs alone, which is most templates, need none of the renderer's generators, and often no context.
  const parts = nodes.map((node) => {
    if (node instanceof Output) return { value: node.value, column: plainColumn(node) };
    return TypeGuards.isHTMLToken(node.token) ? node.token.getContent() : '';
  });
  return (fields) => {
    let row: Row | undefined;
    let text = '';
    for (const part of parts) {
      if (typeof part === 'string') {
        text += part;
        continue;
      }
      const cell = part.column === undefined ? undefined : cellOf(fields, part.column);
      if (typeof cell === 'string') text += cell;
      else {
        row ??= new Row(fields);
        text += print(part.value, row);
      }
    }
    return { text: repair(text), missing: row?.missing };
  };
}

export interface LiquidText {
  /** The root fields that it reads. */
  columns: string[];
  /** Throws if the row cannot be rendered for any reason but a missing value. */
  render(fields: Fields): Rendered;
}

/** What a filter makes of an object inside a list, and what may be half of an emoji that an export has cut. */
const damage = /\[object object\]|[\ud800-\udfff]/i;

function repair(text: string): string {
  if (text.length > maxMessageChars) throw new Error(`it is longer than ${maxMessageChars} characters`);
  if (!damage.test(text)) return text;
  if (/\[object object\]/i.test(text)) throw new Error('it prints an object as text');
  return text.replace(/\p{Surrogate}/gu, '');
}

export function compileLiquid(source: string, path: string): LiquidText {
  try {
    const nodes = liquid.parse(source);
    guard(nodes);
    return { columns: liquid.globalVariablesSync(nodes, { partials: false }), render: rendererOf(nodes) };
  } catch (error) {
    const advice = 'To send {{ or {% as text, put it between {% raw %} and {% endraw %}';
    return refuse(path, `is not a valid Liquid template: ${printable(messageOf(error))}. ${advice}`);
  }
}
