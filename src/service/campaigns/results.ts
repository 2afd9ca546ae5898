import type { Delivery, RecipientResult, ResultFilter } from '../../contract/campaigns.js';
import { PushpaceError } from '../../contract/errors.js';
import { readWholeAudience, type WhichRows } from '../../store/audiences/read-blocks.js';
import { type CampaignRecord, readSpec } from '../../store/campaigns/campaigns.js';
import { isCorrected, readCorrectionMarks } from '../../store/campaigns/corrections.js';
import { hasRows } from '../../store/campaigns/removal.js';
import { readResults } from '../../store/campaigns/results.js';
import { isNamed } from '../../store/people/digests.js';
import { readBlocksWith } from '../../store/people/lookup.js';
import type { Result, Row } from '../../store/rows/row.js';
import type { Scope } from '../../store/scope.js';
import type { Context } from '../context.js';
import { findCampaign } from './control.js';
import { waitingReader } from './waiting.js';

export type RowResult<R = Row> = [row: R, result: Omit<Result, 'slot'>, block: number];

/** Neighbouring results nearly always share their second, and formatting a time costs more than the rest of a result. */
let lastFormatted = { seconds: -1, text: '' };

export function isoSentAt(seconds: number | undefined): string | null {
  if (seconds === undefined) return null;
  if (seconds !== lastFormatted.seconds) lastFormatted = { seconds, text: new Date(seconds * 1000).toISOString() };
  return lastFormatted.text;
}

export function deliveryOf(result: Omit<Result, 'slot'>): Delivery {
  const { outcome, reason, detail, messageId, attempts, maybeSent = false, sentAt } = result;
  return { outcome, reason, detail, messageId, attempts, maybeSent, sentAt: isoSentAt(sentAt) };
}

export function recipientResult(
  row: Row,
  result: Omit<Result, 'slot'>,
  campaign: string,
  files: readonly string[],
): RecipientResult {
  return {
    target: row.target,
    kind: row.kind,
    ...deliveryOf(result),
    file: files[row.file] ?? '',
    row: row.row,
    id: row.id,
    userId: row.userId,
    campaign,
    version: result.outcome === 'accepted' || result.maybeSent ? (result.version ?? 0) : undefined,
  };
}

export const rowsRemoved = ({ name }: CampaignRecord) =>
  new PushpaceError('not-found', `The rows and the message of "${name}" have been removed. Only its totals are kept`);

/** The campaign's rows in these blocks of its audience, with what is known of each. Follow it with `hasRows`. */
export async function resultsOfBlocks<R extends Pick<Row, 'skip'>>(
  scope: Scope,
  campaign: CampaignRecord,
  blocks: { id: number; rows: R[] }[],
): Promise<RowResult<R>[]> {
  const { sql } = scope.db;
  const ids = blocks.map(({ id }) => id);
  const results = await readResults(sql, campaign.id, ids);
  const marks = campaign.header.corrects === undefined ? undefined : await readCorrectionMarks(sql, campaign.id, ids);
  const unfinished = campaign.state === 'cancelled' && campaign.counts.pending === 0 ? 'cancelled' : 'pending';
  return blocks.flatMap(({ id, rows }) => {
    const slots = results.get(id);
    const all = rows.map((row, slot): RowResult<R> => {
      const result = slots?.[slot];
      if (row.skip) return [row, { outcome: 'skipped', reason: row.skip, attempts: 0 }, id];
      return [
        row,
        result && result.outcome !== 'pending' ? result : { attempts: 0, ...result, outcome: unfinished },
        id,
      ];
    });
    return marks ? all.filter((_, slot) => isCorrected(marks.get(id), slot)) : all;
  });
}

/** Each of a campaign's rows with what is known of it, a page at a time. A filter spares the blocks that cannot match. */
export async function* withResults(
  scope: Scope,
  campaign: CampaignRecord,
  { target, outcomes }: { target?: string; outcomes?: readonly unknown[] } = {},
): AsyncGenerator<RowResult[]> {
  const { audience } = campaign;
  if (audience === null) throw rowsRemoved(campaign);
  const which: WhichRows = !outcomes || outcomes.includes('skipped') ? 'all' : 'sendable';
  const pages =
    target === undefined ? readWholeAudience(scope, audience, which) : readBlocksWith(scope, audience, target);
  for await (const blocks of pages) {
    const page = await resultsOfBlocks(scope, campaign, blocks);
    // A row whose result has just been removed would pass for one that was never sent.
    if (!(await hasRows(scope, campaign.id))) throw rowsRemoved(campaign);
    yield page;
  }
}

export function resultOperations(context: Context) {
  const { scope } = context;
  return {
    /** One record for each recipient, in pages. With `target`, only that recipient's, and why any of them waits. */
    async *results(id: string, { target, outcomes }: ResultFilter = {}): AsyncGenerator<RecipientResult[]> {
      const campaign = await findCampaign(scope, id);
      const spec = await readSpec(scope, campaign.id);
      const waitingOf = waitingReader(context);
      for await (const page of withResults(scope, campaign, { target, outcomes })) {
        const wanted = page.filter(
          ([row, { outcome }]) =>
            (outcomes?.includes(outcome) ?? true) && (target === undefined || isNamed(row, target)),
        );
        const records = wanted.map(([row, result]) => recipientResult(row, result, campaign.name, spec.files));
        if (target !== undefined)
          for (const [at, record] of records.entries()) {
            const [{ zone }, , block] = wanted[at] as RowResult;
            record.waiting = await waitingOf(record, { campaign, spec, block, zone });
          }
        if (records.length > 0) yield records;
      }
    },
  };
}
