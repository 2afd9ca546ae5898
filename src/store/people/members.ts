// Which devices and people are in which audiences. Each answer is exact, and may read whole audiences, so hold no lock.
import { cohortOfSkipped, digestsOf, rowsOf, type StoredBlock, skippedCohort, valuesOf } from '../audiences/blocks.js';
import { checkAudienceRemains, listBlocks, type Parts, readStoredBlocks } from '../audiences/read-blocks.js';
import { breathe, type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';
import { DigestSet } from './digest-set.js';
import { extendDigest } from './hash.js';
import { deviceAt, type RowDigests, rowsIn } from './row-digests.js';

/** `skipped` counts the rows by reason. */
export function countMembers(total: number, skipped: Record<string, number>): number {
  const outside = Object.entries(skipped).filter(([reason]) => cohortOfSkipped(reason) === skippedCohort);
  return outside.reduce((count, [, rows]) => count - rows, total);
}

/** A block's digests, in which that of each row's device stands for whatever is compared. */
type DigestsOf = (block: StoredBlock) => RowDigests;

/** How many of the devices of `audience` each of the `others` has. Thousands of small ones cost a few queries. */
export function compareAudiences(
  scope: Scope,
  audience: number,
  others: readonly number[],
): Promise<Map<number, number>> {
  return compare(scope, audience, others, { digests: true }, (block) => digestsOf(block));
}

/** The same for rows, of which two are alike when they have the same device and the same values, or the same whole message. */
export function compareRows(
  scope: Scope,
  audience: number,
  others: readonly number[],
  by: { fields: readonly string[] } | 'message',
): Promise<Map<number, number>> {
  const parts: Parts = { digests: true, ...(by === 'message' ? { rows: true } : { columns: true }) };
  return compare(scope, audience, others, parts, (block) => {
    const digests = digestsOf(block);
    const columns =
      by === 'message'
        ? [rowsOf(block).map(({ dryRun, message }) => `${dryRun} ${message}`)]
        : valuesOf(block, by.fields);
    for (const values of columns)
      for (let slot = 0; slot < rowsIn(digests); slot++) extendDigest(digests, deviceAt(slot), textOf(values[slot]));
    return digests;
  });
}

/** A template sees `1` and `"1"` alike, and one export may give what another gave as text. */
const textOf = (value: unknown) => (typeof value === 'object' ? JSON.stringify(value) : String(value ?? ''));

async function compare(scope: Scope, audience: number, others: readonly number[], parts: Parts, digestsIn: DigestsOf) {
  const shared = new Map(others.map((other) => [other, 0]));
  if (others.length === 0) return shared;
  const { sql } = scope.db;
  const ownBlocks = await listBlocks(sql, [audience], 'members');
  const own = new DigestSet(ownBlocks.reduce((sum, { size }) => sum + size, 0));
  try {
    for await (const block of readInPages(sql, ownBlocks, parts)) addDevices(own, digestsIn(block));
    await checkAudienceRemains(scope, audience);
    for (const some of slices([...shared.keys()])) {
      for await (const block of readInPages(sql, await listBlocks(sql, some, 'members'), parts)) {
        const other = block.audience as number;
        shared.set(other, (shared.get(other) ?? 0) + countDevices(own, digestsIn(block)));
      }
    }
    return shared;
  } finally {
    own.release();
  }
}

function prefetchDevices(set: DigestSet, digests: RowDigests): void {
  for (let slot = 0; slot < rowsIn(digests); slot++) set.prefetchAt(digests, deviceAt(slot));
}

function addDevices(set: DigestSet, digests: RowDigests): void {
  prefetchDevices(set, digests);
  for (let slot = 0; slot < rowsIn(digests); slot++) set.addAt(digests, deviceAt(slot));
}

function countDevices(set: DigestSet, digests: RowDigests): number {
  prefetchDevices(set, digests);
  let count = 0;
  for (let slot = 0; slot < rowsIn(digests); slot++) if (set.hasAt(digests, deviceAt(slot))) count++;
  return count;
}

const rowsPerRead = 4000;

async function* readInPages(
  sql: Sql,
  blocks: { id: number; size: number }[],
  parts: Parts,
): AsyncGenerator<StoredBlock> {
  let ids: number[] = [];
  let rowCount = 0;
  for (const block of blocks) {
    ids.push(block.id);
    rowCount += block.size;
    if (rowCount < rowsPerRead && block !== blocks.at(-1)) continue;
    yield* await readStoredBlocks(sql, ids, parts);
    ids = [];
    rowCount = 0;
    await breathe();
  }
}
