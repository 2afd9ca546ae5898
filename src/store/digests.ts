// Two small indexes of who is in an audience. Both hold 32-bit digests, so either can rule a recipient out for certain,
// while a match must be confirmed from the rows.
//
// - Each block has the sorted digests of its targets and user ids. Blocks from format 1 have none.
// - Each campaign has a sample: the lowest digests of its targets. Two audiences that share people share low digests,
//   so one indexed query finds the campaigns that may overlap a new one, however many there are.
import { crc32 } from 'node:zlib';
import { breathe, type Sql } from './database.js';
import type { Scope } from './scope.js';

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

export async function insertSample(
  trx: Sql,
  campaign: number,
  messageDigest: string,
  sample: readonly number[],
): Promise<void> {
  if (sample.length === 0) return;
  const rows = sample.map((digest) => ({ message_digest: messageDigest, digest, campaign }));
  await trx.insertInto('samples').values(rows).execute();
}

const campaignsPerStep = 100;

/** Removes the samples of campaigns that had ended by `beforeMs`. */
export async function forgetSamples(scope: Scope, beforeMs: number, stopped: () => boolean): Promise<void> {
  for (let more = true; more && !stopped(); ) {
    const ended = await scope.db.sql
      .selectFrom('progress')
      .select('campaign')
      .where('scope', '=', scope.id)
      .where('state', 'in', ['finished', 'cancelled'])
      .where('active_at', '<', beforeMs)
      .where(({ exists, selectFrom }) =>
        exists(selectFrom('samples').select('digest').whereRef('samples.campaign', '=', 'progress.campaign')),
      )
      .limit(campaignsPerStep)
      .execute();
    const ids = ended.map(({ campaign }) => campaign);
    if (ids.length > 0) await scope.db.tidy((trx) => trx.deleteFrom('samples').where('campaign', 'in', ids).execute());
    more = ids.length === campaignsPerStep;
  }
}

export function packDigests(digests: readonly number[]): string {
  const bytes = Buffer.allocUnsafe(digests.length * digestBytes);
  let offset = 0;
  for (const digest of Uint32Array.from(digests).sort()) offset = bytes.writeUInt32LE(digest, offset);
  return bytes.toString('base64');
}

function hasDigest(sorted: Buffer, digest: number): boolean {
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

const blocksPerPage = 500;

/** False only if the audience is sure to have fewer than `minCount` of these digests. It reads no row. */
export async function mayHaveDigests(
  scope: Scope,
  audience: number,
  digests: readonly number[],
  minCount: number,
): Promise<boolean> {
  let unseen = digests;
  for (let after = 0; ; await breathe()) {
    const page = await scope.db.sql
      .selectFrom('block_digests')
      .select(['block', 'digests'])
      .where('audience', '=', audience)
      .where('block', '>', after)
      .orderBy('block')
      .limit(blocksPerPage)
      .execute();
    const isFromFormat1 = after === 0 && page.length === 0;
    if (isFromFormat1) return true;
    for (const row of page) {
      const sorted = Buffer.from(row.digests, 'base64');
      unseen = unseen.filter((digest) => !hasDigest(sorted, digest));
      if (digests.length - unseen.length >= minCount) return true;
      after = row.block;
    }
    if (page.length < blocksPerPage) return false;
  }
}
