import { invalid } from '../../contract/errors.js';

/** Sixteen times what FCM documents. FCM enforces its own limit loosely, so below this it is the judge. */
export const maxMessageChars = 65_536;
const maxDepth = 32;

/** The state of one pass over a message. */
export interface Walk {
  charsLeft: number;
  /** Offered every string before its rule. What it returns stands in for a value that is only known later. */
  defer?: ((text: string, path: string, rule: Rule) => string | undefined) | undefined;
  /** Hears of likely slips, such as a field that FCM is not known to have. */
  warn?: ((warning: string) => void) | undefined;
  /** Lets pass what `refuseSlip` would refuse. */
  allowsSlips?: boolean | undefined;
  /** Some field was given in snake_case, which is FCM's spelling and never the Admin SDK's. */
  hasFcmSpelling?: boolean;
  /** A time to live that was given as a number, which may have been meant as seconds. */
  bareTtl?: { path: string; amount: number };
}

/** Checks one value and returns a copy in FCM's form, or `undefined` to leave the field out. */
export type Rule = (value: unknown, path: string, walk: Walk) => unknown;
export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  // The tag tells plain objects and class instances from arrays, maps, dates and promises, whatever their realm.
  return (
    typeof value === 'object' &&
    value !== null &&
    (value.constructor === Object || Object.prototype.toString.call(value) === '[object Object]')
  );
}

/** Names a value's type and never its content, which may be private. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined || Number.isNaN(value)) return String(value);
  if (Array.isArray(value)) return 'a list';
  if (isObject(value)) return 'an object';
  return `a ${typeof value === 'object' ? Object.prototype.toString.call(value).slice(8, -1) : typeof value}`;
}

/** Makes a user's text safe to show in a terminal or a log. */
export function printable(text: string): string {
  return (text.length > 200 ? `${text.slice(0, 200)}…` : text).replace(/\p{Cc}/gu, '\uFFFD');
}

export function refuse(path: string, problem: string): never {
  throw invalid(`${printable(path)} ${problem}.`, { path: printable(path) });
}

/** For what FCM would accept, but is surely not what was meant. */
export function refuseSlip(path: string, problem: string, walk: Walk): void {
  if (!walk.allowsSlips) refuse(path, problem);
}

export function put(object: JsonObject, key: string, value: unknown): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

function spend(walk: Walk, chars: number, path: string): void {
  walk.charsLeft -= chars;
  if (walk.charsLeft < 0) {
    refuse(path, `takes the message past ${maxMessageChars} characters; FCM takes about 4096 bytes`);
  }
}

const rulesWithoutText = new WeakSet<Rule>();

/** Marks a rule that no string can satisfy, so that a template in its place is refused at once and not row by row. */
export function neverText(rule: Rule): Rule {
  rulesWithoutText.add(rule);
  return rule;
}

export function apply(rule: Rule, value: unknown, path: string, walk: Walk): unknown {
  spend(walk, typeof value === 'string' ? value.length + 1 : 1, path);
  if (!walk.defer || typeof value !== 'string' || rulesWithoutText.has(rule)) return rule(value, path, walk);
  return walk.defer(value, path, rule) ?? rule(value, path, walk);
}

export const text: Rule = (value, path) =>
  typeof value === 'string' ? value : refuse(path, `must be a string, not ${kindOf(value)}`);

/** FCM reads an empty string as unset. */
export function matching(pattern: RegExp, expected: string): Rule {
  return (value, path) => {
    if (value === '') return undefined;
    return typeof value === 'string' && pattern.test(value) ? value : refuse(path, `must be ${expected}`);
  };
}

export const flag: Rule = (value, path) => {
  if (value === true || value === 'true') return true;
  return value === false || value === 'false' ? false : refuse(path, 'must be true or false');
};

export function numeric(accepts: (value: number) => boolean, expected: string): Rule {
  return (value, path) => {
    if (value === '') return undefined;
    const number = typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : value;
    return typeof number === 'number' && accepts(number) ? number : refuse(path, `must be ${expected}`);
  };
}

export function listOf(rule: Rule): Rule {
  return neverText((value, path, walk) => {
    if (!Array.isArray(value)) return refuse(path, `must be a list, not ${kindOf(value)}`);
    return Array.from(value, (item, index) => apply(rule, item, `${path}[${index}]`, walk) ?? null);
  });
}

/** An object with keys of the user's choosing. */
export function mapOf(ruleFor: (key: string) => Rule): Rule {
  return neverText((value, path, walk) => {
    if (!isObject(value)) return refuse(path, `must be an object, not ${kindOf(value)}`);
    const copy: JsonObject = {};
    for (const key of Object.keys(value)) {
      spend(walk, key.length, path);
      const item = apply(ruleFor(key), value[key], `${path}.${key}`, walk);
      if (item !== undefined) put(copy, key, item);
    }
    return copy;
  });
}

function jsonWithin(depth: number): Rule {
  const inner: Rule =
    depth > 0
      ? jsonWithin(depth - 1)
      : (_, path) => refuse(path, `is nested more than ${maxDepth} levels deep, or contains itself`);
  const list = listOf(inner);
  const map = mapOf(() => inner);
  return (given, path, walk) => {
    const convertible = given as { toJSON?: unknown } | null | undefined;
    const value: unknown = typeof convertible?.toJSON === 'function' ? convertible.toJSON() : given;
    if (Number.isInteger(value) && !Number.isSafeInteger(value))
      refuseSlip(path, 'is a number beyond 2^53, which loses digits; put it in quotes', walk);
    if (value === null || value === undefined || typeof value === 'boolean' || Number.isFinite(value)) return value;
    if (typeof value === 'string') return value;
    if (Array.isArray(value)) return list(value, path, walk);
    return isObject(value) ? map(value, path, walk) : refuse(path, `is ${kindOf(value)} that JSON cannot hold`);
  };
}

export const anyJson = jsonWithin(maxDepth);

export interface Field {
  /** The name that is sent. */
  name: string;
  rule: Rule;
}

export interface ObjectOptions {
  /** Judges the finished copy. */
  check?: (object: JsonObject, path: string, walk: Walk) => void;
  /** The warning for a field that is not known. Absent where the keys are the user's own. */
  warningFor?: (key: string, path: string) => string;
}

/** An object with known fields, by every name that they may be given under. Other fields pass through. */
export function objectOf(fields: Map<string, Field>, { check, warningFor }: ObjectOptions): Rule {
  return neverText((value, path, walk) => {
    if (!isObject(value)) return refuse(path, `must be an object, not ${kindOf(value)}`);
    const copy: JsonObject = {};
    for (const key of Object.keys(value)) {
      const field = fields.get(key);
      const given = value[key];
      if (!field) {
        spend(walk, key.length, path);
        if (given === undefined) continue;
        if (walk.warn && warningFor) walk.warn(warningFor(key, path));
        put(copy, key, apply(anyJson, given, `${path}.${key}`, walk));
      } else if (given !== undefined && given !== null) {
        const item = apply(field.rule, given, `${path}.${key}`, walk);
        if (item === undefined) continue;
        if (copy[field.name] !== undefined) {
          const names = Object.keys(value).filter((other) => fields.get(other)?.name === field.name);
          refuse(path, `has both ${names.join(' and ')}, which are the same field; keep one`);
        }
        if (key.includes('_')) walk.hasFcmSpelling = true;
        copy[field.name] = item;
      }
    }
    check?.(copy, path, walk);
    return copy;
  });
}
