import { randomUUID } from 'node:crypto';
import { invalid, messageOf } from '../contract/errors.js';
import { bodyHead, CompiledMessage, type EncodeAttempt, type OwnLifetime, quote } from './encode.js';
import type { LiquidText } from './liquid.js';
import { closest, mergeLocales, splitLocales } from './locales.js';
import { type ParsedMessage, parseDeferring } from './parse.js';
import type { Fields, Target } from './recipient.js';
import { apply, maxMessageChars, printable, type Rule, refuse } from './rules.js';
import type { WireMessage } from './types.js';

/** The key in a row's fields that holds its locale. */
export const localeField = '$locale';

export interface TemplateEncoder extends OwnLifetime {
  /** The request body. Throws `invalid-input` if the row cannot be rendered. */
  encode(recipient: Target & { fields?: Fields | undefined }, attempt: EncodeAttempt): string;
}

/** A campaign's message, which may differ from row to row. */
export interface Template {
  /** Plain JSON, from which `loadTemplate` gives the same template again. */
  readonly source: unknown;
  readonly target?: Target;
  readonly validateOnly?: boolean;
  /** The root fields that it reads, without the locale. */
  readonly columns: string[];
  readonly localised: boolean;
  readonly personalised: boolean;
  /** The first value that this row lacks and that has no default. Never throws. */
  missing(fields: Fields | undefined): string | undefined;
  /** Throws `invalid-input` if the row cannot be rendered. */
  render(fields: Fields | undefined): WireMessage;
  encoder(options: { validateOnly: boolean }): TemplateEncoder;
}

/** A string with Liquid in it, and the rule that its rendered text must pass. */
interface Slot {
  path: string;
  rule: Rule;
  liquid: LiquidText;
}

const noFields: Fields = Object.freeze({});
const hasLiquid = (text: string) => text.includes('{{') || text.includes('{%');

// A slot's place in the parsed message is held by this mark and its index. Being random, it is in no user's text.
const mark = `slot-${randomUUID()}-`;
const markedSlot = new RegExp(`"${mark}(\\d+)"`);

const lifetimePath = /^message\.(android\w*\.ttl|\w+\.headers\.(ttl|apns-expiration))$/i;
const pushTypePath = /^message\.apns\.headers\.apns-push-type$/i;

function fill({ path, liquid }: Slot, fields: Fields): string {
  let rendered: ReturnType<LiquidText['render']>;
  try {
    rendered = liquid.render(fields);
  } catch (error) {
    return refuse(path, `cannot be rendered for this row: ${printable(messageOf(error))}`);
  }
  if (rendered.missing === undefined) return rendered.text;
  return refuse(path, `needs "${printable(rendered.missing)}", which this row lacks; give it a default`);
}

/** The message for one locale. */
class Variant {
  readonly #json: string;

  constructor(
    readonly parsed: ParsedMessage,
    readonly slots: Slot[],
  ) {
    this.#json = JSON.stringify(parsed.message);
  }

  missing(fields: Fields): string | undefined {
    for (const slot of this.slots) {
      try {
        const { missing } = slot.liquid.render(fields);
        if (missing !== undefined) return missing;
      } catch {
        // Not a missing value: `render` and `encode` report it for this row.
      }
    }
    return undefined;
  }

