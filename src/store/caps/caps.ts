// A scope's caps are one of its documents, which every renewal reads anyway. So traffic with no cap pays nothing.
import type { FrequencyCap } from '../../contract/caps.js';
import type { CampaignSpec } from '../campaigns/campaigns.js';
import type { Sql } from '../database.js';
import { changeDocument, readDocuments, type Scope } from '../scope.js';

export const capsIn = (documents: object): FrequencyCap[] =>
  (documents as { frequencyCaps?: FrequencyCap[] }).frequencyCaps ?? [];

export const readCaps = async (from: Sql, scope: Scope): Promise<FrequencyCap[]> =>
  capsIn(await readDocuments(from, scope));

export const changeCaps = (
  scope: Scope,
  change: (caps: FrequencyCap[], nowMs: number, trx: Sql) => Promise<FrequencyCap[]>,
) => changeDocument<FrequencyCap[]>(scope, 'frequencyCaps', (caps = [], nowMs, trx) => change(caps, nowMs, trx));

/** The category under which a campaign is capped and counted, if it is. */
export const cappedCategoryOf = (spec: Pick<CampaignSpec, 'category' | 'dryRun' | 'isCorrection'>) =>
  spec.dryRun || spec.isCorrection ? undefined : spec.category;
