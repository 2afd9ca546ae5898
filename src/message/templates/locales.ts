import { targetKinds } from '../../contract/states.js';
import { unwrap } from '../check/parse.js';
import { anyJson, isObject, type JsonObject, kindOf, put, refuse } from '../check/rules.js';
import { LocaleMatcher, specificityOf, tagOf } from './locale-matcher.js';

const maxLocales = 500;
const maxLocalesChars = 2_000_000;
const notPerLocale = [...targetKinds, 'validate_only', 'validateOnly', 'message'];

/** Objects merge, null removes, and anything else replaces. */
function merge(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of Object.entries(over)) {
    const under = merged[key];
    if (value === null) delete merged[key];
    else put(merged, key, isObject(value) ? merge(isObject(under) ? under : {}, value) : value);
  }
  return merged;
}

/** Takes `locales` out of a campaign's message, from beside `message` or inside it. */
export function splitLocales(input: unknown): { base: unknown; locales: unknown } {
  if (!isObject(input)) return { base: input, locales: undefined };
  const { locales, ...base } = input;
  if (!isObject(base.message) || base.message.locales === undefined) return { base, locales };
  if (locales !== undefined) refuse('locales', 'is both beside "message" and inside it; keep one');
  const { locales: inner, ...message } = base.message;
  return { base: { ...base, message }, locales: inner };
}

function partialsOf(locales: unknown): [name: string, partial: JsonObject][] {
  if (locales === undefined || locales === null) return [];
  if (!isObject(locales)) return refuse('locales', `must be an object, not ${kindOf(locales)}`);
  // Slips are judged once each part has been merged into a whole message.
  const walk = { charsLeft: maxLocalesChars, allowsSlips: true };
  const entries = Object.entries(anyJson(locales, 'locales', walk) as JsonObject);
  if (entries.length > maxLocales) refuse('locales', `must have at most ${maxLocales} entries`);
  const namesByTag = new Map<string, string>();
  return entries.map(([name, partial]) => {
    const tag = tagOf(name);
    const path = `locales.${name}`;
    if (!/^[a-z]{2,3}(-[a-z\d]{1,8})*$/.test(tag) || /[,;]/.test(name)) {
      refuse(path, 'is not a locale such as pt or pt_BR; the default goes in the message itself');
    }
    if (namesByTag.has(tag)) refuse(path, `is the same locale as ${namesByTag.get(tag)}; keep one`);
    namesByTag.set(tag, name);
    if (!isObject(partial)) return refuse(path, `must be a part of a message, not ${kindOf(partial)}`);
    for (const key of notPerLocale) if (key in partial) refuse(`${path}.${key}`, 'cannot differ by locale');
    return [name, partial];
  });
}

/** The whole message for each locale, by its name. A region is laid over its language, and that over the base. */
export function mergeLocales(base: unknown, locales: unknown): Map<string, JsonObject> {
  const partials = partialsOf(locales).map(([name, partial]) => ({ name, partial, specificity: specificityOf(name) }));
  const levels = [...new Set(partials.map(({ specificity }) => specificity))].sort((a, b) => a - b);
  const merged = new Map<string, JsonObject>();
  for (const level of levels) {
    const broader = new LocaleMatcher(merged.keys());
    for (const { name, partial } of partials.filter(({ specificity }) => specificity === level)) {
      const parent = broader.match(name);
      const under = parent === undefined ? undefined : merged.get(parent);
      merged.set(name, merge(under ?? unwrap(base), partial));
    }
  }
  return merged;
}
