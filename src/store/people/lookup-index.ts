// Finds the blocks in which a target or a user id may be, with no table row for each recipient.
//
// A segment covers a run of one audience's blocks. It has a 32-bit entry for each of their digests: the digest's low 20
// bits, and the block's distance from the segment's first. Entries are filed in buckets by the digest's top bits, and a
// bucket is one table row of about 5 kB. So a lookup reads one such row for each segment, which is four to six for a
// million recipients. About one segment in a thousand names a block in vain, so a match must be confirmed from the rows.
import { type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';
import { packDigests, unpackDigests } from './digests.js';

/** Stands for the audience of a scope's single sends. */
export const singlesAudience = 0;

const distanceBits = 12;
export const maxBlockDistance = 2 ** distanceBits - 1;
const maxBucketBits = 9;
const entriesPerBucket = 1024;
/** A segment is written in one transaction, and this keeps that under 3 MB. */
const maxSegmentEntries = entriesPerBucket * 2 ** maxBucketBits;
const bucketsPerInsert = 64;

/** The leading 1 tells apart the buckets of segments that use different numbers of bits. */
const bucketOf = (digest: number, bits: number) => (1 << bits) | ((digest >>> 1) >>> (31 - bits));
const entryOf = (digest: number, distance: number) => ((digest << distanceBits) | distance) >>> 0;

export interface BlockDigests {
  block: number;
  digests: Uint32Array;
}

/** Indexes one audience. Give it the blocks in order of id, and `flush` after the last. It holds at most one segment. */
export class IndexWriter {
  #blocks: BlockDigests[] = [];
  #entries = 0;
  readonly #scope: Scope;

  constructor(
    scope: Scope,
    readonly audience: number,
  ) {
    this.#scope = scope;
  }

  async add(trx: Sql, next: BlockDigests): Promise<void> {
    const [first] = this.#blocks;
    const distance = first ? next.block - first.block : 0;
    const fits = distance >= 0 && distance <= maxBlockDistance;
    if (!fits || this.#entries + next.digests.length > maxSegmentEntries) await this.flush(trx);
    this.#blocks.push(next);
    this.#entries += next.digests.length;
  }

  async flush(trx: Sql): Promise<void> {
    const [first] = this.#blocks;
    if (!first) return;
    const bits = Math.max(0, Math.ceil(Math.log2(this.#entries / entriesPerBucket)));
    const buckets: number[][] = Array.from({ length: 2 << bits }, () => []);
    for (const { block, digests } of this.#blocks)
      for (const digest of digests) buckets[bucketOf(digest, bits)]?.push(entryOf(digest, block - first.block));
    this.#blocks = [];
    this.#entries = 0;

    const segment = { scope: this.#scope.id, audience: this.audience, first_block: first.block };
    const rows = buckets.flatMap((entries, bucket) =>
      entries.length > 0 ? [{ ...segment, bucket, entries: packDigests(entries) }] : [],
    );
    for (const some of slices(rows, bucketsPerInsert)) await trx.insertInto('lookup_index').values(some).execute();
  }
}

export interface Match {
  digest: number;
  audience: number;
  block: number;
}

/** Where these few digests may be, in one audience or in all of the scope's. */
export async function findDigests(scope: Scope, digests: readonly number[], only?: number): Promise<Match[]> {
  const wanted = new Map<number, number[]>();
  for (const digest of digests) {
    for (let bits = 0; bits <= maxBucketBits; bits++) {
      const bucket = bucketOf(digest, bits);
      wanted.set(bucket, [...(wanted.get(bucket) ?? []), digest]);
    }
  }
  if (wanted.size === 0) return [];
  let query = scope.db.sql
    .selectFrom('lookup_index')
    .select(['audience', 'first_block', 'bucket', 'entries'])
    .where('scope', '=', scope.id)
    .where('bucket', 'in', [...wanted.keys()]);
  if (only !== undefined) query = query.where('audience', '=', only);

  const matches: Match[] = [];
  for (const { audience, first_block, bucket, entries } of await query.execute()) {
    const unpacked = unpackDigests(entries);
    for (const digest of wanted.get(bucket) ?? []) {
      for (const entry of unpacked) {
        const distance = entry & maxBlockDistance;
        if (entry === entryOf(digest, distance)) matches.push({ digest, audience, block: first_block + distance });
      }
    }
  }
  return matches;
}

/** An audience that format 1 stored has no index. */
export async function isIndexed(scope: Scope, audience: number): Promise<boolean> {
  const any = scope.db.sql.selectFrom('lookup_index').select('bucket').where('audience', '=', audience).limit(1);
  return (await any.executeTakeFirst()) !== undefined;
}
