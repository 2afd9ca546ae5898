// A correction is a campaign that takes an amended message to those who got an earlier version. It shares the audience
// of the campaign that it corrects, so a recipient has the same block and slot in both, and marks say which rows are its own.

import { skippedCohort } from '../audiences/blocks.js';
import { mark, type Result, wasIntended } from '../audiences/rows.js';
import { breathe, type Sql, slices } from '../database.js';
import type { Scope } from '../scope.js';
import { type CampaignRecord, type CorrectionBlock, readSpec } from './campaigns.js';
import { resultsInDoubt } from './cancellation.js';
import { readResults } from './results.js';

const blocksPerPage = 40;

/** By block. A block with none of the correction's rows is absent. */
export async function readCorrectionMarks(
  sql: Sql,
  campaign: number,
  blocks: readonly number[],
): Promise<Map<number, string>> {
  const marks = new Map<number, string>();
  for (const some of slices(blocks)) {
    const query = sql.selectFrom('correction_blocks').select(['block', 'marks']).where('campaign', '=', campaign);
    for (const row of await query.where('block', 'in', some).execute()) marks.set(row.block, row.marks);
  }
  return marks;
}

export const isCorrected = (marks: string | undefined, slot: number): boolean =>
  marks?.charCodeAt(slot) === mark.waiting;

/** Rows that a dead worker may have sent, and that an at-most-once campaign will therefore never send. By `block.slot`. */
async function readGivenUp(scope: Scope, campaign: CampaignRecord): Promise<Map<string, Result>> {
  const { sql } = scope.db;
  if (!(await readSpec(scope, campaign.id)).atMostOnce) return new Map();
  const chunks = await sql
    .selectFrom('chunks')
    .select(['block', 'marks', 'version'])
    .where('campaign', '=', campaign.id)
    .where('holder', 'is', null)
    .where('marks', '<>', '')
    .execute();
  const byBlock = await resultsInDoubt(
    sql,
    chunks.filter(({ marks }) => Buffer.from(marks).some(wasIntended)),
  );
  return new Map(
    [...byBlock].flatMap(([block, results]) => results.map((one) => [`${block}.${one.slot}`, one] as const)),
  );
}

/**
 * Finds those who need a correction: the last version that they got, or may have got, is not `isCurrent`, and nothing is
 * on its way to them. `family` is a campaign and its corrections. It reads results, and no recipient.
 */
export async function findUncorrected(
  scope: Scope,
  audience: number,
  family: readonly CampaignRecord[],
  isCurrent: (version: number) => boolean,
): Promise<CorrectionBlock[]> {
  const { sql } = scope.db;
  const members = [];
  for (const campaign of family) members.push({ campaign, givenUp: await readGivenUp(scope, campaign) });
  const blocks = await sql
    .selectFrom('blocks')
    .select(['id', 'cohort', 'size'])
    .where('audience', '=', audience)
    .where('cohort', '<>', skippedCohort)
    .orderBy('id')
    .execute();

  const uncorrected: CorrectionBlock[] = [];
  for (const page of slices(blocks, blocksPerPage)) {
    const ids = page.map(({ id }) => id);
    const readings = [];
    for (const member of members) {
      const { id, header } = member.campaign;
      const marks = header.corrects === undefined ? undefined : await readCorrectionMarks(sql, id, ids);
      readings.push({ ...member, marks, results: await readResults(sql, id, ids) });
    }
    for (const { id: block, cohort, size } of page) {
      const marks = Buffer.alloc(size, mark.done);
      let needing = 0;
      for (let slot = 0; slot < size; slot++) {
        if (!needsCorrection(readings, block, slot, isCurrent)) continue;
        marks[slot] = mark.waiting;
        needing++;
      }
      if (needing > 0) uncorrected.push({ block, cohort, size: needing, marks: marks.toString('latin1') });
    }
    await breathe();
  }
  return uncorrected;
}

/** What one campaign of a family knows of a page of blocks. */
interface Reading {
  campaign: CampaignRecord;
  givenUp: Map<string, Result>;
  /** Absent for the campaign that was corrected, which has every row. */
  marks: Map<number, string> | undefined;
  results: Map<number, (Result | undefined)[]>;
}

function needsCorrection(readings: Reading[], block: number, slot: number, isCurrent: (version: number) => boolean) {
  let lastVersion = -1;
  for (const { campaign, givenUp, marks, results } of readings) {
    if (marks && !isCorrected(marks.get(block), slot)) continue;
    const recorded = results.get(block)?.[slot];
    const settled = recorded && recorded.outcome !== 'pending' ? recorded : givenUp.get(`${block}.${slot}`);
    if (!settled && campaign.state !== 'cancelled') return false;
    const result = settled ?? recorded;
    if (result?.outcome === 'accepted' || result?.maybeSent) lastVersion = Math.max(lastVersion, result.version ?? 0);
  }
  return lastVersion >= 0 && !isCurrent(lastVersion);
}
