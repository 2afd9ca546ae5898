import { unwrap } from './parse.js';
import { targetKinds } from './recipient.js';
import { anyJson, isObject, type JsonObject, kindOf, put, refuse } from './rules.js';

const maxLocales = 500;
const maxLocalesChars = 2_000_000;
const maxTagChars = 64;
const notPerLocale = [...targetKinds, 'validate_only', 'validateOnly', 'message'];

/** `pt_BR`, `PT-br` and POSIX's `pt_BR.UTF-8` are all `pt-br`. */
function tagOf(locale: string): string {
  const tag = locale.trim().slice(0, maxTagChars).toLowerCase().replaceAll('_', '-');
  return tag.replace(/[.@].*/s, '');
}

/** The entry for the longest leading part of a locale: `zh-hant-tw`, then `zh-hant`, then `zh`. */
export function closest<Entry>(entries: Map<string, Entry>, locale: string): Entry | undefined {
  for (let tag = tagOf(locale); tag; tag = tag.slice(0, Math.max(0, tag.lastIndexOf('-')))) {
    const entry = entries.get(tag);
    if (entry) return entry;
  }
  return undefined;
}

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

/** The whole message for each locale, by tag. A region is laid over its language, and that over the base. */
export function mergeLocales(base: unknown, locales: unknown): Map<string, { name: string; message: JsonObject }> {
  const merged = new Map<string, { name: string; message: JsonObject }>();
  if (locales === undefined || locales === null) return merged;
  if (!isObject(locales)) return refuse('locales', `must be an object, not ${kindOf(locales)}`);
  const entries = Object.entries(anyJson(locales, 'locales', { charsLeft: maxLocalesChars }) as JsonObject);
  if (entries.length > maxLocales) refuse('locales', `must have at most ${maxLocales} entries`);
  for (const [name, partial] of entries.sort(([a], [b]) => tagOf(a).length - tagOf(b).length)) {
    const tag = tagOf(name);
    const path = `locales.${name}`;
    if (!/^[a-z]{2,3}(-[a-z\d]{1,8})*$/.test(tag)) {
      refuse(path, 'is not a locale such as pt or pt_BR; the default goes in the message itself');
    }
    if (merged.has(tag)) refuse(path, `is the same locale as ${merged.get(tag)?.name}; keep one`);
    if (!isObject(partial)) return refuse(path, `must be a part of a message, not ${kindOf(partial)}`);
    for (const key of notPerLocale) if (key in partial) refuse(`${path}.${key}`, 'cannot differ by locale');
    merged.set(tag, { name, message: merge(closest(merged, tag)?.message ?? unwrap(base), partial) });
  }
  return merged;
}
