// Parses Liquid, refuses the slips that Liquid would pass over, and routes the parsed nodes through our evaluation.
//
// Liquid has no hook for a missing value, or for counting work, so this folder reads and replaces members of its
// parsed nodes and its context. Its manual promises none of those, which is why package.json pins its exact version.
import {
  AssignTag,
  EchoTag,
  IfTag,
  Liquid,
  Output,
  type Template,
  Tokenizer,
  TypeGuards,
  toValueSync,
  UnlessTag,
  Value,
} from 'liquidjs';
import { assigned, print } from './evaluate.js';
import { replaceFilters } from './filters.js';
import { asCondition, operators } from './operators.js';
import type { RowContext } from './row-context.js';

export const liquid = new Liquid({
  templates: {},
  strictFilters: true,
  ownPropertyOnly: true,
  locale: 'en-US',
  timezoneOffset: 0,
  operators,
});
// These read files, write HTML, or print a value without our checks.
for (const name of ['include', 'render', 'layout', 'block', 'tablerow', 'cycle']) delete liquid.tags[name];
replaceFilters(liquid);

/** A usual condition has fewer terms than this, and costs only its tag's one step. */
const termsPerStep = 8;

/** Liquid reads ‘pro’ as a variable with no value. A curly apostrophe within a word is part of a column's name. */
function refuseCurlyQuotes(source: string): void {
  for (const token of new Tokenizer(source).readTopLevelTokens()) {
    const isComment = TypeGuards.isTagToken(token) && token.name === '#';
    if (TypeGuards.isHTMLToken(token) || isComment) continue;
    const outsideStrings = token.getText().replace(/"[^"]*"|'[^']*'/g, '');
    if (/(?<![\p{L}\p{N}])[‘’‚“”„«»]/u.test(outsideStrings)) {
      throw new Error(`${token.getText()} has curly quotes; type straight ones, as in 'pro'`);
    }
  }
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

function termsIn(argument: unknown): number {
  if (!(argument instanceof Value)) return 1;
  return argument.filters.reduce((terms, filter) => terms + 1 + filter.args.length, argument.initial.postfix.length);
}

/** Liquid counts a tag as one step, however many conditions or `when` values it has. */
function chargeForLength(node: Template, args: unknown[]): void {
  const steps = Math.floor(args.reduce((terms: number, argument) => terms + termsIn(argument), 0) / termsPerStep);
  if (steps === 0) return;
  const render = node.render.bind(node);
  node.render = (context, emitter) => {
    (context as RowContext).budget.spendSteps(steps);
    return render(context, emitter);
  };
}

function replaceEvaluation(node: Template, [value]: unknown[]): void {
  if (node instanceof IfTag || node instanceof UnlessTag) {
    for (const { value: condition } of node.branches) {
      const usual = condition.value.bind(condition);
      condition.value = (...given) => asCondition(toValueSync(usual(...given)));
    }
  }
  if (!(value instanceof Value)) return;
  if (node instanceof Output || node instanceof EchoTag) {
    value.value = (context) => print(value, context as RowContext);
  } else if (node instanceof AssignTag) {
    const [variable] = node.localScope();
    if (variable) value.value = (context) => assigned(variable.content, value, context as RowContext);
  }
}

function prepare(nodes: Template[]): void {
  for (const node of nodes) {
    if (node.children) prepare(toValueSync(node.children(false, true)));
    if (node instanceof Output) joinSpacedName(node);
    const args = [...(node.arguments?.() ?? [])];
    if (args.some(hasStrayWord)) {
      throw new Error(`${node.token.getText()} has a stray word; write a name with spaces as ["First Name"]`);
    }
    chargeForLength(node, args);
    replaceEvaluation(node, args);
  }
}

/** The nodes must be rendered against a `RowContext`. */
export function parseLiquid(source: string): Template[] {
  refuseCurlyQuotes(source);
  const nodes = liquid.parse(source);
  prepare(nodes);
  return nodes;
}
