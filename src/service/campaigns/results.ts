import type { RecipientResult, ResultFilter } from '../../contract/campaigns.js';
import { PushpaceError } from '../../contract/errors.js';
import { readWholeAudience } from '../../store/audiences.js';
import { hasRows } from '../../store/campaign-removal.js';
import { type CampaignRecord, readSpec } from '../../store/campaigns.js';
import { readResults } from '../../store/results.js';
import type { Result, Row } from '../../store/rows.js';
import type { Scope } from '../../store/scope.js';
import type { Context } from '../context.js';
import { findCampaign } from './control.js';

export function recipientResult(row: Row, result: Omit<Result, 'slot'>, files: readonly string[]): RecipientResult {
  const { outcome, reason, detail, messageId, attempts, maybeSent = false } = result;
  return {
    target: row.target,
    kind: row.kind,
    outcome,
    reason,
    detail,
    messageId,
    attempts,
    maybeSent,
    file: files[row.file] ?? '',
    row: row.row,
    id: row.id,
  };
}

/** Each of a campaign's rows with what is known of it, a page at a time. */
export async function* withResults(
  scope: Scope,
  campaign: CampaignRecord,
  target?: string,
): AsyncGenerator<[Row, Omit<Result, 'slot'>][]> {
  const removed = () =>
    new PushpaceError('not-found', `The rows of "${campaign.name}" have been removed. Only its totals are kept`);
  if (campaign.audience === null) throw removed();
  const unfinished = campaign.state === 'cancelled' && campaign.counts.pending === 0 ? 'cancelled' : 'pending';
  for await (const blocks of readWholeAudience(scope, campaign.audience, target)) {
    const results = await readResults(
      scope.db.sql,
      campaign.id,
      blocks.map(({ id }) => id),
    );
    // A row whose result has just been removed would pass for one that was never sent.
    if (!(await hasRows(scope, campaign.id))) throw removed();
    yield blocks.flatMap(({ id, rows }) => {
      const slots = results.get(id);
      return rows.map((row, slot): [Row, Omit<Result, 'slot'>] => {
        const result = slots?.[slot];
        if (row.skip) return [row, { outcome: 'skipped', reason: row.skip, attempts: 0 }];
        return [row, result && result.outcome !== 'pending' ? result : { attempts: 0, ...result, outcome: unfinished }];
      });
    });
  }
}

export function resultOperations({ scope }: Context) {
  return {
    /** One record for each recipient, in pages. With `target`, only that recipient's. */
    async *results(id: string, only: ResultFilter = {}): AsyncGenerator<RecipientResult[]> {
      const campaign = await findCampaign(scope, id);
      const { files } = await readSpec(scope, campaign.id);
      for await (const page of withResults(scope, campaign, only.target)) {
        const wanted = page.filter(
          ([row, { outcome }]) =>
            (only.outcomes?.includes(outcome) ?? true) && (only.target ?? row.target) === row.target,
        );
        if (wanted.length > 0) yield wanted.map(([row, result]) => recipientResult(row, result, files));
      }
    },
  };
}
