// The rules for FCM's kinds of value, in both its own spelling and the Admin SDK's.
import { listOf, matching, numeric, type Rule, refuse, text } from './rules.js';

/** The longest that FCM keeps a message: 28 days. */
export const maxLifetimeSeconds = 2_419_200;

export const texts = listOf(text);
export const url = matching(/^https?:\/\/[^\s/]/i, 'a URL that starts with https://');
export const fraction = numeric((value) => value >= 0 && value <= 1, 'a number from 0 to 1');
export const count = numeric((value) => Number.isInteger(value) && Math.abs(value) < 2 ** 31, 'a whole number');

export const duration: Rule = (value, path) => {
  if (typeof value === 'string' && /^\d{1,12}(\.\d{1,9})?s$/.test(value)) return value;
  if (typeof value !== 'number' || !(value >= 0 && value < 1e15)) {
    return refuse(path, 'must be seconds as a string such as "3600s", or milliseconds as a number, and not negative');
  }
  const seconds = Math.floor(value / 1000);
  const nanos = Math.floor((value - seconds * 1000) * 1e6);
  return nanos > 0 ? `${seconds}.${String(nanos).padStart(9, '0')}s` : `${seconds}s`;
};

export const ttl: Rule = (value, path, walk) => {
  const seconds = duration(value, path, walk) as string;
  if (typeof value === 'number' && value > 0 && value <= maxLifetimeSeconds) walk.bareTtl = { path, amount: value };
  return Number.parseInt(seconds, 10) <= maxLifetimeSeconds ? seconds : refuse(path, 'must be at most 28 days');
};

export const timestamp: Rule = (value, path) => {
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  const wellFormed = typeof value === 'string' && /^\d{4}-\d\d-\d\dT[\d:]{8}(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/.test(value);
  if (wellFormed && !Number.isNaN(Date.parse(value))) return value;
  return refuse(path, 'must be a Date, or a time with its zone such as "2030-01-31T09:00:00Z"');
};

/** An enumeration in any case, sent in upper case. `unset` is FCM's name for its default. */
export function oneOf(words: string[], unset: string, prefix = ''): Rule {
  const names = new Map([[unset, unset]]);
  for (const word of words) {
    const name = prefix + word.toUpperCase();
    names.set(name, name);
    names.set(word.toUpperCase(), name);
  }
  return (value, path) => {
    const name = typeof value === 'string' ? names.get(value.toUpperCase()) : undefined;
    return name ?? refuse(path, `must be one of ${words.join(', ')}`);
  };
}

export const priority: Rule = (value, path) => {
  if (value === 'high' || value === 'normal' || value === 'HIGH' || value === 'NORMAL') return value;
  return typeof value === 'string' && /^(high|normal)$/i.test(value)
    ? value.toLowerCase()
    : refuse(path, 'must be high or normal');
};

export const hexColor: Rule = (value, path) => {
  if (!/^#([\da-f]{6}|[\da-f]{8})$/i.test(String(value))) refuse(path, 'must be a colour as #RRGGBB or #RRGGBBAA');
  const [red, green, blue, alpha = 1] = Array.from(Buffer.from(String(value).slice(1), 'hex'), (byte) => byte / 255);
  return { red, green, blue, alpha };
};