  #values(fields: Fields): unknown[] {
    const walk = { charsLeft: maxMessageChars };
    return this.slots.map((slot) => apply(slot.rule, fill(slot, fields), slot.path, walk));
  }

  #withValues(values: unknown[]): WireMessage {
    return JSON.parse(this.#json, (_, value: unknown) =>
      typeof value === 'string' && value.startsWith(mark) ? values[Number(value.slice(mark.length))] : value,
    );
  }

  render(fields: Fields): WireMessage {
    return this.#withValues(this.#values(fields));
  }

  encoder(options: { validateOnly: boolean }): TemplateEncoder {
    const compiled = new CompiledMessage(this.parsed.message, options);
    if (this.slots.length === 0) return compiled;
    const lifetimeVaries = this.slots.some(({ path }) => lifetimePath.test(path));
    const shapeVaries = lifetimeVaries || this.slots.some(({ path }) => pushTypePath.test(path));
    let lastTail = '';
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
        if (tail !== lastTail) pieces = tail.split(markedSlot).map((piece, at) => (at % 2 ? Number(piece) : piece));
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

/** Variants share most of their strings, and `compiled` lets each be parsed once. */
async function loadVariant(input: unknown, compiled: Map<string, LiquidText>): Promise<Variant> {
  const found: { text: string; path: string; rule: Rule }[] = [];
  const parsed = parseDeferring(input, (text, path, rule) =>
    hasLiquid(text) ? mark + (found.push({ text, path, rule }) - 1) : undefined,
  );
  if (parsed.target && hasLiquid(parsed.target.target)) {
    refuse(parsed.target.kind, "cannot be a template; remove it, and each row's target is used");
  }
  if (found.length === 0) return new Variant(parsed, []);
  const { compileLiquid } = await import('./liquid.js');
  const slots = found.map(({ text, path, rule }) => {
    const liquid = compiled.get(text) ?? compileLiquid(text, path);
    compiled.set(text, liquid);
    return { path, rule, liquid };
  });
  return new Variant(parsed, slots);
}

const maxRememberedLocales = 2000;

/** Finds a row's entry by its locale, remembering the spellings that it has seen. */
function byLocale<Entry>(entries: Map<string, Entry>, fallback: Entry): (fields: Fields | undefined) => Entry {
  const seen = new Map<string, Entry>();
  return (fields) => {
    const locale = fields?.[localeField];
    if (typeof locale !== 'string' || entries.size === 0) return fallback;
    let entry = seen.get(locale);
    if (!entry) {
      entry = closest(entries, locale) ?? fallback;
      if (seen.size < maxRememberedLocales && locale.length <= 64) seen.set(locale, entry);
    }
    return entry;
  };
}

/** The latest of the variants' limits, or none if any variant has none. */
function latest(limits: (number | undefined)[]): number | undefined {
  return limits.every((limit) => limit !== undefined) ? Math.max(...limits) : undefined;
}

/** Checks a campaign's message, with its Liquid and its locales. Throws `invalid-input`, naming the field. */
export async function loadTemplate(input: unknown): Promise<Template> {
  const { base, locales } = splitLocales(input);
  const compiled = new Map<string, LiquidText>();
  const fallback = await loadVariant(base, compiled);
  const variants = new Map<string, Variant>();
  for (const [tag, { name, message }] of mergeLocales(base, locales)) {
    const variant = await loadVariant(message, compiled).catch((error: unknown) => {
      throw invalid(`In locale ${printable(name)}, ${messageOf(error)}`, { cause: error });
    });
    variants.set(tag, variant);
  }
  const { message, ...envelope } = fallback.parsed;
  if (variants.size > 0 && Object.keys(message).length === 0) {
    refuse('message', 'has nothing outside "locales"; add what rows in any other locale should get');
  }
  const columns = new Set([...compiled.values()].flatMap((liquid) => liquid.columns));
  columns.delete(localeField);
  const variantFor = byLocale(variants, fallback);
  return {
    ...envelope,
    source: JSON.parse(JSON.stringify(input)),
    columns: [...columns],
    localised: variants.size > 0,
    personalised: compiled.size > 0,
    missing: (fields) => variantFor(fields).missing(fields ?? noFields),
    render: (fields) => variantFor(fields).render(fields ?? noFields),
    encoder(options) {
      const usual = fallback.encoder(options);
      if (variants.size === 0) return usual;
      const encoders = new Map(Array.from(variants, ([tag, variant]) => [tag, variant.encoder(options)]));
      const encoderFor = byLocale(encoders, usual);
      const all = [usual, ...encoders.values()];
      return {
        ownLifetimeMs: latest(all.map((encoder) => encoder.ownLifetimeMs)),
        ownExpiresAtMs: latest(all.map((encoder) => encoder.ownExpiresAtMs)),
        encode: (recipient, attempt) => encoderFor(recipient.fields).encode(recipient, attempt),
      };
    },
  };
}
