// A scope's caps are one of its documents, which every renewal reads anyway. So traffic with no cap pays nothing.
import type { FrequencyCap } from '../../contract/caps.js';
import type { CampaignSpec } from '../campaigns/campaigns.js';
import type { Sql } from '../database.js';
import { changeDocument, readDocuments, type Scope } from '../scope.js';

/** The making of a cap. Workers record the messages that it will cover, while the earlier ones are counted. */
export interface Recording extends Pick<FrequencyCap, 'category' | 'perMs'> {
  sinceMs: number;
  /** It ends by itself, in case the process that was counting has gone. */
  untilMs: number;
}

export interface CapDocument {
  caps: FrequencyCap[];
  recordings: Recording[];
}

function current(stored: unknown, nowMs: number): CapDocument {
  const { caps = [], recordings = [] } = (stored ?? {}) as Partial<CapDocument>;
  return { caps, recordings: recordings.filter(({ untilMs }) => untilMs > nowMs) };
}

/** What workers keep to. A recording is a cap that lets everything through. */
export function limitsIn(documents: Record<string, unknown>, nowMs: number): FrequencyCap[] {
  const { caps, recordings } = current(documents.frequencyCaps, nowMs);
  return [...caps, ...recordings.map(({ category, perMs }) => ({ category, perMs, max: Number.POSITIVE_INFINITY }))];
}

export const readCaps = async (from: Sql, scope: Scope): Promise<FrequencyCap[]> =>
  current((await readDocuments(from, scope)).frequencyCaps, scope.db.now()).caps;

export const changeCaps = (
  scope: Scope,
  change: (before: CapDocument, nowMs: number, trx: Sql) => Promise<CapDocument>,
) =>
  changeDocument<CapDocument>(scope, 'frequencyCaps', (stored, nowMs, trx) =>
    change(current(stored, nowMs), nowMs, trx),
  );

/** The category under which a campaign is capped and counted, if it is. */
export const cappedCategoryOf = (spec: Pick<CampaignSpec, 'category' | 'dryRun' | 'isCorrection'>) =>
  spec.dryRun || spec.isCorrection ? undefined : spec.category;
