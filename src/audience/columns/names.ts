import type { TargetKind } from '../../contract/states.js';
import { quote } from '../formats/text.js';

/** What is left of a column's name without case, padding and separators: `FCM Token` is `fcm_token`. */
export function plain(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_\-\u200b]+/g, '');
}

/** The place of a name among others, an exact match before a forgiving one, or -1. */
export function indexOfName(names: string[], name: string): number {
  const exact = names.indexOf(name);
  if (exact >= 0) return exact;
  const wanted = plain(name);
  return names.findIndex((other) => plain(other) === wanted);
}

/** The likeliest first. */
export const usualNames = {
  id: ['id', 'user_id', 'external_id', 'external_user_id', '_id.$oid', 'uid', 'customer_id', 'subscriber_id'],
  userId: ['user_id', 'external_id', 'external_user_id', 'uid', 'customer_id', 'subscriber_id'],
  locale: ['locale', 'language', 'lang', 'language_code', 'user_locale', 'device_locale', 'device_language'],
  zone: [
    'timezone',
    'tz',
    'zone',
    'timezone_id',
    'timezone_name',
    'user_timezone',
    'utc_offset',
    'timezone_offset',
    'tz_offset',
  ],
};

/** Whether a key of an object is an id that a program made up, such as a UID or a push id, and not a field's name. */
export function isGeneratedId(key: string): boolean {
  if (/^\d+$/.test(key)) return true;
  if (key.length < 16 || !/^[\w-]+$/.test(key)) return false;
  // A name in camelCase or snake_case has few digits and capitals.
  return key.replace(/[^\dA-Z]/g, '').length >= key.length / 4 && !/^[A-Z_]+$/.test(key);
}

/** `device` is a token or an installation ID, told apart by its shape. */
export type ColumnKind = TargetKind | 'device';

const kindsByName: [RegExp, ColumnKind][] = [
  [/^(fcm|gcm|firebase)?(device|push|registration|notification|pushnotification|messaging)?tokens?$/, 'token'],
  [/^(fcm|gcm)?(registration|reg)ids?$|^(fcm|gcm)(id)?$/, 'token'],
  [/^fids?$|^(fcm|firebase)?installationids?$/, 'fid'],
  [/^targets?$/, 'device'],
  [/^topic$/, 'topic'],
  [/^condition$/, 'condition'],
];

/** The kind of target that a column's name, or the last step of its path, promises. */
export function kindNamed(name: string): ColumnKind | undefined {
  if (name.length > 200) return undefined;
  const last = plain(name.slice(name.lastIndexOf('.') + 1)).replace(/^#|[:*]$/g, '');
  return kindsByName.find(([pattern]) => pattern.test(last))?.[1];
}

export function listNames(names: string[]): string {
  const shown = names.slice(0, 30).map(quote).join(', ');
  return names.length > 30 ? `${shown} and ${names.length - 30} more` : shown || 'none';
}
