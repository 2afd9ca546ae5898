// A correction is a campaign that takes an amended message to those who got an earlier version. It shares the audience
// of the campaign that it corrects, so a recipient has the same block and slot in both, and marks say which rows are its own.

import { skippedCohort } from '../audiences/blocks.js';
import { breathe, type Sql, slices } from '../database.js';
import { mark, wasIntended } from '../queue/marks.js';
import type { Address, Result, Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { currentMessageOf, listCorrections, messagesOf } from './amendments.js';
import { type CampaignRecord, type CampaignSpec, type CorrectionBlock, readSpec } from './campaigns.js';
import { resultsInDoubt } from './cancellation.js';
import { messageDigestOf } from './message-digest.js';
import { readResults } from './results.js';

const blocksPerPage = 40;

type IsCurrent = (version: number) => boolean;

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
 * Finds those who need a correction: they may still show a version that is not `isCurrent`, and nothing is
 * on its way to them. `family` is a campaign and its corrections. It reads results, and no recipient.
 */
export async function findUncorrected(
  scope: Scope,
  audience: number,
  family: readonly CampaignRecord[],
  isCurrent: IsCurrent,
): Promise<CorrectionBlock[]> {
  const { sql } = scope.db;
  const { atMostOnce } = await readSpec(scope, family[0]?.id as number);
  const members = [];
  for (const campaign of family)
    members.push({ campaign, givenUp: atMostOnce ? await readGivenUp(scope, campaign) : new Map() });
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
        if (!needsCorrection(readings, { block, slot }, isCurrent, atMostOnce)) continue;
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

function needsCorrection(
  readings: Reading[],
  { block, slot }: Address,
  isCurrent: IsCurrent,
  atMostOnce: boolean,
): boolean {
  const history: (Result | undefined)[] = [];
  for (const { campaign, givenUp, marks, results } of readings) {
    if (marks && !isCorrected(marks.get(block), slot)) continue;
    const recorded = results.get(block)?.[slot];
    const settled = recorded && recorded.outcome !== 'pending' ? recorded : givenUp.get(`${block}.${slot}`);
    if (!settled && campaign.state !== 'cancelled') return false;
    history.push(settled ?? recorded);
  }
  return shownAfter(history, isCurrent, atMostOnce) === 'maybe another';
}

/**
 * What a device has, given its results in a campaign and then in each of its corrections. A correction that may not have
 * arrived leaves the doubt that it was sent to end, unless the campaign never sends again what may have gone out.
 */
function shownAfter(history: readonly (Result | undefined)[], isCurrent: IsCurrent, atMostOnce: boolean) {
  const last = history.findLastIndex((result) => result?.outcome === 'accepted' || result?.maybeSent);
  const result = history[last];
  if (!result) return 'nothing';
  if (!isCurrent(result.version ?? 0)) return 'maybe another';
  if (result.outcome === 'accepted') return 'current';
  return last === 0 || atMostOnce ? 'maybe current' : 'maybe another';
}

/** Which of a campaign's versions have this message. An amendment may go back to an earlier one. */
export function versionsWith(spec: CampaignSpec, message: unknown): IsCurrent {
  const digest = messageDigestOf(message);
  const isSame = messagesOf(spec).map((one) => messageDigestOf(one) === digest);
  return (version) => isSame[version] === true;
}

/** Whether it may be a correction whose message has been changed back to one that some of its rows have already. */
export function mayBeUndone(spec: CampaignSpec): boolean {
  if (spec.replaceKeyOf === undefined || !spec.amendments) return false;
  const isCurrent = versionsWith(spec, currentMessageOf(spec));
  return spec.amendments.some((_, version) => isCurrent(version));
}

/** Those of a correction's unsent rows that have its message already. There are none in any other campaign. */
export async function findUpToDate<Item extends { row: Row; address: Address }>(
  scope: Scope,
  campaign: number,
  spec: CampaignSpec,
  items: readonly Item[],
): Promise<Item[]> {
  const { sql } = scope.db;
  if (!mayBeUndone(spec)) return [];
  const own = await sql.selectFrom('campaigns').select('corrects').where('id', '=', campaign).executeTakeFirst();
  if (!own?.corrects) return [];
  const earlier = (await listCorrections(sql, own.corrects)).map(({ id }) => id).filter((id) => id < campaign);
  const blocks = [...new Set(items.map(({ address }) => address.block))];
  const readings: Reading['results'][] = [];
  for (const id of [own.corrects, ...earlier]) readings.push(await readResults(sql, id, blocks));
  const isCurrent = versionsWith(spec, currentMessageOf(spec));
  return items.filter(({ row, address: { block, slot } }) => {
    const history = readings.map((results) => results.get(block)?.[slot]);
    return !row.maybeSent && shownAfter(history, isCurrent, spec.atMostOnce) === 'current';
  });
}
