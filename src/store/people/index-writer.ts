// Writes the segments that lookup-index.ts describes.
import type { Sql } from '../drivers/dialect.js';
import { indexDigestsOf, type RowDigests } from './row-digests.js';

export const distanceBits = 12;
export const maxBlockDistance = 2 ** distanceBits - 1;
export const maxBucketBits = 9;
const entriesPerBucket = 1024;
const maxSegmentEntries = entriesPerBucket * 2 ** maxBucketBits;
/** A whole segment is 3 MB, which would hold up urgent sends. So it is written a little with each block that follows. */
const bucketsPerBlock = 16;
const bucketsPerStep = 96;

/** The leading 1 tells apart the buckets of segments that use different numbers of bits. */
export const bucketOf = (digest: number, bits: number) => (1 << bits) | ((digest >>> 1) >>> (31 - bits));
export const entryOf = (digest: number, distance: number) => ((digest << distanceBits) | distance) >>> 0;

interface IndexedBlock {
  block: number;
  digests: Uint32Array;
}

interface Bucket {
  first_block: number;
  bucket: number;
  bytes: Buffer;
}

/** A counting sort. Only the buckets that have entries are returned, packed as `unpackDigests` reads them. */
function intoBuckets(blocks: readonly IndexedBlock[], count: number): Bucket[] {
  const bits = Math.max(0, Math.ceil(Math.log2(count / entriesPerBucket)));
  const firstBlock = blocks[0]?.block ?? 0;
  const ends = new Uint32Array(2 << bits);
  for (const { digests } of blocks) countByBucket(digests, bits, ends);
  for (let bucket = 1; bucket < ends.length; bucket++) (ends[bucket] as number) += ends[bucket - 1] as number;
  const starts = ends.slice();
  const bytes = Buffer.allocUnsafe(count * 4);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (const { block, digests } of blocks) fileByBucket(digests, block - firstBlock, bits, starts, view);
  return Array.from(starts, (start, bucket) => ({
    first_block: firstBlock,
    bucket,
    bytes: bytes.subarray(start * 4, (ends[bucket] as number) * 4),
  })).filter((bucket) => bucket.bytes.length > 0);
}

// These two loops are functions of their own so that V8 compiles them early. `for…of` would allocate each digest.
function countByBucket(digests: Uint32Array, bits: number, counts: Uint32Array): void {
  for (let at = 0; at < digests.length; at++) (counts[bucketOf(digests[at] as number, bits)] as number)++;
}

function fileByBucket(digests: Uint32Array, distance: number, bits: number, starts: Uint32Array, into: DataView): void {
  for (let at = 0; at < digests.length; at++) {
    const digest = digests[at] as number;
    into.setUint32(--(starts[bucketOf(digest, bits)] as number) * 4, entryOf(digest, distance), true);
  }
}

/** Indexes one audience. Give it the blocks in order of id, and `flush` after the last. It holds about one segment. */
export class IndexWriter {
  /** How many table rows it has written. */
  bucketCount = 0;
  #blocks: IndexedBlock[] = [];
  #entries = 0;
  readonly #unwritten: Bucket[] = [];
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
    if (!fits || this.#entries + next.digests.length > maxSegmentEntries) this.#endSegment();
    this.#blocks.push(next);
    this.#entries += next.digests.length;
    await this.#write(trx, bucketsPerBlock);
  }

  /** One step of `flush`, which may have a transaction of its own. Returns whether more are needed. */
  async flushSome(trx: Sql): Promise<boolean> {
    this.#endSegment();
    await this.#write(trx, bucketsPerStep);
    return this.#unwritten.length > 0;
  }

  async flush(trx: Sql): Promise<void> {
    for (let more = true; more; ) more = await this.flushSome(trx);
  }

  #endSegment(): void {
    if (this.#blocks.length > 0) this.#unwritten.push(...intoBuckets(this.#blocks, this.#entries));
    this.#blocks = [];
    this.#entries = 0;
  }

  async #write(trx: Sql, most: number): Promise<void> {
    const owner = { scope: this.#scope.id, audience: this.audience };
    const some = this.#unwritten.splice(0, most);
    if (some.length === 0) return;
    this.bucketCount += some.length;
    const rows = some.map(({ bytes, ...bucket }) => ({ ...owner, ...bucket, entries: bytes.toString('base64') }));
    await trx.insertInto('lookup_index').values(rows).execute();
  }
}
