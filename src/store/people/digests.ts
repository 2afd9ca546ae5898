// The 32-bit digests by which tables are indexed. One can rule a name out for certain, and a match must be confirmed.
import { installationOf, type Recipient } from '../../message/recipient.js';
import { comparable } from '../../message/user-id.js';
import { hashText, wordsPerDigest } from './hash.js';

const whole = new Int32Array(wordsPerDigest);

/** The first word of the text's hash. */
export function exactDigestOf(text: string): number {
  hashText(text, whole, 0);
  return (whole[0] as number) >>> 0;
}

/** Every spelling of a user id has the same one. */
export const digestOf = (name: string): number => exactDigestOf(comparable(name));

/** A token and its installation ID have the same one, so that in a list either finds the other. */
export const listDigestOf = (who: string): number => digestOf(installationOf(who) ?? who);

const digestBytes = 4;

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
