// Two small indexes of who is in an audience. Both hold 32-bit digests, so either can rule a recipient out for certain,
// while a match must be confirmed from the rows.
//
// - Each block has the sorted digests of its targets and user ids. Blocks from format 1 have none.
// - Each campaign has a sample: the lowest digests of its targets. Two audiences that share people share low digests,
//   so one indexed query finds the campaigns that may overlap a new one, however many there are.
import { crc32 } from 'node:zlib';

export const digestOf = (text: string): number => crc32(text);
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

export function packDigests(digests: readonly number[]): string {
  const bytes = Buffer.allocUnsafe(digests.length * digestBytes);
  let offset = 0;
  for (const digest of Uint32Array.from(digests).sort()) offset = bytes.writeUInt32LE(digest, offset);
  return bytes.toString('base64');
}

export function hasDigest(sorted: Buffer, digest: number): boolean {
  let low = 0;
  let high = sorted.length / digestBytes;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const found = sorted.readUInt32LE(middle * digestBytes);
    if (found === digest) return true;
    if (found < digest) low = middle + 1;
    else high = middle;
  }
  return false;
}
