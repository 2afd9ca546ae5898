// Two small indexes of who is in an audience. Both hold 32-bit digests, so either can rule a recipient out for certain,
// while a match must be confirmed from the rows.
//
// - The lookup index (lookup-index.ts) has the digest of every name of every row. Format 1's audiences are not in it.
// - Each campaign has a sample: the lowest digests of its targets. Two audiences that share people share low digests,
//   so one indexed query finds the campaigns that may overlap a new one, however many there are.
import { crc32 } from 'node:zlib';
import { installationOf, type Recipient } from '../../message/recipient.js';
import { comparable } from '../../message/user-id.js';

/** Every spelling of a user id has the same one. */
export const digestOf = (name: string): number => crc32(comparable(name));
const digestBytes = 4;
const aboveAllDigests = 2 ** 32;

export const sampleSize = 64;

/** Keeps `sample` as the lowest distinct digests that it has been offered, in rising order. */
export function addToSample(sample: number[], digest: number): void {
  if (digest >= sampleLimit(sample) || sample.includes(digest)) return;
  sample.push(digest);
  sample.sort((a, b) => a - b);
  if (sample.length > sampleSize) sample.pop();
}

/** Every digest of the audience up to this one is in its sample. */
export const sampleLimit = (sample: readonly number[]): number => sample[sampleSize - 1] ?? aboveAllDigests;

type Named = Pick<Recipient, 'target' | 'userId'>;

/** What a row can be looked up by: its target, its token's installation ID and its user id. */
export function namesOf({ target, userId }: Named): string[] {
  const names = [target];
  const installation = installationOf(target);
  if (installation !== undefined) names.push(installation);
  if (userId !== undefined) names.push(userId);
  return names;
}

export function isNamed(row: Named, who: string): boolean {
  const wanted = comparable(who);
  return namesOf(row).some((name) => comparable(name) === wanted);
}

export function digestsOf(rows: readonly Named[]): Uint32Array {
  const digests: number[] = [];
  for (const row of rows) for (const name of namesOf(row)) digests.push(digestOf(name));
  return new Uint32Array(digests);
}

export function packDigests(digests: readonly number[]): string {
  const bytes = Buffer.allocUnsafe(digests.length * digestBytes);
  let offset = 0;
  for (const digest of digests) offset = bytes.writeUInt32LE(digest, offset);
  return bytes.toString('base64');
}

export function unpackDigests(packed: string): Uint32Array {
  const bytes = Buffer.from(packed, 'base64');
  const digests = new Uint32Array(bytes.length / digestBytes);
  for (let index = 0; index < digests.length; index++) digests[index] = bytes.readUInt32LE(index * digestBytes);
  return digests;
}
