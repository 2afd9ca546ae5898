// JSON in which the records are the members of one object, as the Realtime Database exports them: keyed by user, as in
// { "users": { "u1": { "token": … } } }, or by token. The object may be of any size, since it is read member by member.
import { invalid } from '../../contract/errors.js';
import type { Fields } from '../../message/recipient.js';
import { isGeneratedId, kindNamed } from '../columns/names.js';
import { holdsToken, isMarkedToken, looksLikeToken } from '../columns/targets.js';
import type { Numbered } from '../types.js';
import { isRecord } from '../values/fields.js';
import { codes, JsonScanner } from './json-scanner.js';
import { quote } from './text.js';

/** Where the records are, and what their keys mean. */
export interface KeyedRecords {
  path: string[];
  keyedBy: 'token' | 'id';
}

/** With this many objects side by side, keys that are plain words are taken for user names, and not for fields. */
const minNamedMembers = 8;

/** The file's one top-level object, as far as its head shows it. Undefined for NDJSON and for arrays. */
async function loneObject(head: string): Promise<unknown> {
  const text = head.trimStart();
  if (!text.startsWith('{')) return undefined;
  try {
    const end = new JsonScanner((problem) => new Error(problem)).skip(text, 0);
    if (end >= 0) return /\S/.test(text.slice(end)) ? undefined : JSON.parse(text);
  } catch {
    // The usual reader reports the fault, with its place.
    return undefined;
  }
  // This parser gives what it can of text that is cut short.
  return (await import('#jsonc-parser')).parse(text);
}

function keysOf(object: Fields): KeyedRecords['keyedBy'] | undefined {
  const keys = Object.keys(object);
  if (keys.some(looksLikeToken)) return 'token';
  const isField = (key: string) => /token/i.test(key) || kindNamed(key) !== undefined;
  if (keys.length < 2 || keys.some((key) => isField(key) && !isGeneratedId(key))) return undefined;
  const isUser = (value: unknown) => isRecord(value) || holdsToken(JSON.stringify(value) ?? '');
  const ids = keys.filter((key) => (/[\d@]/.test(key) || isGeneratedId(key)) && isUser(object[key]));
  const areNames = keys.length >= minNamedMembers && Object.values(object).every(isRecord);
  return ids.length > keys.length / 2 || areNames ? 'id' : undefined;
}

/** Looks for keyed records in the start of a JSON file. */
export async function findKeyedRecords(head: string): Promise<KeyedRecords | undefined> {
  const path: string[] = [];
  for (let object = await loneObject(head); isRecord(object); ) {
    const keyedBy = keysOf(object);
    if (keyedBy) return { path, keyedBy };
    const holders = Object.entries(object).filter(([, value]) => holdsToken(JSON.stringify(value) ?? ''));
    const [holder] = holders;
    if (!holder || holders.length > 1) return undefined;
    const [key, inner] = holder;
    // Tokens as keys beside other values are one user's devices, and those values belong to each of them.
    const hasOwnValues = !Object.values(object).every(isRecord);
    if (hasOwnValues && isRecord(inner) && keysOf(inner) === 'token') return undefined;
    path.push(key);
    object = inner;
  }
  return undefined;
}

/** The column that `keyedRecords` puts the keys in, if they are users'. Under a name such as `devices`, they need not be. */
export const userKeyOf = ({ path, keyedBy }: KeyedRecords): string | undefined =>
  keyedBy === 'id' && /^users?$/i.test(path.at(-1) ?? 'users') ? 'id' : undefined;

function recordOf(key: string, value: unknown, keyedBy: KeyedRecords['keyedBy']): Fields {
  if (keyedBy === 'token') return isRecord(value) ? { ...value, token: key } : { token: key, value };
  if (!isRecord(value)) return { id: key, [Array.isArray(value) && value.some(isRecord) ? 'devices' : 'token']: value };
  const keys = Object.keys(value);
  const listsDevices = keys.length > 0 && keys.every((inner) => looksLikeToken(inner) || isGeneratedId(inner));
  return listsDevices ? { id: key, devices: value } : { ...value, id: key };
}

