// A device may have several rows, of which one is sent. What the others say of it is known only once the whole audience
// has been read, so these two steps follow the reading. Both work from digests, and unpack only the blocks that they change.
import type { AudienceSummary, CohortSummary } from '../../../store/audiences/audiences.js';
import { packBlock } from '../../../store/audiences/block-packer.js';
import { skippedCohort } from '../../../store/audiences/blocks.js';
import { readAudienceDigests, readRows, type WhichRows } from '../../../store/audiences/read-blocks.js';
import { insertOtherUserIds, renumberCohort, replaceBlock } from '../../../store/audiences/write-blocks.js';
import { DigestSet } from '../../../store/people/digest-set.js';
import { wordsPerDigest } from '../../../store/people/hash.js';
import type { IndexWriter } from '../../../store/people/index-writer.js';
import { deviceAt, personAt, type RowDigests, rowsIn } from '../../../store/people/row-digests.js';
import type { Row } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';

type RowTest = (digests: RowDigests, slot: number) => unknown;

/** Shows `test` each row's digests, and yields the blocks in which it chose some, with their rows. */
async function* blocksWith(scope: Scope, audience: number, which: WhichRows, test: RowTest) {
  for await (const page of readAudienceDigests(scope, audience, which)) {
    for (const { id, cohort, digests } of page) {
      const slots = new Set<number>();
      for (let slot = 0; slot < rowsIn(digests); slot++) if (test(digests, slot)) slots.add(slot);
      for (const { rows } of slots.size > 0 ? await readRows(scope.db.sql, [id]) : [])
        yield { id, cohort, rows, slots };
    }
  }
}

async function forEachRow(scope: Scope, audience: number, which: WhichRows, use: RowTest): Promise<void> {
  for await (const page of readAudienceDigests(scope, audience, which))
    for (const { digests } of page) for (let slot = 0; slot < rowsIn(digests); slot++) use(digests, slot);
}

/** One with no rows would still count toward a campaign's start and deadline. The last cohort takes its number. */
async function dropEmptyCohorts(scope: Scope, audience: number, cohorts: CohortSummary[]): Promise<void> {
  for (let number = cohorts.length - 1; number >= 0; number--) {
    if (cohorts[number]?.count !== 0) continue;
    const last = cohorts.pop() as CohortSummary;
    if (number === cohorts.length) continue;
    cohorts[number] = last;
    await renumberCohort(scope, audience, cohorts.length, number);
  }
}

/** Skips the rows to send of these devices after all, in the store and in the summary. */
export async function excludeLate(
  scope: Scope,
  index: IndexWriter,
  summary: AudienceSummary,
  late: Int32Array,
): Promise<void> {
  if (late.length === 0) return;
  const devices = new DigestSet();
  for (let at = 0; at < late.length; at += wordsPerDigest) devices.addAt(late, at);
  const isLate: RowTest = (digests, slot) => devices.hasAt(digests, deviceAt(slot));
  for await (const { id, cohort, rows, slots } of blocksWith(scope, index.audience, 'sendable', isLate)) {
    const kept = rows.filter((_, slot) => !slots.has(slot));
    const excluded = rows
      .filter((_, slot) => slots.has(slot))
      .map((row) => ({ ...row, skip: 'excluded', fields: undefined }));
    const parts = [
      { cohort, rows: kept },
      { cohort: skippedCohort, rows: excluded },
    ];
    await replaceBlock(
      scope,
      index,
      id,
      parts.flatMap((part) => (part.rows.length > 0 ? packBlock(part) : [])),
    );
    const counted = summary.cohorts[cohort];
    if (counted) counted.count -= excluded.length;
    summary.skipped.excluded = (summary.skipped.excluded ?? 0) + excluded.length;
  }
  await dropEmptyCohorts(scope, index.audience, summary.cohorts);
}

const pair = new Int32Array(wordsPerDigest);

/** One digest for a row's device and person together. */
function pairOf(digests: RowDigests, slot: number): Int32Array {
  for (let word = 0; word < wordsPerDigest; word++)
    pair[word] = (digests[deviceAt(slot) + word] as number) + Math.imul(digests[personAt(slot) + word] as number, 3);
  return pair;
}

/**
 * Gives each row to send the user ids that its device has in skipped rows, so that an opt-out by any of them covers it.
 * `source` is the saved audience that it was selected from, whose own skipped rows show which devices repeat.
 * Returns how many table rows it wrote.
 */
export async function addOtherUserIds(scope: Scope, audience: number, source = audience): Promise<number> {
  const [repeated, sent, sentPairs] = [new DigestSet(), new DigestSet(), new DigestSet()];
  const userIds = new Map<string, Set<string>>();
  try {
    await forEachRow(scope, source, 'skipped', (digests, slot) => repeated.addAt(digests, deviceAt(slot)));
    if (repeated.size === 0) return 0;
    await forEachRow(scope, audience, 'sendable', (digests, slot) => {
      if (!repeated.hasAt(digests, deviceAt(slot))) return;
      sent.addAt(digests, deviceAt(slot));
      sentPairs.addAt(pairOf(digests, slot), 0);
    });
    if (sent.size === 0) return 0;
    const hasOtherUser: RowTest = (digests, slot) =>
      digests[personAt(slot)] !== 0 && sent.hasAt(digests, deviceAt(slot)) && sentPairs.addAt(pairOf(digests, slot), 0);
    for await (const { rows, slots } of blocksWith(scope, audience, 'skipped', hasOtherUser)) {
      for (const slot of slots) {
        const { target, userId } = rows[slot] as Row;
        userIds.set(target, (userIds.get(target) ?? new Set<string>()).add(userId as string));
      }
    }
  } finally {
    for (const set of [repeated, sent, sentPairs]) set.release();
  }
  if (userIds.size === 0) return 0;

  const shared = new DigestSet();
  for (const target of userIds.keys()) shared.add(target);
  const isShared: RowTest = (digests, slot) => shared.hasAt(digests, deviceAt(slot));
  let written = 0;
  for await (const { id, rows, slots } of blocksWith(scope, audience, 'sendable', isShared)) {
    const bySlot = Array.from(slots, (slot) => [slot, [...(userIds.get((rows[slot] as Row).target) ?? [])]]);
    await insertOtherUserIds(scope, audience, id, Object.fromEntries(bySlot));
    written++;
  }
  return written;
}
