// Who a row is, as three digests. A row is hashed once, as it is read, and its block keeps the digests. Duplicates,
// exclusions, opt-outs, the lookup index and comparisons between campaigns all work from them, with no row unpacked.

import type { Target } from '../../contract/states.js';
import type { Batch } from '../../message/batch.js';
import { installationOf, type Recipient } from '../../message/recipient.js';
import { comparable } from '../../message/user-id.js';
import { hashText, hashTextAndStart, wordsPerDigest } from './hash.js';

/** The digests of a run of rows, `wordsPerRow` words for each. */
export type RowDigests = Int32Array;

export const wordsPerRow = 3 * wordsPerDigest;

/** Where the digest of a row's exact target is. It is the same for rows that are duplicates. */
export const deviceAt = (slot: number) => slot * wordsPerRow;
/** Where the digest is of the name by which a list finds the row: its token's installation ID, or else its target. */
export const nameAt = (slot: number) => slot * wordsPerRow + wordsPerDigest;
/** Where the digest of its user id is. It is none for a row that has no user id. */
export const personAt = (slot: number) => slot * wordsPerRow + 2 * wordsPerDigest;

export const rowsIn = (digests: RowDigests) => digests.length / wordsPerRow;

/** The same for the same recipient. An installation ID names one device in either field. */
export const identityOf = ({ kind, target }: Target) =>
  kind === 'token' || kind === 'fid' ? target : `${kind} ${target}`;

type Hashed = Pick<Recipient, 'kind' | 'target' | 'userId'> & { erased?: boolean };

function hashRow(row: Hashed, digests: RowDigests, slot: number): void {
  if (row.erased) return;
  const identity = identityOf(row);
  const installation = installationOf(row.target);
  if (installation !== undefined && identity === row.target) {
    hashTextAndStart(identity, installation.length, digests, deviceAt(slot), nameAt(slot));
  } else {
    hashText(identity, digests, deviceAt(slot));
    hashText(comparable(row.target), digests, nameAt(slot));
  }
  if (row.userId !== undefined) hashText(comparable(row.userId), digests, personAt(slot));
}

/** An erased row has no digests, so nothing finds it. */
export function hashRows(rows: readonly Hashed[]): RowDigests {
  const digests = new Int32Array(rows.length * wordsPerRow);
  rows.forEach((row, slot) => void hashRow(row, digests, slot));
  return digests;
}

export function hashBatch({ size, columns: { kind, target, userId, erased } }: Batch<Recipient & Hashed>): RowDigests {
  const digests = new Int32Array(size * wordsPerRow);
  for (let slot = 0; slot < size; slot++) {
    const row = { kind: kind?.[slot], target: target?.[slot], userId: userId?.[slot], erased: erased?.[slot] };
    hashRow(row as Hashed, digests, slot);
  }
  return digests;
}

export function copyRowDigests(from: RowDigests, slot: number, into: RowDigests, intoSlot: number): void {
  for (let word = 0; word < wordsPerRow; word++)
    into[intoSlot * wordsPerRow + word] = from[slot * wordsPerRow + word] as number;
}

export function pickRowDigests(digests: RowDigests, slots: readonly number[]): RowDigests {
  const picked = new Int32Array(slots.length * wordsPerRow);
  slots.forEach((slot, place) => void copyRowDigests(digests, slot, picked, place));
  return picked;
}

export function joinRowDigests(parts: readonly RowDigests[]): RowDigests {
  const joined = new Int32Array(parts.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set(part, at);
    at += part.length;
  }
  return joined;
}

/** The first word of each row's name and user id, which is what the lookup index holds. */
export function indexDigestsOf(digests: RowDigests): Uint32Array {
  const words = new Uint32Array(2 * rowsIn(digests));
  let count = 0;
  for (let slot = 0; slot < rowsIn(digests); slot++) {
    words[count++] = digests[nameAt(slot)] as number;
    if (digests[personAt(slot)] !== 0) words[count++] = digests[personAt(slot)] as number;
  }
  return words.subarray(0, count);
}

/** As base64. Rows without user ids leave out the room for them. */
export function packRowDigests(digests: RowDigests): string {
  const size = rowsIn(digests);
  let hasPeople = false;
  for (let slot = 0; slot < size && !hasPeople; slot++) hasPeople = digests[personAt(slot)] !== 0;
  const width = hasPeople ? wordsPerRow : wordsPerRow - wordsPerDigest;
  const bytes = Buffer.allocUnsafe(size * width * 4);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let slot = 0; slot < size; slot++)
    for (let word = 0; word < width; word++)
      view.setInt32((slot * width + word) * 4, digests[slot * wordsPerRow + word] as number, true);
  return bytes.toString('base64');
}

/** With `slots`, only those of the rows at these places. */
export function unpackRowDigests(packed: string, size: number, slots?: readonly number[]): RowDigests {
  const bytes = Buffer.from(packed, 'base64');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const width = bytes.length / 4 / size;
  const digests = new Int32Array((slots?.length ?? size) * wordsPerRow);
  for (let place = 0; place < rowsIn(digests); place++) {
    const from = (slots ? (slots[place] as number) : place) * width * 4;
    for (let word = 0; word < width; word++) digests[place * wordsPerRow + word] = view.getInt32(from + word * 4, true);
  }
  return digests;
}
