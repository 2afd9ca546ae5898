// Writes the segments that lookup-index.ts describes.
import type { Sql } from '../drivers/dialect.js';
import { slices } from '../slices.js';
import { indexDigestsOf, type RowDigests } from './row-digests.js';

export const distanceBits = 12;
export const maxBlockDistance = 2 ** distanceBits - 1;
export const maxBucketBits = 9;
const entriesPerBucket = 1024;
/** A segment is written in one transaction, and this keeps that under 3 MB. */
const maxSegmentEntries = entriesPerBucket * 2 ** maxBucketBits;
const bucketsPerInsert = 64;

/** The leading 1 tells apart the buckets of segments that use different numbers of bits. */
export const bucketOf = (digest: number, bits: number) => (1 << bits) | ((digest >>> 1) >>> (31 - bits));
export const entryOf = (digest: number, distance: number) => ((digest << distanceBits) | distance) >>> 0;

interface IndexedBlock {
  block: number;
  digests: Uint32Array;
}

/** A counting sort. Only the buckets that have entries are returned, packed as `unpackDigests` reads them. */
function intoBuckets(blocks: readonly IndexedBlock[], count: number, bits: number) {
  const firstBlock = blocks[0]?.block ?? 0;
  const ends = new Uint32Array(2 << bits);
  for (const { digests } of blocks) for (const digest of digests) (ends[bucketOf(digest, bits)] as number)++;
  for (let bucket = 1; bucket < ends.length; bucket++) (ends[bucket] as number) += ends[bucket - 1] as number;
  const starts = ends.slice();
  const bytes = Buffer.allocUnsafe(count * 4);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (const { block, digests } of blocks) {
    for (const digest of digests)
      view.setUint32(--(starts[bucketOf(digest, bits)] as number) * 4, entryOf(digest, block - firstBlock), true);
  }
  return Array.from(starts, (start, bucket) => ({
    bucket,
    entries: bytes.toString('base64', start * 4, (ends[bucket] as number) * 4),
  })).filter(({ entries }) => entries !== '');
}

/** Indexes one audience. Give it the blocks in order of id, and `flush` after the last. It holds at most one segment. */
export class IndexWriter {
  #blocks: IndexedBlock[] = [];
  #entries = 0;
  readonly #scope: { id: number };

  constructor(
    scope: { id: number },
    readonly audience: number,
  ) {
    this.#scope = scope;
  }

  async addRows(trx: Sql, block: number, rows: RowDigests): Promise<void> {
    const next = { block, digests: indexDigestsOf(rows) };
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
    const buckets = intoBuckets(this.#blocks, this.#entries, bits);
    this.#blocks = [];
    this.#entries = 0;

    const segment = { scope: this.#scope.id, audience: this.audience, first_block: first.block };
    const rows = buckets.map((bucket) => ({ ...segment, ...bucket }));
    for (const some of slices(rows, bucketsPerInsert)) await trx.insertInto('lookup_index').values(some).execute();
  }
}