export async function* keyedRecords(
  text: AsyncIterable<string>,
  keyed: KeyedRecords,
  name: string,
): AsyncGenerator<Numbered<unknown>> {
  const splitter = new MemberSplitter(keyed, name);
  for await (const chunk of text) yield splitter.push(chunk);
  splitter.end();
}

/**
 * Walks down the path to the object of records, and has a scanner read each key and value on the way. Values beside
 * the path are passed over, but must hold no tokens: those would be left out with nobody told.
 */
class MemberSplitter {
  #expects: 'object' | 'key' | 'colon' | 'value' | 'comma' | 'nothing' = 'object';
  /** How many objects of the path are open, the top-level one included. */
  #depth = 0;
  #isScanning = false;
  #key = '';
  #records = 0;
  readonly #keyed: KeyedRecords;
  readonly #name: string;
  readonly #scanner = new JsonScanner((problem) => this.#fault(problem));

  constructor(keyed: KeyedRecords, name: string) {
    this.#keyed = keyed;
    this.#name = name;
  }

  push(text: string): Numbered<unknown> {
    const result: Numbered<unknown> = { rows: [], numbers: [] };
    let at = 0;
    while (at >= 0 && at < text.length) {
      this.#isScanning ||= this.#startsValue(text.charCodeAt(at));
      at = this.#isScanning ? this.#scan(text, at, result) : at + 1;
    }
    return result;
  }

  end(): void {
    if (this.#expects !== 'nothing') throw this.#fault('the JSON object is never closed. The file may be cut short');
  }

  /** Reads on in a key or a value. Returns the index past its end, or -1 if it goes on in the next chunk. */
  #scan(text: string, from: number, result: Numbered<unknown>): number {
    const isKey = this.#expects === 'key';
    const isBesidePath = !isKey && this.#depth <= this.#keyed.path.length;
    const end = isBesidePath ? this.#scanner.skip(text, from) : this.#scanner.collect(text, from);
    if (isBesidePath) this.#refuseTokens(text.slice(from, end < 0 ? undefined : end));
    if (end < 0) return end;
    if (isKey) {
      this.#key = String(this.#scanner.take());
    } else if (!isBesidePath) {
      this.#records++;
      result.rows.push(recordOf(this.#key, this.#scanner.take(), this.#keyed.keyedBy));
      result.numbers.push(this.#records);
    }
    this.#isScanning = false;
    this.#expects = isKey ? 'colon' : 'comma';
    return end;
  }

  #refuseTokens(json: string): void {
    if (!json.split('"').some(isMarkedToken)) return;
    const places = `${quote(this.#keyed.path[this.#depth - 1] ?? '')} and ${quote(this.#key)}`;
    throw this.#fault(`both ${places} hold tokens. Export only the one that is the audience`);
  }

  /** Takes in a character between keys and values, unless it starts one. */
  #startsValue(code: number): boolean {
    const expects = this.#expects;
    if (code === codes.newline) this.#scanner.line++;
    if (code <= codes.space) return false;
    if (expects === 'value' || (expects === 'key' && code === codes.quote)) return true;
    if (expects === 'object' && code === codes.openObject) {
      this.#depth++;
      this.#expects = 'key';
    } else if (expects === 'colon' && code === codes.colon) {
      this.#expects = this.#key === this.#keyed.path[this.#depth - 1] ? 'object' : 'value';
    } else if (expects === 'comma' && code === codes.comma) {
      this.#expects = 'key';
    } else if ((expects === 'comma' || expects === 'key') && code === codes.closeObject) {
      this.#depth--;
      this.#expects = this.#depth === 0 ? 'nothing' : 'comma';
    } else if (expects === 'nothing' && code === codes.openObject) {
      // Several exports have been joined.
      this.#depth = 1;
      this.#expects = 'key';
    } else {
      throw this.#fault('not valid JSON: a comma, colon or bracket is missing or out of place');
    }
    return false;
  }

  #fault(problem: string): Error {
    return invalid(`${this.#name}, line ${this.#scanner.line}, record ${this.#records + 1}: ${problem}.`);
  }
}
