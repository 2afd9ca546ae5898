import { hash } from 'node:crypto';
import { invalid, messageOf } from '../../contract/errors.js';
import type { Target } from '../../contract/states.js';
import type { WireMessage } from '../../contract/wire-message.js';
import { printable, refuse } from '../check/rules.js';
import type { Fields } from '../recipient.js';
import type { LiquidText } from './liquid/index.js';
import { LocaleMatcher } from './locale-matcher.js';
import { mergeLocales, splitLocales } from './locales.js';
import { isOrdinaryText, noFields, type TemplateEncoder, Variant } from './variant.js';

export type { TemplateEncoder } from './variant.js';

/** The key in a row's fields that holds its locale. */
export const localeField = '$locale';

const maxWarnings = 20;

/** A campaign's message, which may differ from row to row. */
export interface Template {
  /** Plain JSON, from which `loadTemplate` gives the same template again. */
  readonly source: unknown;
  readonly target?: Target;
  readonly validateOnly?: boolean;
  /** The root fields that it reads, without the locale. */
  readonly columns: string[];
  readonly localised: boolean;
  /** The keys of `locales`, as they were written. */
  readonly locales: string[];
  readonly personalised: boolean;
  /** A digest of its Android tag and APNs collapse id, if it states both and they are the same for every row. */
  readonly tags: string | undefined;
  /** A row may be unfit for it even with a value in every column: it computes, or its text may come out blank. */
  readonly needsEveryRowChecked: boolean;
  /** Likely slips that do not stop it from being sent. */
  readonly warnings: string[];
  /** The key of `locales`, as it was written, that this row matches. Undefined if the row gets the default. */
  localeOf(fields: Fields | undefined): string | undefined;
  /**
   * The first value that this row lacks and that has no default. Throws `invalid-input` if the row cannot be sent for
   * another reason, such as an unreadable number or a notification that comes out blank.
   */
  missing(fields: Fields | undefined): string | undefined;
  /** A row in which this is true of every one of `columns` needs no call of `missing`. */
  isSurelyFit(cell: unknown): boolean;
  /** Throws `invalid-input` if the row cannot be rendered. */
  render(fields: Fields | undefined): WireMessage;
  encoder(options: { validateOnly: boolean }): TemplateEncoder;
}

/** The latest of the variants' limits, or none if any variant has none. */
function latest(limits: (number | undefined)[]): number | undefined {
  return limits.every((limit) => limit !== undefined) ? Math.max(...limits) : undefined;
}

/**
 * Checks a campaign's message, with its Liquid and its locales. Throws `invalid-input`, naming the field. Slips pass
 * in one that `isStored`, so that a stricter check never stops a campaign that is under way.
 */
export async function loadTemplate(input: unknown, { isStored = false } = {}): Promise<Template> {
  const { base, locales } = splitLocales(input);
  const compiled = new Map<string, LiquidText>();
  const warnings = new Set<string>();

  async function loadVariant(message: unknown): Promise<Variant> {
    const variant = await Variant.load(message, compiled, {
      warn: (warning) => warnings.add(warning),
      allowsSlips: isStored,
    });
    if (variant.isAlwaysBlank) refuse('The notification', 'is blank; give its title or body some text, or remove it');
    return variant;
  }

  const fallback = await loadVariant(base);
  const variants = new Map<string | undefined, Variant>();
  const messages = mergeLocales(base, locales);
  for (const [name, message] of messages) {
    const variant = await loadVariant(message).catch((error: unknown) => {
      throw invalid(`In locale ${printable(name)}, ${messageOf(error)}`, { cause: error });
    });
    variants.set(name, variant);
  }
  const { message, ...envelope } = fallback.parsed;
  if (variants.size > 0 && Object.keys(message).length === 0) {
    refuse('message', 'has nothing outside "locales"; add what rows in any other locale should get');
  }
  const columns = new Set([...compiled.values()].flatMap((liquid) => liquid.columns));
  columns.delete(localeField);

  const matcher = new LocaleMatcher(messages.keys());
  const localeOf = (fields: Fields | undefined) => {
    const locale = fields?.[localeField];
    return typeof locale === 'string' && variants.size > 0 ? matcher.match(locale) : undefined;
  };
  const variantFor = (fields: Fields | undefined) => variants.get(localeOf(fields)) ?? fallback;
  const tags = fallback.fixedTags;
  const maxOrdinaryChars = Math.min(...[fallback, ...variants.values()].map((one) => one.maxOrdinaryChars ?? 0));

  return {
    ...envelope,
    source: JSON.parse(JSON.stringify(input)),
    columns: [...columns],
    localised: variants.size > 0,
    locales: [...messages.keys()],
    personalised: compiled.size > 0,
    tags:
      tags && [...variants.values()].every(({ fixedTags }) => fixedTags === tags)
        ? hash('sha256', tags, 'base64url')
        : undefined,
    needsEveryRowChecked: [fallback, ...variants.values()].some((variant) => variant.needsEveryRowChecked),
    warnings: [...warnings].slice(0, maxWarnings),
    localeOf,
    missing: (fields) => variantFor(fields).check(fields ?? noFields),
    isSurelyFit: (cell) => isOrdinaryText(cell, maxOrdinaryChars),
    render: (fields) => variantFor(fields).render(fields ?? noFields),
    encoder(options) {
      const usual = fallback.encoder(options);
      if (variants.size === 0) return usual;
      const encoders = new Map(Array.from(variants, ([name, variant]) => [name, variant.encoder(options)]));
      const all = [usual, ...encoders.values()];
      return {
        ownLifetimeMs: latest(all.map((encoder) => encoder.ownLifetimeMs)),
        ownExpiresAtMs: latest(all.map((encoder) => encoder.ownExpiresAtMs)),
        encode: (recipient, attempt) => (encoders.get(localeOf(recipient.fields)) ?? usual).encode(recipient, attempt),
      };
    },
  };
}
