// An erased person's opt-outs name them by digests: the same ones by which audiences tell devices and people apart.
// Such a name is text like any other, so it can be listed, exported and added to another store.
import { installationOf } from '../../message/recipient.js';
import { comparable } from '../../message/user-id.js';
import { hashText, wordsPerDigest } from './hash.js';

/** As hexadecimal. Only a token has an `installation`. */
export interface NameDigests {
  name: string;
  installation?: string;
}

const hashedName = /^erased:([\da-f]{16})([\da-f]{16})?$/;
const words = new Int32Array(wordsPerDigest);
const bytes = Buffer.alloc(words.byteLength);
const hexPerWord = 8;

function hexOf(text: string): string {
  hashText(text, words, 0);
  bytes.writeInt32BE(words[0] as number, 0);
  bytes.writeInt32BE(words[1] as number, 4);
  return bytes.toString('hex');
}

/** The digest, as sets of digests take it. */
export const wordsOf = (hex: string): Int32Array =>
  Int32Array.of(Number.parseInt(hex.slice(0, hexPerWord), 16), Number.parseInt(hex.slice(hexPerWord), 16));

export const isHashed = (who: string): boolean => who.startsWith('erased:') && hashedName.test(who);

/** The same for a name and for its hashed form. */
export function nameDigestsOf(who: string): NameDigests {
  const [, name, installation] = hashedName.exec(who) ?? [];
  if (name) return { name, installation };
  const start = installationOf(who);
  return { name: hexOf(comparable(who)), installation: start && hexOf(start) };
}

export function hashedFormOf(who: string): string {
  const { name, installation = '' } = nameDigestsOf(who);
  return `erased:${name}${installation}`;
}
