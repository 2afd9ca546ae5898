// Readers for the values that people give in flags, variables, config files and options.
import { invalid, messageOf } from './errors.js';

export type Reader<T> = (value: unknown) => T;

/** Reads a value that may be absent, and names it in any error. `option` is for a `name` that is an interface's own. */
export function optional<T>(name: string, value: unknown, read: Reader<T>, option = name): T | undefined {
  if (value === undefined || value === null) return undefined;
  try {
    return read(value);
  } catch (error) {
    throw invalid(`${name}: ${messageOf(error)}`, { option });
  }
}

export function text(value: unknown): string {
  if (typeof value !== 'string' || value.trim() === '') throw invalid('must be some text');
  return value.trim();
}

export function flag(value: unknown): boolean {
  const word = String(value).trim().toLowerCase();
  if (['true', '1', 'yes', 'on'].includes(word)) return true;
  if (['false', '0', 'no', 'off'].includes(word)) return false;
  throw invalid(`"${word}" must be true or false`);
}

export function numberIn(min: number, max: number): Reader<number> {
  return (value) => {
    const number = typeof value === 'string' && value.trim() !== '' ? Number(value.replaceAll('_', '')) : value;
    if (typeof number === 'number' && number >= min && number <= max) return number;
    throw invalid(`"${String(value)}" must be a number from ${min} to ${max}`);
  };
}

export function wholeNumberIn(min: number, max: number): Reader<number> {
  return (value) => {
    const number = numberIn(min, max)(value);
    if (!Number.isInteger(number)) throw invalid(`"${number}" must be a whole number`);
    return number;
  };
}

export function oneOf<const T extends string>(choices: readonly T[]): Reader<T> {
  return (value) => {
    const choice = choices.find((candidate) => candidate.toLowerCase() === String(value).trim().toLowerCase());
    if (choice === undefined) throw invalid(`"${String(value)}" must be one of ${choices.join(', ')}`);
    return choice;
  };
}

/** An ISO 8601 date and time. Without an offset it is this machine's local time. */
/** Date.parse rolls 30 February over into March. */
const isRealDay = (date: string): boolean => new Date(date).toJSON()?.startsWith(date) === true;

export function instantMs(value: unknown): number {
  const [, date] = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d/.exec(String(value)) ?? [];
  const isTime = date !== undefined && isRealDay(date);
  const ms = value instanceof Date ? value.getTime() : isTime ? Date.parse(String(value)) : Number.NaN;
  if (Number.isNaN(ms)) throw invalid(`"${String(value)}" is not a time: write it like 2027-03-01T09:00:00Z`);
  return ms;
}

export function minuteOfDay(value: unknown): number {
  const parts = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(String(value).trim());
  if (!parts) throw invalid(`"${String(value)}" is not a time of day: write it like 09:00 or 21:30`);
  return Number(parts[1]) * 60 + Number(parts[2]);
}

/** A time of day, with or without a date before it. */
export function localTime(value: unknown): { minuteOfDay: number; date?: string } {
  const [, date, time] = /^(\d{4}-\d\d-\d\d)[T ](.*)$/.exec(String(value).trim()) ?? [];
  if (date === undefined) return { minuteOfDay: minuteOfDay(value) };
  if (!isRealDay(date)) throw invalid(`${date} is not a date`);
  return { minuteOfDay: minuteOfDay(time), date };
}

/** Refuses a key that is not known, so that a mistyped option cannot be ignored. */
export function checkKeys(what: string, given: object, known: readonly string[]): void {
  if (typeof given !== 'object' || given === null)
    throw invalid(`Expected an object, each key ${what}, and got ${String(given)}`);
  const stray = Object.keys(given).find((key) => !known.includes(key));
  if (stray !== undefined) throw invalid(`"${stray}" is not ${what}. The choices are ${known.join(', ')}`);
}

export interface Blackout {
  name: string;
  fromMs: number;
  toMs: number;
  /** The part of the ceiling that bulk may still use. */
  share: number;
}

/** A special event, during which bulk is held, or slowed to `share` of the ceiling. */
export interface BlackoutInput {
  name?: string;
  from: string | Date;
  to: string | Date;
  share?: number;
}

export function blackouts(value: unknown): Blackout[] {
  const list: unknown = typeof value === 'string' ? JSON.parse(value) : value;
  if (!Array.isArray(list) || list.length > 1000) throw invalid('must be a list of at most 1,000 { from, to, share }');
  return list.map((item: Partial<BlackoutInput & Blackout> | null) => {
    checkKeys('a field of a blackout', item ?? {}, ['name', 'from', 'to', 'fromMs', 'toMs', 'share']);
    // A list that was read from the settings can be written back.
    const edge = (given: unknown, ms: number | undefined) => instantMs(given ?? (ms === undefined ? ms : new Date(ms)));
    const fromMs = edge(item?.from, item?.fromMs);
    const toMs = edge(item?.to, item?.toMs);
    if (toMs <= fromMs) throw invalid('a blackout must end after it begins');
    const name = optional('name', item?.name, text) ?? 'blackout';
    return { name, fromMs, toMs, share: optional('share', item?.share, numberIn(0, 1)) ?? 0 };
  });
}

/** A replacer for `JSON.stringify`, with which the order of an object's keys makes no difference. */
export function sortKeys(_key: string, value: unknown): unknown {
  if (!value || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
