import type { Fields } from '../../message/recipient.js';
import type { Sampled } from '../columns/columns.js';
import { isGeneratedId, plain } from '../columns/names.js';
import { looksLikeToken } from '../columns/targets.js';
import { userIdNames } from '../columns/user-ids.js';
import { maxDepth } from '../limits.js';
import { cachedPlain, firstStep, isRecord } from '../values/fields.js';

export const sampleRecords = 200;
export const maxPaths = 2000;

/** A target found in a record, with the record as that target sees it. */
export interface Found {
  value: string;
  scope: Fields;
  /** The object in an array that holds the target. */
  item?: Fields;
}

const namesOfRowLists = new Set(['data', 'rows', 'records', 'results', 'items', 'documents', 'users']);

/**
 * The fields of a record that hold for every item of its list. Of two fields with one name, the person's counts. So a
 * user's `name` beats a device's, and a row's beats that of the table which wraps it. The items are the people if only
 * they have a user id, or if neither has one and the list has a name such as `rows`.
 */
function sharedFields(record: Fields, listKey: string, items: unknown[]): Fields {
  const isUserId = (name: string) => userIdNames.has(name);
  if (Object.keys(record).map(cachedPlain).some(isUserId)) return record;
  const inItems = new Set(items.filter(isRecord).flatMap((item) => Object.keys(item).map(cachedPlain)));
  if (![...inItems].some(isUserId) && !namesOfRowLists.has(cachedPlain(listKey))) return record;
  return Object.fromEntries(Object.entries(record).filter(([name]) => !inItems.has(cachedPlain(name))));
}

/**
 * The targets at a path. Where the path fans out, each target's scope has its own item in place of the array, and
 * that item's fields beside the record's, so that a filter or template sees one device at a time. Every scope made
 * passes through `charge`, which bounds the work.
 */
export function targetsAt(record: Fields, path: string, charge: (scope: Fields) => Fields): Found[] {
  const step = firstStep(record, path);
  if (!step) return [];
  const { key } = step;
  // A `*` stands for every key of an object, whose values are then the items of a list.
  const wildcard = /^\*(\.|$)/.exec(step.rest)?.[0] ?? '';
  const rest = step.rest.slice(wildcard.length);
  const given = record[key];
  const value = wildcard && isRecord(given) ? Object.values(given) : given;
  if (!rest && typeof value === 'string') return [{ value, scope: record }];
  const fansOut = Array.isArray(value);
  const shared = fansOut && rest ? sharedFields(record, key, value) : record;
  return (fansOut ? value : [value]).flatMap((item: unknown): Found[] => {
    if (item === null || item === undefined) return [];
    if (!rest) {
      const values = isRecord(item) ? Object.keys(item).filter(looksLikeToken) : [String(item)];
      return values.map((target) => ({ value: target, scope: charge({ ...record, [key]: target }) }));
    }
    if (!isRecord(item)) return [];
    return targetsAt(item, rest, charge).map((inner) => {
      if (!fansOut && inner.scope === item) return { value: inner.value, scope: record };
      const scope = charge({ ...inner.scope, ...shared, [key]: inner.scope });
      return { value: inner.value, scope, item: inner.scope === item ? item : inner.item };
    });
  });
}

/** The dotted paths seen in records, each with sample values by record. */
export class Paths {
  readonly #values = new Map<string, string[]>();
  #records = 0;

  /** Returns whether the records had a value at a new path. */
  add(records: unknown[]): boolean {
    let grew = false;
    const visit = (value: unknown, path: string, depth: number): void => {
      if (depth > maxDepth || ArrayBuffer.isView(value)) return;
      if (Array.isArray(value) && value.length > 0) {
        for (const item of value.slice(0, sampleRecords)) visit(item, path, depth + 1);
      } else if (isRecord(value)) {
        for (const [key, inner] of Object.entries(value)) {
          if (path && looksLikeToken(key)) visit(key, path, depth + 1);
          else if (path) visit(inner, `${path}.${isGeneratedId(key) ? '*' : key}`, depth + 1);
          else visit(inner, key, depth + 1);
        }
      } else {
        const text = typeof value === 'object' ? '' : String(value ?? '').trim();
        if (this.#note(path, text)) grew = true;
      }
    };
    for (const record of records.filter(isRecord)) {
      visit(record, '', 0);
      this.#records = Math.min(this.#records + 1, sampleRecords);
    }
    return grew;
  }

  /** Returns whether the path is new, or has just shown its first token. */
  #note(path: string, text: string): boolean {
    const known = this.#values.get(path);
    if (!known && this.#values.size >= maxPaths) return false;
    const values = known ?? [];
    this.#values.set(path, values);
    const isFirstToken = looksLikeToken(text) && !values.some(looksLikeToken);
    if (isFirstToken || (text && !values[this.#records] && this.#records < sampleRecords)) values[this.#records] = text;
    return !known || isFirstToken;
  }

  names(): string[] {
    return [...this.#values.keys()];
  }

  /** The path that a name stands for, in the records' own spelling. */
  find(name: string): string | undefined {
    const wanted = plain(name);
    return this.names().find((path) => plain(path) === wanted);
  }

  /** Without the paths that were only ever a null or empty stand-in for a structure seen elsewhere. */
  sampled(): Sampled[] {
    const names = this.names();
    return [...this.#values]
      .filter(([name, values]) => values.length > 0 || !names.some((other) => other.startsWith(`${name}.`)))
      .map(([name, values]) => ({ name, values: values.slice() }));
  }
}
