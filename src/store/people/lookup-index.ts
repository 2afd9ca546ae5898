// Finds the blocks in which a target or a user id may be, with no table row for each recipient.
//
// A segment covers a run of one audience's blocks. It has a 32-bit entry for each of their digests: the digest's low 20
// bits, and the block's distance from the segment's first. Entries are filed in buckets by the digest's top bits, and a
// bucket is one table row of about 5 kB. So a lookup reads one such row for each segment, which is two to four for a
// million recipients. About one segment in a thousand names a block in vain, so a match must be confirmed from the rows.
import { breathe, slices } from '../database.js';
import type { Scope } from '../scope.js';
import { digestOf, listDigestOf, packDigests, unpackDigests } from './digests.js';
import { bucketOf, distanceBits, entryOf, maxBlockDistance, maxBucketBits } from './index-writer.js';

/** Stands for the audience of a scope's single sends. */
export const singlesAudience = 0;

export interface Match {
  audience: number;
  block: number;
}

/** One name has two digests. A segment uses one number of bits, so this bounds the rows that a read gets from each. */
const bucketsPerWidth = 2;
const bucketsPerWrite = 100;
const lowBitsOf = (digest: number) => entryOf(digest, 0) >>> distanceBits;

const bitsOf = (bucket: number) => 31 - Math.clz32(bucket);

function intoReads(buckets: Iterable<number>): number[][] {
  const reads: number[][] = [];
  const seenByBits = new Array<number>(maxBucketBits + 1).fill(0);
  for (const bucket of buckets) {
    const read = Math.floor((seenByBits[bitsOf(bucket)] as number)++ / bucketsPerWidth);
    reads[read] = [...(reads[read] ?? []), bucket];
  }
  return reads;
}

/** Reads each bucket that may have any of the digests once, and yields a page of them. `lowBits` are those of the digests. */
async function* readBuckets(scope: Scope, digests: readonly number[], audience?: number) {
  const wanted = new Map<number, Set<number>>();
  for (const digest of digests) {
    for (let bits = 0; bits <= maxBucketBits; bits++) {
      const bucket = bucketOf(digest, bits);
      wanted.set(bucket, (wanted.get(bucket) ?? new Set<number>()).add(lowBitsOf(digest)));
    }
  }
  const query = scope.db.sql
    .selectFrom('lookup_index')
    .select(['audience', 'first_block', 'bucket', 'entries'])
    .where('scope', '=', scope.id)
    .$if(audience !== undefined, (all) => all.where('audience', '=', audience ?? singlesAudience));
  for (const [page, buckets] of intoReads(wanted.keys()).entries()) {
    if (page > 0) await breathe();
    const rows = await query.where('bucket', 'in', buckets).execute();
    yield rows.map((row) => ({ ...row, lowBits: wanted.get(row.bucket) as Set<number> }));
  }
}

/** A placeholder for a user id may have an entry for nearly every row, so this keeps nothing for each. */
function distancesIn(packed: string, lowBits: ReadonlySet<number>): Set<number> {
  const entries = unpackDigests(packed);
  const distances = new Set<number>();
  for (let at = 0; at < entries.length; at++) {
    const entry = entries[at] as number;
    if ((at === 0 || entry !== entries[at - 1]) && lowBits.has(entry >>> distanceBits))
      distances.add(entry & maxBlockDistance);
  }
  return distances;
}

/** Where any number of digests may be, in any of the scope's audiences or in `only` that one, a page at a time. */
export async function* matchesOf(scope: Scope, digests: readonly number[], only?: number): AsyncGenerator<Match[]> {
  for await (const page of readBuckets(scope, digests, only)) {
    yield page.flatMap(({ audience, first_block, entries, lowBits }) =>
      Array.from(distancesIn(entries, lowBits), (distance) => ({ audience, block: first_block + distance })),
    );
  }
}

/** The same for a few digests, all at once. */
export async function findDigests(scope: Scope, digests: readonly number[], only?: number): Promise<Match[]> {
  const pages: Match[][] = [];
  for await (const page of matchesOf(scope, digests, only)) pages.push(page);
  return pages.flat();
}

/** Takes out one entry for each of these digests, by block. A bucket that another process is changing keeps its own. */
export async function removeFromIndex(scope: Scope, byBlock: ReadonlyMap<number, number[]>): Promise<void> {
  for await (const page of readBuckets(scope, [...new Set([...byBlock.values()].flat())])) {
    const changes = page.flatMap(({ lowBits, ...row }) => {
      const bits = bitsOf(row.bucket);
      const all = unpackDigests(row.entries);
      const matching = all.filter((entry) => lowBits.has(entry >>> distanceBits));
      const left = matching.length > 0 ? [...all] : [];
      const before = left.length;
      for (const entry of matching) {
        const distance = entry & maxBlockDistance;
        const digests = byBlock.get(row.first_block + distance) ?? [];
        const place = digests.findIndex(
          (one) => bucketOf(one, bits) === row.bucket && entryOf(one, distance) === entry,
        );
        if (place < 0) continue;
        digests.splice(place, 1);
        left.splice(left.indexOf(entry), 1);
      }
      return left.length < before ? { row, entries: packDigests(left) } : [];
    });
    for (const some of slices(changes, bucketsPerWrite))
      await scope.db.tidy(async (trx) => {
        for (const { row, entries } of some) {
          const bucket = trx.updateTable('lookup_index').where(({ and }) => and({ scope: scope.id, ...row }));
          await bucket.set({ entries }).execute();
        }
      });
  }
}

/** The digests under which a target or a user id may have been indexed. */
export const indexedDigestsOf = (who: string): number[] => [...new Set([listDigestOf(who), digestOf(who)])];

/** A segment at a time, so that sending goes on in between. */
export async function forgetIndex({ db }: Scope, audience: number, stopped: () => boolean): Promise<void> {
  const segments = db.sql.selectFrom('lookup_index').select('first_block').distinct().where('audience', '=', audience);
  for (const { first_block } of await segments.execute()) {
    if (stopped()) return;
    await db.tidy((trx) =>
      trx.deleteFrom('lookup_index').where('audience', '=', audience).where('first_block', '=', first_block).execute(),
    );
  }
}
