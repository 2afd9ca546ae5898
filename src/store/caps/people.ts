// Caps know a person by one number: as much of a name's digest as a JavaScript number holds, which is 53 bits.
import { installationOf, type Recipient } from '../../message/recipient.js';
import { comparable } from '../../message/user-id.js';
import { hashText, wordsPerDigest } from '../people/hash.js';
import { nameAt, personAt, type RowDigests } from '../people/row-digests.js';
import { isFanout } from '../rows/row.js';

export const personSpace = 2 ** 53;

const digest = new Int32Array(wordsPerDigest);

const numberAt = (words: Int32Array, at: number) =>
  ((words[at] as number) >>> 0) * 2 ** 21 + ((words[at + 1] as number) >>> 11);

export function personNamed(name: string): number {
  hashText(comparable(name), digest, 0);
  return numberAt(digest, 0);
}

/** A token and its installation ID are one device. */
export const deviceNameOf = (target: string): string => installationOf(target) ?? target;

/** Its user id, or else its device. A topic with no user id is nobody, and a dry run reaches nobody. */
export function personOf(row: Pick<Recipient, 'kind' | 'target' | 'userId' | 'dryRun'>): number | undefined {
  if (row.dryRun) return undefined;
  if (row.userId !== undefined) return personNamed(row.userId);
  return isFanout(row) || !row.target ? undefined : personNamed(deviceNameOf(row.target));
}

/** The same, from a row's digests. */
export const personIn = (digests: RowDigests, slot: number): number =>
  numberAt(digests, digests[personAt(slot)] === 0 ? nameAt(slot) : personAt(slot));
