import { PushpaceError } from '../../contract/errors.js';
import type { TargetKind } from '../../contract/states.js';
import { checkTarget } from '../../message/check/parse.js';
import type { Recipient } from '../../message/recipient.js';
import { detach } from '../../text/detach.js';
import { maxTargetChars } from '../limits.js';
import type { ColumnKind } from './names.js';

/** What is kept of a value that is no target. */
export const maxSkippedChars = 256;
/** Real tokens have had 140 characters or more. Ids, hashes and APNs tokens are shorter than this. */
export const minTokenChars = 100;
const tokenAlphabet = /^[\w:-]+$/;
const fidShape = /^[c-f][\w-]{21}$/;

const notTargets: [RegExp, reason: string][] = [
  [/^([(<[]?(null|nil|none|undefined)[)>\]]?|\\N|#?n\/?a|nan|true|false|-+|#[a-z/0]+[!?])$/i, 'null-word'],
  [/^blacklisted$/i, 'blacklisted'],
  [
    /^((grand|sub)[ -]?)?(totals?|totale|totaal|totalt|totaux|toplam|sum|summe|summa|suma|somme|gesamt|(gesamt)?ergebnis|count|average|合計|合计|总计|總計|합계|итого):?$/i,
    'footer',
  ],
  [/^([\da-f]{64}|<?([\da-f]{8} ){7}[\da-f]{8}>?)$/i, 'apns-token'],
  [/^Expo(nent)?PushToken\[/, 'expo-token'],
  [/^https?:\/\//i, 'url'],
  [/^[^\s@]+@[^\s@.]+\.\S+$/, 'email-address'],
  [/^\+\d[\d ()-]{6,}$/, 'phone-number'],
];

/** Whether a value would be taken for a token in a column of any name. */
export function looksLikeToken(value: string): boolean {
  return (value.length >= minTokenChars || value.includes('APA91b')) && tokenAlphabet.test(value);
}

const tokenInText = new RegExp(`APA91b|[\\w:-]{${minTokenChars}}`);

/** Whether there seems to be a token anywhere in some text, such as JSON. */
export function holdsToken(text: string): boolean {
  return tokenInText.test(text);
}

/** Every token that FCM has issued so far holds this mark. It is evidence for a column, never against a value. */
export const isMarkedToken = (value: string): boolean => value.includes('APA91b') && !knownAs(value.trim());

/** Generated IDs mix cases, which sets them apart from made-up tokens that happen to have 22 characters. */
export function looksLikeFid(value: string): boolean {
  return fidShape.test(value) && /[A-Z]/.test(value);
}

/** A query may join a user's tokens with any mark, and files that are joined with no line end run two together. */
function holdsSeveralTokens(value: string): boolean {
  if (value.length < 2 * minTokenChars) return false;
  return value.split(':APA91b').length > 2 || value.split(/[^\w:-]/).filter(looksLikeToken).length > 1;
}

/** What a value is known to be, if it is known to be something other than a target. */
export function knownAs(value: string): string | undefined {
  if (value === '') return 'empty';
  if (value.length > maxTargetChars) return 'too-long';
  return notTargets.find(([pattern]) => pattern.test(value))?.[1];
}

/**
 * The recipient for one cell. Tokens are opaque, so where the column is `certain` to hold them, anything that could
 * be one is sent.
 */
export function recipientOf(cell: string, named: ColumnKind, certain: boolean, file: number, row: number): Recipient {
  let target = cell.trim();
  const holdsTokens = named === 'token' || named === 'device';
  if (holdsTokens && target.length >= minTokenChars && target.length <= maxTargetChars && tokenAlphabet.test(target)) {
    if (!holdsSeveralTokens(target)) return { kind: 'token', target, file, row };
  }
  if (named === 'condition') target = target.replace(/\s*\n\s*/g, ' ');
  else if (!tokenAlphabet.test(target)) target = unwrap(target);
  if (named === 'topic') target = target.replace(/^\/topics\//, '');
  const deviceKind = looksLikeFid(target) ? 'fid' : 'token';
  const kind = named === 'device' ? deviceKind : named;
  const skip = reasonToSkip(kind, target, certain);
  if (!skip) return { kind, target, file, row };
  return {
    kind,
    target: detach(target.slice(0, maxSkippedChars).replace(/[\p{Cc}\u2028\u2029]/gu, ' ')),
    file,
    row,
    skip,
  };
}

/** Takes off what spreadsheets and pasting put around a value: invisible marks, quotes, a guarding apostrophe. */
function unwrap(value: string): string {
  return value
    .replace(/\p{Cf}/gu, '')
    .trim()
    .replace(/^=?["'‘“](.*)["'’”]$/, '$1')
    .replace(/^'/, '');
}

function reasonToSkip(kind: TargetKind, target: string, certain: boolean): string | undefined {
  const known = knownAs(target);
  // "total" is as good a name for a topic as any other.
  if (known && !(known === 'footer' && kind === 'topic')) return known;
  if (!isPossible(kind, target, certain)) return target.includes('\n') ? 'several-lines' : `not-a-${kind}`;
  return kind === 'token' && holdsSeveralTokens(target) ? 'joined-tokens' : undefined;
}

function isPossible(kind: TargetKind, target: string, certain: boolean): boolean {
  if (kind === 'token') {
    if (!certain) return looksLikeToken(target);
    return /^[!-~]+$/.test(target) && !/["',;<>[\]{}]|^#|^\/topics\//.test(target);
  }
  try {
    checkTarget(kind, target);
    return true;
  } catch (error) {
    if (error instanceof PushpaceError) return false;
    throw error;
  }
}
