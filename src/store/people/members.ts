// Which devices and people are in which audiences. Each answer is exact, and may read whole audiences, so hold no lock.
import { cohortOfSkipped, digestsOf, rowsOf, type StoredBlock, skippedCohort, valuesOf } from '../audiences/blocks.js';
import { checkAudienceRemains, listBlocks, type Parts, readStoredBlocks } from '../audiences/read-blocks.js';
import { breathe, slices } from '../database.js';
import type { Scope } from '../scope.js';
import { DigestSet } from './digest-set.js';
import { extendDigest, wordsPerDigest } from './hash.js';
import { deviceAt, rowsIn } from './row-digests.js';

/** `skipped` counts the rows by reason. */
export function countMembers(total: number, skipped: Record<string, number>): number {
  const outside = Object.entries(skipped).filter(([reason]) => cohortOfSkipped(reason) === skippedCohort);
  return outside.reduce((count, [, rows]) => count - rows, total);
}

/** Calls `use` with where the digest of each of a block's rows is. */
type EachDigest = (block: StoredBlock, use: (digests: Int32Array, at: number) => void) => void;

/** How many of the devices of `audience` each of the `others` has. Thousands of small ones cost a few queries. */
export function compareAudiences(
  scope: Scope,
  audience: number,
  others: readonly number[],
): Promise<Map<number, number>> {
  return compare(scope, audience, others, { digests: true }, (block, use) => {
    const digests = digestsOf(block);
    for (let slot = 0; slot < rowsIn(digests); slot++) use(digests, deviceAt(slot));
  });
}

/** The same for rows, of which two are alike when they have the same device and the same values, or the same whole message. */
export function compareRows(
  scope: Scope,
  audience: number,
  others: readonly number[],
  by: { fields: readonly string[] } | 'message',
): Promise<Map<number, number>> {
  const digest = new Int32Array(wordsPerDigest);
  const parts: Parts = { digests: true, ...(by === 'message' ? { rows: true } : { columns: true }) };
  return compare(scope, audience, others, parts, (block, use) => {
    const digests = digestsOf(block);
    const columns =
      by === 'message'
        ? [rowsOf(block).map(({ dryRun, message }) => `${dryRun} ${message}`)]
        : valuesOf(block, by.fields);
    for (let slot = 0; slot < rowsIn(digests); slot++) {
      digest[0] = digests[deviceAt(slot)] as number;
      digest[1] = digests[deviceAt(slot) + 1] as number;
      for (const values of columns) extendDigest(digest, textOf(values[slot]));
      use(digest, 0);
    }
  });
}

/** A template sees `1` and `"1"` alike, and one export may give what another gave as text. */
const textOf = (value: unknown) => (typeof value === 'object' ? JSON.stringify(value) : String(value ?? ''));

async function compare(scope: Scope, audience: number, others: readonly number[], parts: Parts, each: EachDigest) {
  const shared = new Map(others.map((other) => [other, 0]));
  if (others.length === 0) return shared;
  const own = new DigestSet();
  try {
    for await (const block of readMembers(scope, [audience], parts))
      each(block, (digests, at) => own.addAt(digests, at));
    await checkAudienceRemains(scope, audience);
    for await (const block of readMembers(scope, [...shared.keys()], parts)) {
      const other = block.audience as number;
      let count = shared.get(other) ?? 0;
      each(block, (digests, at) => {
        if (own.hasAt(digests, at)) count++;
      });
      shared.set(other, count);
    }
    return shared;
  } finally {
    own.release();
  }
}

const rowsPerRead = 4000;

async function* readMembers({ db }: Scope, audiences: readonly number[], parts: Parts): AsyncGenerator<StoredBlock> {
  for (const some of slices(audiences)) {
    const blocks = await listBlocks(db.sql, some, 'members');
    let ids: number[] = [];
    let rowCount = 0;
    for (const block of blocks) {
      ids.push(block.id);
      rowCount += block.size;
      if (rowCount < rowsPerRead && block !== blocks.at(-1)) continue;
      yield* await readStoredBlocks(db.sql, ids, parts);
      ids = [];
      rowCount = 0;
      await breathe();
    }
  }
}
