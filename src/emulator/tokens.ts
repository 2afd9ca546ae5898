import { invalid } from '../contract/errors.js';
import { scramble } from './chance.js';

const alphabet = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_');
const idLength = 22;
const middle = ':APA91b';
const scratch = Buffer.alloc(163);

/** The made-up registration token at `index`. Within one seed, no two indexes give the same token. */
export function tokenAt(index: number, seed = 1): string {
  const unique = scramble(index + scramble(seed));
  let state = unique ^ seed;
  let bits = 0;
  for (let i = 0; i < scratch.length; i++) {
    // Each character takes six bits, so one 32-bit draw serves five.
    if (i % 5 === 0) {
      state = (state + 0x9e3779b9) | 0;
      bits = scramble(state);
    }
    scratch[i] = alphabet[bits & 63] ?? 0;
    bits >>>= 6;
  }
  // An installation id starts with c to f. Capitals follow, which also keeps it clear of the fate markers.
  scratch[0] = 0x63 + (state & 3);
  for (let i = 0; i < 8; i++) scratch[1 + i] = alphabet[(unique >>> (i * 4)) & 15] ?? 0;
  scratch.write(middle, idLength, 'latin1');
  return scratch.toString('latin1');
}

/** Distinct, repeatable 163-character tokens, one at a time. */
export function* generateTokens(count: number, seed = 1): Generator<string> {
  if (!Number.isInteger(count) || count < 0 || count > 2 ** 32) {
    throw invalid(`The number of tokens must be a whole number from 0 to 2^32, not ${count}.`);
  }
  for (let index = 0; index < count; index++) yield tokenAt(index, seed);
}

export const makeTokens = (count: number, seed = 1): string[] => [...generateTokens(count, seed)];
