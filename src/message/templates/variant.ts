import { randomUUID } from 'node:crypto';
import { messageOf } from '../../contract/errors.js';
import type { Target } from '../../contract/states.js';
import type { WireMessage } from '../../contract/wire-message.js';
import { type ParsedMessage, type ParseOptions, parseDeferring } from '../check/parse.js';
import { text as anyText, apply, maxMessageChars, printable, type Rule, refuse } from '../check/rules.js';
import { bodyHead, CompiledMessage, type EncodeAttempt, type OwnLifetime } from '../encode/encode.js';
import { quote } from '../encode/json-members.js';
import { statedTagsOf } from '../encode/platforms.js';
import type { Fields } from '../recipient.js';
import { shownTexts } from '../shown.js';
import { Budget } from './liquid/budget.js';
import type { LiquidText, Rendered } from './liquid/index.js';

export interface TemplateEncoder extends OwnLifetime {
  /** The request body. Throws `invalid-input` if the row cannot be rendered. */
  encode(recipient: Target & { fields?: Fields | undefined }, attempt: EncodeAttempt): string;
}

/** A string with Liquid in it, and the rule that its rendered text must pass. */
interface Slot {
  path: string;
  rule: Rule;
  liquid: LiquidText;
}

export const noFields: Fields = Object.freeze({});
const hasLiquid = (text: string) => text.includes('{{') || text.includes('{%');

// A slot's place in the parsed message is held by this mark and its index. Being random, it is in no user's text.
const mark = `slot-${randomUUID()}-`;
const quotedMark = new RegExp(`"(${mark}\\d+)"`);
const slotIndexOf = (text: string) => (text.startsWith(mark) ? Number(text.slice(mark.length)) : undefined);

const lifetimePath = /^message\.(android\w*\.ttl|\w+\.headers\.(ttl|apns-expiration))$/i;
const pushTypePath = /^message\.apns\.headers\.apns-push-type$/i;

