// One string of a message, with Liquid in it. This folder is loaded only for a message that has some.
import { Output, Tag, type Template, TypeGuards } from 'liquidjs';
import { messageOf } from '../../../contract/errors.js';
import { maxMessageChars, printable, refuse } from '../../check/rules.js';
import type { Fields } from '../../recipient.js';
import type { Budget } from './budget.js';
import { print } from './evaluate.js';
import { numberFilter } from './filters.js';
import { liquid, parseLiquid } from './parse.js';
import { cellOf, RowContext } from './row-context.js';

export interface Rendered {
  text: string;
  /** The first value that was printed but is not there. */
  missing: string | undefined;
}

export interface LiquidText {
  /** The root fields that it reads. */
  columns: string[];
  /** It does nothing but print cells or their defaults. */
  printsOnly: boolean;
  /** More than the cells that it prints and its fixed text together. */
  sourceChars: number;
  /** It has no fixed text, and no output that is sure to print something. */
  mayBeBlank: boolean;
  /** Its text is a number, to be sent as a JSON number. */
  isNumber: boolean;
  /** Throws if the row cannot be rendered for any reason but a missing value. */
  render(fields: Fields, budget: Budget): Rendered;
}

/** What a filter makes of an object inside a list, and what may be half of an emoji that an export has cut. */
const damage = /\[object object\]|[\ud800-\udfff]/i;

function repair(text: string): string {
  if (text.length > maxMessageChars) throw new Error(`it is longer than ${maxMessageChars} characters`);
  if (!damage.test(text)) return text;
  if (/\[object object\]/i.test(text)) throw new Error('it prints an object as text');
  return text.replace(/\p{Surrogate}/gu, '');
}

/** The column that an output prints as it stands, whenever the row has text for it. */
function plainColumn({ value: { initial, filters } }: Output): string | undefined {
  const [token, ...rest] = initial.postfix;
  const path = TypeGuards.isPropertyAccessToken(token) && !token.variable ? token.literalPath : undefined;
  const isPlain = rest.length === 0 && path?.length === 1 && filters.every(({ name }) => name === 'default');
  return isPlain && typeof path[0] === 'string' ? path[0] : undefined;
}

/** An output with no filter prints something, or else reports its value as missing. */
function alwaysPrints(node: Template): boolean {
  if (node instanceof Output) return node.value.filters.length === 0;
  return TypeGuards.isHTMLToken(node.token) && node.token.getContent().trim() !== '';
}

function rendererWithTags(nodes: Template[]): LiquidText['render'] {
  return (fields, budget) => {
    const row = new RowContext(liquid, fields, budget);
    const text = repair(liquid.renderSync(nodes, row));
    return { text, missing: row.missing };
  };
}

/** Text and outputs alone, which is most templates, need none of Liquid's generators, and often no context. */
function rendererWithoutTags(nodes: Template[]): LiquidText['render'] {
  const parts = nodes.map((node) => {
    if (node instanceof Output) return { value: node.value, column: plainColumn(node) };
    return TypeGuards.isHTMLToken(node.token) ? node.token.getContent() : '';
  });
  return (fields, budget) => {
    let row: RowContext | undefined;
    let text = '';
    for (const part of parts) {
      if (typeof part === 'string') {
        text += part;
        continue;
      }
      const cell = part.column === undefined ? undefined : cellOf(fields, part.column);
      if (typeof cell === 'string') {
        budget.spendChars(cell.length);
        text += cell;
      } else {
        row ??= new RowContext(liquid, fields, budget);
        text += print(part.value, row);
      }
    }
    return { text: repair(text), missing: row?.missing };
  };
}

export function compileLiquid(source: string, path: string): LiquidText {
  try {
    const nodes = parseLiquid(source);
    const [first] = nodes;
    const hasTags = nodes.some((node) => node instanceof Tag);
    return {
      columns: liquid.globalVariablesSync(nodes, { partials: false }),
      printsOnly: !hasTags && nodes.every((node) => !(node instanceof Output) || plainColumn(node) !== undefined),
      sourceChars: source.length,
      mayBeBlank: !nodes.some(alwaysPrints),
      isNumber: nodes.length === 1 && first instanceof Output && first.value.filters.at(-1)?.name === numberFilter,
      render: hasTags ? rendererWithTags(nodes) : rendererWithoutTags(nodes),
    };
  } catch (error) {
    const advice = 'To send {{ or {% as text, put it between {% raw %} and {% endraw %}';
    return refuse(path, `is not a valid Liquid template: ${printable(messageOf(error))}. ${advice}`);
  }
}
