// How much a new audience has in common with an earlier campaign's.
//
// Three steps, each dearer than the last, and each taken only if the one before cannot rule the campaign out: the
// campaigns' samples (store/earlier-runs.ts), the blocks' digests, and the rows. Only the rows ever confirm a match. The
// first two miss a real one with a chance below one in a billion, and never for an audience of under 64.
import { DigestSet } from '../../audience/index.js';
import type { Template } from '../../message/template.js';
import { mayHaveDigests } from '../../store/audiences/audience-index.js';
import { type AudienceSummary, readWholeAudience } from '../../store/audiences/audiences.js';
import type { Row } from '../../store/audiences/rows.js';
import type { CampaignRecord } from '../../store/campaigns/campaigns.js';
import { sampleSize } from '../../store/people/digests.js';
import type { Scope } from '../../store/scope.js';
import { columnsOf, deliveryOf } from '../audiences/identity.js';
import { hasEnded } from './rerun-rule.js';

/** A job that is about to be run, with its audience in the store. */
export interface NewAudience {
  audience: number;
  summary: AudienceSummary;
  fingerprint: string;
  template: Template | undefined;
  /** Whether `samePeople` matters for a finished campaign too, as it does to a daily local-time job. */
  needsPeople: boolean;
}

export interface Overlap {
  /** Rows that both have, with the same values for the message. */
  sameRows: number;
  /** Recipients that both have, whatever their values. It is not counted beyond `sameRows` where that decides. */
  samePeople: number;
}

export const noOverlap: Overlap = { sameRows: 0, samePeople: 0 };

/** Tokens die between two runs of one job, so a row that is skipped for that still belongs to the audience. */
const isMember = ({ skip }: Row) => skip === undefined || skip === 'known-dead';

export function memberCount(total: number, skipped: Record<string, number>): number {
  let count = total;
  for (const [reason, rows] of Object.entries(skipped)) if (reason !== 'known-dead') count -= rows;
  return count;
}

export const isHalfOrMore = (shared: number, { total, skipped }: AudienceSummary): boolean =>
  shared > 0 && shared * 2 >= memberCount(total, skipped);

/** Half a sample lies within the sample of nearly every audience of the same size or less, which can then answer. */
export function sampleProbes({ sample, total, skipped }: AudienceSummary): { probes?: number[]; minHits: number } {
  const probes = sample?.slice(0, sampleSize / 2);
  const maxMisses = Math.floor(memberCount(total, skipped) / 2);
  return { probes, minHits: Math.max(1, (probes?.length ?? 0) - maxMisses) };
}

/** A template sees `1` and `"1"` alike, and one export may give what another gave as text. */
const textOf = (value: unknown) => (typeof value === 'object' ? JSON.stringify(value) : String(value ?? ''));

async function forEachMember(scope: Scope, audience: number, visit: (row: Row) => void): Promise<void> {
  for await (const page of readWholeAudience(scope, audience))
    for (const { rows } of page) for (const row of rows) if (isMember(row)) visit(row);
}

/** It holds the digests of the smaller audience, as reading that audience did, and streams the larger past them. */
async function countShared(scope: Scope, smaller: number, larger: number, keyOf: (row: Row) => string) {
  const keys = new DigestSet();
  let shared = 0;
  try {
    await forEachMember(scope, smaller, (row) => keys.add(keyOf(row)));
    await forEachMember(scope, larger, (row) => {
      if (keys.has(keyOf(row))) shared++;
    });
    return shared;
  } finally {
    keys.release();
  }
}

/**
 * For a campaign with the same message whose rows have been removed, and whose sample has not ruled it out. It is taken
 * to have had all the recipients that it could have had, since a refusal can be overridden and a duplicate cannot.
 */
export function presumedOverlap({ total, skipped }: AudienceSummary, earlier: CampaignRecord): Overlap {
  const shared = Math.min(memberCount(total, skipped), memberCount(earlier.counts.total, earlier.header.skipped));
  return { sameRows: shared, samePeople: shared };
}

/** For a campaign with the same message. It may read both audiences whole, so hold no lock. */
export async function measureOverlap(scope: Scope, fresh: NewAudience, earlier: CampaignRecord): Promise<Overlap> {
  const { summary, template } = fresh;
  const members = memberCount(summary.total, summary.skipped);
  if (earlier.fingerprint === fresh.fingerprint) return { sameRows: members, samePeople: members };
  const earlierMembers = memberCount(earlier.counts.total, earlier.header.skipped);
  // An unfinished campaign that is too small to be the same job still earns a warning.
  const isHarmless = hasEnded(earlier) && !isHalfOrMore(earlierMembers, summary);
  if (earlier.audience === null || isHarmless) return noOverlap;

  // Of 64 recipients drawn from an audience that is half shared, fewer than 8 are shared 4 times in 100 billion. Whole
  // messages may repeat a target, so there the sample is no fair draw of the rows.
  const minHits = template && summary.sample?.length === sampleSize ? 8 : 1;
  if (summary.sample && !(await mayHaveDigests(scope, earlier.audience, summary.sample, minHits))) return noOverlap;

  const smaller = members <= earlierMembers ? fresh.audience : earlier.audience;
  const larger = members <= earlierMembers ? earlier.audience : fresh.audience;
  const columns = columnsOf(template);
  const withValues = (row: Row) =>
    `${deliveryOf(row)}\0${columns.map((name) => textOf(row.fields?.[name])).join('\0')}`;
  const sameRows = await countShared(scope, smaller, larger, columns.length > 0 ? withValues : deliveryOf);
  const valuesDecide = earlier.state === 'finished' && !fresh.needsPeople;
  const isDecided = columns.length === 0 || isHalfOrMore(sameRows, summary) || valuesDecide;
  return { sameRows, samePeople: isDecided ? sameRows : await countShared(scope, smaller, larger, deliveryOf) };
}