/** Not blank, not too long, and nothing that could be a printed object. */
export const isOrdinaryText = (cell: unknown, maxChars: number) =>
  typeof cell === 'string' && cell.length <= maxChars && /^[^\s[\ud800-\udfff][^[]*$/.test(cell);

function renderSlot({ path, liquid }: Slot, fields: Fields, budget: Budget): Rendered {
  try {
    return liquid.render(fields, budget);
  } catch (error) {
    // Liquid adds a place within the string, which would be taken for a place in the audience.
    const problem = messageOf(error).replace(/, line:\d+, col:\d+$/, '');
    const culprit = liquid.columns.find(
      (name) => typeof fields[name] === 'string' && problem.startsWith(`"${fields[name]}"`),
    );
    const column = culprit === undefined ? '' : `in the column "${culprit}", `;
    return refuse(path, `cannot be rendered for this row: ${printable(column + problem)}`);
  }
}

/**
 * The message for one locale. It is parsed once, with a mark in place of each string that holds Liquid: a slot. A row's
 * request is the JSON of that message with the row's values put in for the marks, so that no row needs a parse or a
 * serialisation of its own.
 */
export class Variant {
  readonly #slots: Slot[];
  readonly #json: string;
  /** The slots that hold the notification's text. Empty if it has fixed text too, or if nothing is displayed. */
  readonly #shownSlots: number[];
  /** Present if it only prints these columns, into fields that take any text. Most rows then need no rendering to be checked. */
  readonly #textColumns: string[] | undefined;
  /** No row whose cells are all this short can make it too long. */
  readonly #maxCellChars: number;

  /** Variants share most of their strings, and `compiled` lets each be parsed once. */
  static async load(input: unknown, compiled: Map<string, LiquidText>, options: ParseOptions) {
    const found: { text: string; path: string; rule: Rule }[] = [];
    const defer = (text: string, path: string, rule: Rule) => {
      if (!hasLiquid(text)) return undefined;
      found.push({ text, path, rule });
      return `${mark}${found.length - 1}`;
    };
    const parsed = parseDeferring(input, { ...options, defer });
    if (parsed.target && hasLiquid(parsed.target.target)) {
      refuse(parsed.target.kind, "cannot be a template; remove it, and each row's target is used");
    }
    if (found.length === 0) return new Variant(parsed, []);
    const { compileLiquid } = await import('./liquid/index.js');
    const slots = found.map(({ text, path, rule }) => {
      const liquid = compiled.get(text) ?? compileLiquid(text, path);
      compiled.set(text, liquid);
      return { path, rule, liquid };
    });
    return new Variant(parsed, slots);
  }

  private constructor(
    readonly parsed: ParsedMessage,
    slots: Slot[],
  ) {
    this.#slots = slots;
    this.#json = JSON.stringify(parsed.message);
    const texts = shownTexts(parsed.message).filter((text) => text.trim() !== '');
    const shownSlots = texts.flatMap((text) => slotIndexOf(text) ?? []);
    this.#shownSlots = shownSlots.length === texts.length ? shownSlots : [];
    const printsText = slots.every(({ liquid, rule }) => liquid.printsOnly && rule === anyText);
    this.#textColumns = printsText ? [...new Set(slots.flatMap(({ liquid }) => liquid.columns))] : undefined;
    this.#maxCellChars = maxMessageChars / slots.reduce((sum, { liquid }) => sum + liquid.sourceChars + 1, 1);
  }

  /** Whether it would show a notification with no text, whatever the row. */
  get isAlwaysBlank(): boolean {
    const texts = shownTexts(this.parsed.message);
    return texts.length > 0 && texts.every((text) => text.trim() === '');
  }

  /** Its Android tag and APNs collapse id, if it states both and neither has Liquid in it. */
  get fixedTags(): string | undefined {
    const tags = statedTagsOf(this.parsed.message);
    return tags?.includes(mark) ? undefined : tags;
  }

  get needsEveryRowChecked(): boolean {
    const shown = this.#slots.filter((_, at) => this.#shownSlots.includes(at));
    const mayBeBlank = shown.length > 0 && shown.every(({ liquid }) => liquid.mayBeBlank);
    return mayBeBlank || this.#slots.some(({ liquid }) => !liquid.printsOnly);
  }

  /** If it only prints its columns, a row is fit for it when each of them has ordinary text of at most this length. */
  get maxOrdinaryChars(): number | undefined {
    return this.#textColumns && this.#maxCellChars;
  }

  /** Returns the first value that the row lacks. Throws if the row cannot be sent for any other reason. */
  check(fields: Fields): string | undefined {
    const isOrdinary = (name: string) =>
      Object.hasOwn(fields, name) && isOrdinaryText(fields[name], this.#maxCellChars);
    if (this.#textColumns?.every(isOrdinary)) return undefined;
    const values = this.#fill(fields);
    if (!Array.isArray(values)) return values.missing;
    if (this.#shownSlots.length > 0 && this.#shownSlots.every((at) => String(values[at] ?? '').trim() === '')) {
      refuse('The notification', 'is blank for this row; give its title or body some text, or leave the row out');
    }
    return undefined;
  }

  render(fields: Fields): WireMessage {
    return this.#withValues(this.#values(fields));
  }

  /** Each slot's value for a row, or the first value that the row lacks. */
  #fill(fields: Fields): unknown[] | { path: string; missing: string } {
    const budget = new Budget();
    const walk = { charsLeft: maxMessageChars };
    const values: unknown[] = [];
    for (const slot of this.#slots) {
      const { text, missing } = renderSlot(slot, fields, budget);
      if (missing !== undefined) return { path: slot.path, missing };
      values.push(apply(slot.rule, slot.liquid.isNumber ? Number(text) : text, slot.path, walk));
    }
    return values;
  }

  #values(fields: Fields): unknown[] {
    const values = this.#fill(fields);
    if (Array.isArray(values)) return values;
    return refuse(values.path, `needs "${printable(values.missing)}", which this row lacks; give it a default`);
  }

  #withValues(values: unknown[]): WireMessage {
    return JSON.parse(this.#json, (_, value: unknown) => {
      const index = typeof value === 'string' ? slotIndexOf(value) : undefined;
      return index === undefined ? value : values[index];
    });
  }

  encoder(options: { validateOnly: boolean }): TemplateEncoder {
    const compiled = new CompiledMessage(this.parsed.message, options);
    if (this.#slots.length === 0) return compiled;
    const lifetimeVaries = this.#slots.some(({ path }) => lifetimePath.test(path));
    const shapeVaries = lifetimeVaries || this.#slots.some(({ path }) => pushTypePath.test(path));
    let lastTail = '';
    /** The last tail as fixed text and the indexes of slots, in order. */
    let pieces: (string | number)[] = [];
    return {
      ownLifetimeMs: lifetimeVaries ? undefined : compiled.ownLifetimeMs,
      ownExpiresAtMs: lifetimeVaries ? undefined : compiled.ownExpiresAtMs,
      encode: (recipient, attempt) => {
        const values = this.#values(recipient.fields ?? noFields);
        // An empty value may drop its field, or decide whether the message is displayed and so gets a replace key.
        if (shapeVaries || values.includes('') || values.includes(undefined)) {
          return new CompiledMessage(this.#withValues(values), options).encode(recipient, attempt);
        }
        const tail = compiled.tail(attempt);
        if (tail !== lastTail) pieces = tail.split(quotedMark).map((piece) => slotIndexOf(piece) ?? piece);
        lastTail = tail;
        let body = bodyHead(recipient);
        for (const piece of pieces) {
          if (typeof piece === 'string') body += piece;
          else body += typeof values[piece] === 'string' ? quote(values[piece]) : JSON.stringify(values[piece]);
        }
        return body;
      },
    };
  }
}
